"""Tensors in the form that kernels take, and room for what lies between them."""

from math import prod
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from pydn.backends.geometry import Array, pixel_stride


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
