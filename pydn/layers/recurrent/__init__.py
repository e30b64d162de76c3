"""Layers that remember earlier inputs."""
