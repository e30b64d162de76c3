"""A file for each family of cfg sections. `base` says what a layer is."""
