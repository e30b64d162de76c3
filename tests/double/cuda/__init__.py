"""A stand-in for NVIDIA's packages of this name."""
