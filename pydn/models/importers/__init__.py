"""Models of other frameworks, turned into a cfg and weights."""
