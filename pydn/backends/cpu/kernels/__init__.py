"""Numba kernels. A kernel does one item of a job: `kernel(arguments, item, scratch)`.

Kernels allocate nothing and raise nothing, so they run without Numba's runtime. Memory is float32 behind
plain pointers; `scratch` is the calling thread's own, and 64-byte aligned.
"""
