"""Tensors in the form that kernels take, and room for what lies between them."""

from math import prod
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from pydn.backends.geometry import Array, pixel_stride

_POOL_SHARE = 0.95  # the rest is for kernels, graphs and NVIDIA's libraries


def limit_to_free_memory(cupy: ModuleType) -> int:
    """Hold CuPy's pool to what the current card has free, unless it has a limit. Returns the limit, in bytes.

    Past that, Windows and WSL would not fail, but spill to the host's memory and crawl.
    """
    pool = cupy.get_default_memory_pool()
    if not pool.get_limit():
        free, _ = cupy.cuda.runtime.memGetInfo()
        pool.set_limit(size=max(pool.total_bytes() + int(_POOL_SHARE * free), 1))  # 0 would mean no limit
    return pool.get_limit()


def readable(xp: ModuleType, x: Array) -> Array:
    """Any tensor as one that a kernel can read, copied if it must be."""
    return x if x.dtype == np.float32 and pixel_stride(x) else dense(xp, x)


def dense(xp: ModuleType, array: Array, dtype: DTypeLike = np.float32) -> Array:
    return xp.ascontiguousarray(array, dtype)


class Scratch:
    """Memory that each taker may overwrite. Launches run in order, so one after another can share it."""

    def __init__(self, xp: ModuleType) -> None:
        self._xp = xp
        self._bytes: Array = None

    def take(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        size = prod(shape) * np.dtype(dtype).itemsize
        if self._bytes is None or len(self._bytes) < size:
            self._bytes = self._xp.empty(size, np.uint8)
        return self._bytes[:size].view(dtype).reshape(shape)


class Room:
    """The scratch memory of one product at a time: for its operands, its result, and cuDNN's own use."""

    def __init__(self, xp: ModuleType) -> None:
        self.first, self.second, self.result, self.workspace = (Scratch(xp) for _ in range(4))
