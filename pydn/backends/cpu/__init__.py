"""The tuned CPU backend.

The modules here plan work: they choose an algorithm and block sizes, and fill in `arguments`. The kernels
in `kernels/` do it. Numba compiles those once for each machine (`compiler`); from then on they are loaded
as machine code (`library`), and a whole plan runs without Python or the GIL (`program`).
"""
