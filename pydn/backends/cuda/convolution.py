"""Convolution and its gradients: on cuDNN where it has a kernel, and else by unfolding."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import ModuleType

from pydn.backends.cuda.cards import Card
from pydn.backends.cuda.cudnn import ALIGNMENT, Cudnn, Operation, Problem
from pydn.backends.cuda.launcher import CudaLaunch, Kernels
from pydn.backends.cuda.memory import Room, Scratch
from pydn.backends.cuda.unfolding import POINTWISE, Unfolder
from pydn.backends.geometry import Array, Window
from pydn.backends.precision import Precision
from pydn.errors import PydnError

LEAST_ROUNDED = 1 << 22
"""Multiply-adds. A smaller product is quicker than its launch, so rounding its operands gains nothing."""

LEAST_FOR_CUDNN = 1 << 22
"""Multiply-adds. A smaller product would never repay the milliseconds that cuDNN takes to plan it."""


def precision_for(multiply_adds: int, wanted: Precision) -> Precision:
    return wanted if multiply_adds >= LEAST_ROUNDED else Precision.FLOAT32


def is_depthwise(channels: int, filters: int, groups: int) -> bool:
    return channels == filters == groups > 1


class Convolver:
    """Convolutions whose `filters` are (filters, height, width, channels / groups).

    Each method gives launches, to run in that order.
    """

    def __init__(
        self, xp: ModuleType, card: Card, kernels: Kernels, unfolder: Unfolder, precision: Precision
    ) -> None:
        self._xp, self._card, self._kernels = xp, card, kernels
        self._unfolder = unfolder
        self._precision = precision

    def forward(self, x: Array, filters: Array, window: Window, y: Array, room: Room) -> Iterator[CudaLaunch]:
        work = _multiply_adds(y, filters)
        if launches := self._on_cudnn(Operation.FORWARD, x, filters, y, window, work, room):
            return iter(launches)
        return self._unfolder.forward(x, filters, window, y, self._rounding(work), room)

    def input_gradient(self, dy: Array, filters: Array, window: Window, dx: Array) -> Iterator[CudaLaunch]:
        work, room = _multiply_adds(dy, filters), Room(self._xp)
        if launches := self._on_cudnn(Operation.INPUT_GRADIENT, dy, filters, dx, window, work, room):
            return iter(launches)
        return self._unfolder.input_gradient(dy, filters, window, dx, self._rounding(work), room)

    def weight_gradient(self, x: Array, dy: Array, window: Window, gradient: Array) -> Iterator[CudaLaunch]:
        work, room = _multiply_adds(dy, gradient), Room(self._xp)
        if launches := self._on_cudnn(Operation.WEIGHT_GRADIENT, x, dy, gradient, window, work, room):
            return iter(launches)
        return self._unfolder.weight_gradient(x, dy, window, gradient, self._rounding(work), room)

    def _rounding(self, multiply_adds: int) -> Precision:
        return precision_for(multiply_adds, self._precision)

    @cached_property
    def _cudnn(self) -> Cudnn | None:
        """It takes half a second to load, so it waits for a product that needs it."""
        with suppress(PydnError):  # `pydn devices` tells the user why
            return Cudnn(self._xp, self._card)
        return None

    def _on_cudnn(
        self, operation: Operation, a: Array, b: Array, result: Array, window: Window, work: int, room: Room
    ) -> list[CudaLaunch]:
        """The launches of a product on cuDNN, or none if it does not serve. It only sees dense tensors."""
        precision = self._rounding(work)
        if work < LEAST_FOR_CUDNN or not _is_for_cudnn(operation, window, precision) or not self._cudnn:
            return []
        problem = Problem(operation, (a.shape, b.shape, result.shape), window, precision is Precision.TF32)
        plan = self._cudnn.plan(problem)
        if plan is None:
            return []
        dense_a, dense_b = _densely(a, room.first), _densely(b, room.second)
        dense_result = _densely(result, room.result)
        return [
            *self._copy(a, dense_a),
            *self._copy(b, dense_b),
            self._cudnn.launch(plan, (dense_a, dense_b, dense_result), room.workspace),
            *self._copy(dense_result, result),
        ]

    def _copy(self, source: Array, target: Array) -> list[CudaLaunch]:
        return [] if source is target else [self._kernels.add(source.size, source, None, "linear", target)]


def _is_for_cudnn(operation: Operation, window: Window, precision: Precision) -> bool:
    """A plain matrix product stays with cuBLAS, which reads a range of channels where it lies."""
    is_matrix_product = window == POINTWISE and operation is not Operation.WEIGHT_GRADIENT
    is_padded_evenly = all(axis.before == axis.after for axis in window)
    return is_padded_evenly and not is_matrix_product and precision is not Precision.FLOAT16


def suits_cudnn(tensor: Array) -> bool:
    return tensor.flags.c_contiguous and tensor.data.ptr % ALIGNMENT == 0


def _densely(tensor: Array, scratch: Scratch) -> Array:
    """The tensor itself if cuDNN can take it, and else room for a copy."""
    return tensor if suits_cudnn(tensor) else scratch.take(tensor.shape)


def _multiply_adds(y: Array, filters: Array) -> int:
    return y.size * filters.size // len(filters)
