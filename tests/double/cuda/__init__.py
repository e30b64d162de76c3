"""A stand-in for NVIDIA's `cuda` package: see ../README.md."""
