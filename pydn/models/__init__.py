"""Models and files that ship with pydn or are fetched by name."""
