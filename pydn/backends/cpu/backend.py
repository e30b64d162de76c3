"""The tuned backend: ops and hot operations as launches of kernels."""

from collections.abc import Callable, Sequence
from itertools import groupby
from math import ceil, prod
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pydn.backends import ops
from pydn.backends.cores import usable_cores
from pydn.backends.cpu import convolution, target
from pydn.backends.cpu.arguments import (
    ACTIVATIONS,
    NO_TENSOR,
    Elementwise,
    Epilogue,
    Packed,
    Pooling,
    Tensor,
    Transposition,
    pixel_stride,
)
from pydn.backends.cpu.program import Launch, Program, aligned_empty
from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.reference import Backend

_LINEAR = ACTIVATIONS["linear"]
_ITEM_VALUES = 16_384  # enough to be worth claiming, in a kernel that does little with each


class CpuBackend(Backend):
    name = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.threads = threads or usable_cores()
        self._packed: WeakKeyDictionary[ops.Filters, Packed] = WeakKeyDictionary()

    def __str__(self) -> str:
        return f"{self.name} ({target.INSTRUCTIONS}, {self.threads} thread{'s' * (self.threads > 1)})"

    def empty(self, *shape: int) -> Array:
        return aligned_empty(prod(shape)).reshape(shape)

    def run(self, *launches: Launch) -> None:
        Program(launches, self.threads)()

    # Plans

    def compile(self, steps: Sequence[ops.Step]) -> Callable[[], None]:
        """Each run of steps that have kernels becomes one program. The reference evaluates the others."""
        packing: dict[ops.Filters, tuple[Packed, Launch]] = {}
        launches = [(step, self._launch(step, packing)) for step in steps]
        if packing:
            self.run(*(launch for _, launch in packing.values()))
            self._packed.update({filters: packed for filters, (packed, _) in packing.items()})

        stages: list[Callable[[], None]] = []
        for has_kernels, stage in groupby(launches, key=lambda pair: pair[1] is not None):
            if has_kernels:
                stages.append(Program([launch for _, launch in stage if launch], self.threads))
            else:
                stages.append(super().compile([step for step, _ in stage]))

        def run() -> None:
            for stage in stages:
                stage()

        return run

    def _launch(self, step: ops.Step, packing: dict[ops.Filters, tuple[Packed, Launch]]) -> Launch | None:
        y, (x, other, *_) = Tensor.of(step.output), [*map(Tensor.of, step.inputs), NO_TENSOR]
        match step.op:
            case ops.Convolve(filters, window, activation, after) if {
                activation,
                after,
            } <= ACTIVATIONS.keys():
                if filters not in self._packed and filters not in packing:
                    packing[filters] = convolution.pack(
                        filters.weights, filters.scale, filters.bias, x.channels
                    )
                packed = self._packed.get(filters) or packing[filters][0]
                epilogue = Epilogue(y, ACTIVATIONS[activation], other, ACTIVATIONS[after])
                return convolution.convolve(x, window, packed, epilogue, self.threads)
            case ops.MaxPool(window):
                return _max_pool(x, window, y)
            case ops.Repeat():
                return _elementwise(x, y)
            case ops.Activate(activation) | ops.Add(activation) if activation in ACTIVATIONS:
                return _elementwise(x, y, activation, other)
            case ops.Multiply(activation) if activation in ACTIVATIONS and other.channels == y.channels:
                return _elementwise(x, y, activation, other, multiplies=True)
        return None

    # Into and out of darknet's order

    def copy(self, source: Array, target: Array) -> None:
        planes = source.transpose(0, 3, 1, 2)
        if planes.flags.c_contiguous and planes.dtype == self.dtype and source.size > _ITEM_VALUES:
            self.run(_transposition(Tensor.of(target), planes, to_planes=False))
        else:
            super().copy(source, target)

    def export(self, tensor: Array) -> NDArray[np.float32]:
        if tensor.size <= _ITEM_VALUES:
            return super().export(tensor)
        planes = np.empty((len(tensor), tensor[0].size), np.float32)
        self.run(_transposition(self._tensor(tensor), planes, to_planes=True))
        return planes

    # The plain graph

    def convolve(self, x: Array, weights: Array, window: Window) -> Array:
        filters = len(weights)
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, filters)
        packed, packing = convolution.pack(
            weights, np.ones(filters, np.float32), self.zeros(filters), x.shape[-1]
        )
        epilogue = Epilogue(Tensor.of(y), _LINEAR, NO_TENSOR, _LINEAR)
        self.run(packing, convolution.convolve(self._tensor(x), window, packed, epilogue, self.threads))
        return y

    def max_pool(self, x: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, x.shape[-1])
        self.run(_max_pool(self._tensor(x), window, Tensor.of(y)))
        return y

    def _tensor(self, array: Array) -> Tensor:
        """Any array as one that a kernel can read, copied if it must be."""
        readable = array.dtype == self.dtype and pixel_stride(array)
        return Tensor.of(array if readable else np.ascontiguousarray(array, self.dtype))


def _lines(y: Tensor, cost: int = 1) -> tuple[int, int]:
    """Output lines in each item, and the number of items."""
    lines = ceil(_ITEM_VALUES / (y.width * y.channels * cost))
    return lines, ceil(y.rows * y.height / lines)


def _max_pool(x: Tensor, window: Window, y: Tensor) -> Launch:
    lines, items = _lines(y, window.area)
    return Launch("pooling.max_pool", Pooling(x, window, y, lines), items)


def _elementwise(
    a: Tensor, y: Tensor, activation: str = "linear", b: Tensor = NO_TENSOR, *, multiplies: bool = False
) -> Launch:
    lines, items = _lines(y)
    return Launch(
        "elementwise.elementwise", Elementwise(a, b, multiplies, ACTIVATIONS[activation], y, lines), items
    )


def _transposition(tensor: Tensor, planes: Array, *, to_planes: bool) -> Launch:
    pixels = max(4096 // tensor.channels, 16)
    items = tensor.rows * ceil(tensor.height * tensor.width / pixels)
    return Launch("elementwise.transpose", Transposition(tensor, planes, to_planes, pixels), items)
