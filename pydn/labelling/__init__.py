"""Labelling images with the help of a model that learns from them: all of `pydn label` but its page."""
