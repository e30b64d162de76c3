"""Convolution and its gradients as matrix products on cuBLAS: unfolded patches times filters."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from pydn.backends.cuda.blas import Blas, Matrices
from pydn.backends.cuda.launcher import CudaLaunch, Kernels
from pydn.backends.cuda.memory import Room, Scratch, dense
from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.loss_scale import LossScale
from pydn.backends.precision import Precision

MOST_PATCHES = 1 << 26
"""Values. A larger batch is unfolded a few rows at a time."""

POINTWISE = Window.square(1)


class Unfolder:
    """The methods of a `Convolver`, for any window and at any precision."""

    def __init__(self, xp: ModuleType, kernels: Kernels, blas: Blas, loss_scale: LossScale | None) -> None:
        self._xp, self._kernels, self._blas = xp, kernels, blas
        self._loss_scale = loss_scale

    def forward(
        self, x: Array, filters: Array, window: Window, y: Array, precision: Precision, room: Room
    ) -> Iterator[CudaLaunch]:
        groups = x.shape[-1] // filters.shape[-1]
        dtype, tf32 = _operands(precision)
        matrices = Matrices.stacked(dense(self._xp, filters, dtype), groups).turned()
        for rows in _bands(x, y, window):
            patches, unfolding = self._patches(x[rows], window, groups, dtype, room.first)
            yield from unfolding
            yield self._blas.product(patches, matrices, Matrices.beside(y[rows], groups), tf32=tf32)

    def input_gradient(
        self, dy: Array, filters: Array, window: Window, dx: Array, precision: Precision, room: Room
    ) -> Iterator[CudaLaunch]:
        depth, channels = filters.shape[-1], dx.shape[-1]
        groups = channels // depth
        dtype, tf32 = _operands(precision)
        gain = self._gain(precision)
        matrices = Matrices.stacked(dense(self._xp, filters, dtype), groups)
        for rows in _bands(dx, dy, window):
            gradient, scaling = self._patches(dy[rows], POINTWISE, groups, dtype, room.first, gain)
            yield from scaling
            band, grid = dx[rows], dy[rows].shape[:3]
            patches = band if window == POINTWISE else room.result.take((*grid, window.area * channels))
            yield self._blas.product(
                gradient, matrices, Matrices.beside(patches, groups), tf32=tf32, gain=1 / gain
            )
            if patches is not band:
                yield self._kernels.fold(band.size, patches, (*grid, channels), window, depth, band)

    def weight_gradient(
        self, x: Array, dy: Array, window: Window, result: Array, precision: Precision, room: Room
    ) -> Iterator[CudaLaunch]:
        groups = x.shape[-1] // result.shape[-1]
        dtype, tf32 = _operands(precision)
        gain = self._gain(precision)
        total = Matrices.stacked(result, groups)
        for rows in _bands(x, dy, window):
            patches, unfolding = self._patches(x[rows], window, groups, dtype, room.first)
            gradient, scaling = self._patches(dy[rows], POINTWISE, groups, dtype, room.second, gain)
            yield from unfolding + scaling
            yield self._blas.product(
                gradient.turned(), patches, total, tf32=tf32, gain=1 / gain, adds=rows.start > 0
            )

    def _gain(self, precision: Precision) -> float:
        """A gradient is only scaled while it is float16: the product's result is scaled back."""
        return self._loss_scale.value if self._loss_scale and precision is Precision.FLOAT16 else 1.0

    def _patches(
        self, x: Array, window: Window, groups: int, dtype: DTypeLike, scratch: Scratch, gain: float = 1
    ) -> tuple[Matrices, list[CudaLaunch]]:
        """What the window sees at each position, and the launch that gathers that, unless it is x itself."""
        if window == POINTWISE and dtype == np.float32:
            return Matrices.beside(x, groups), []
        shape = window.output(Shape.of(x))
        grid, depth = (len(x), *shape.sides, shape.channels), shape.channels // groups
        patches = scratch.take((*grid[:3], window.area * shape.channels), dtype)
        unfold = self._kernels.unfold(
            len(x) * shape.size, x, grid, window, depth, gain, dtype == np.float16, patches
        )
        return Matrices.beside(patches, groups), [unfold]


def _operands(precision: Precision) -> tuple[DTypeLike, bool]:
    """The type of the operands, and whether cuBLAS may round them to TF32."""
    return np.float16 if precision is Precision.FLOAT16 else np.float32, precision is Precision.TF32


def _bands(x: Array, y: Array, window: Window) -> list[slice]:
    """Ranges of rows whose patches fit the limit, or else single rows."""
    per_row = y.shape[1] * y.shape[2] * window.area * x.shape[-1]
    rows = max(MOST_PATCHES // per_row, 1)
    return [slice(start, start + rows) for start in range(0, len(x), rows)]
