"""Layers that have a loss."""
