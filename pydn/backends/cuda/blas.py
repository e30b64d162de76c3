"""Matrix products on cuBLAS.

It is called directly, because CuPy's own wrapper refuses to be captured in a graph.
"""

import weakref
from ctypes import POINTER, byref, c_float, c_int, c_longlong, c_size_t, c_void_p
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pydn.backends.cuda.installation import load_library
from pydn.backends.cuda.launcher import CudaLaunch
from pydn.backends.geometry import Array, pixel_stride
from pydn.errors import PydnError, argument

# From cublas_api.h and library_types.h
_DATA_TYPES = {np.dtype(np.float32): 0, np.dtype(np.float16): 2}
_COMPUTE_32F, _COMPUTE_32F_FAST_TF32, _GEMM_DEFAULT, _ALLOC_FAILED = 68, 77, -1, 3

_MATRIX = (c_void_p, c_int, c_int, c_longlong)  # address, type, leading dimension, stride between matrices
_SCALAR = POINTER(c_float)
_PROTOTYPES = {
    "cublasCreate_v2": [POINTER(c_void_p)],
    "cublasDestroy_v2": [c_void_p],
    "cublasSetStream_v2": [c_void_p, c_void_p],
    "cublasSetWorkspace_v2": [c_void_p, c_void_p, c_size_t],
    "cublasGemmStridedBatchedEx": [
        *(c_void_p, c_int, c_int, c_int, c_int, c_int),
        *(_SCALAR, *_MATRIX, *_MATRIX, _SCALAR, *_MATRIX),
        *(c_int, c_int, c_int),
    ],
}
_WORKSPACE = 32 << 20  # bytes: what NVIDIA recommends for its largest cards


class Matrices(NamedTuple):
    """A row-major matrix for each group of a convolution, starting where `array` does."""

    array: Array
    groups: int
    rows: int
    columns: int
    lead: int  # values between rows
    step: int  # values between groups
    transposed: bool = False  # `rows` and `columns` are those of the transpose, which memory does not hold

    @classmethod
    def beside(cls, tensor: Array, groups: int = 1) -> "Matrices":
        """A row for each pixel, whose channels the groups share out."""
        channels, lead = tensor.shape[-1], pixel_stride(tensor)
        assert lead
        return cls(tensor, groups, tensor.size // channels, channels // groups, lead, channels // groups)

    @classmethod
    def stacked(cls, array: Array, groups: int = 1) -> "Matrices":
        """A row for each entry of the first axis, which the groups share out."""
        assert array.flags.c_contiguous
        columns = array.size // len(array)
        return cls(array, groups, len(array) // groups, columns, columns, array.size // groups)

    def turned(self) -> "Matrices":
        return self._replace(rows=self.columns, columns=self.rows, transposed=not self.transposed)


class Blas:
    def __init__(self, cupy: ModuleType) -> None:
        self._library = load_library("cublas")
        for name, types in _PROTOTYPES.items():
            function = getattr(self._library, name)
            function.argtypes, function.errcheck = types, _check
        self._handle = c_void_p()
        self._library.cublasCreate_v2(byref(self._handle))
        weakref.finalize(self, self._library.cublasDestroy_v2, self._handle).atexit = False
        self._workspace = cupy.empty(_WORKSPACE, np.uint8)
        self._current_stream = cupy.cuda.get_current_stream
        self._stream: int | None = None

    def product(
        self, a: Matrices, b: Matrices, c: Matrices, *, tf32: bool, gain: float = 1, adds: bool = False
    ) -> CudaLaunch:
        """c ← gain·a·b, or with `adds` c ← c + that. Sums are in float32, whatever a and b are."""
        assert (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns) and not c.transposed
        compute = _COMPUTE_32F_FAST_TF32 if tf32 and a.array.dtype == np.float32 else _COMPUTE_32F
        # cuBLAS is column-major, so it is asked for cᵀ = bᵀ·aᵀ.
        arguments = (
            *(b.transposed, a.transposed, c.columns, c.rows, a.columns),
            *(c_float(gain), *_described(b), *_described(a), c_float(adds), *_described(c)),
            *(c.groups, compute, _GEMM_DEFAULT),
        )

        def launch(alive: object = (a, b, c)) -> None:
            self._follow_stream()
            self._library.cublasGemmStridedBatchedEx(self._handle, *arguments)

        return launch

    def _follow_stream(self) -> None:
        if (stream := self._current_stream().ptr) != self._stream:
            self._library.cublasSetStream_v2(self._handle, stream)
            # That has reset the workspace. With one of its own, cuBLAS allocates nothing inside a graph.
            self._library.cublasSetWorkspace_v2(self._handle, self._workspace.data.ptr, _WORKSPACE)
            self._stream = stream


def _described(matrices: Matrices) -> tuple[int, int, int, int]:
    return matrices.array.data.ptr, _DATA_TYPES[matrices.array.dtype], matrices.lead, matrices.step


def _check(status: int, function: Any, arguments: object) -> int:
    if status == _ALLOC_FAILED:
        raise MemoryError("cuBLAS is out of memory")
    if status:
        fix = f"Use {argument('device', 'cpu')} for now, and report this with the output of `pydn devices`."
        raise PydnError(f"{function.__name__} failed with status {status}", fix=fix)
    return status
