"""The tuned backend: ops and hot operations as launches of kernels."""

from collections.abc import Callable, Sequence
from itertools import groupby, product
from math import ceil, prod
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pydn.backends import ops
from pydn.backends.cores import usable_cores
from pydn.backends.cpu import convolution, gradients, target
from pydn.backends.cpu.arguments import (
    ACTIVATIONS,
    NO_TENSOR,
    Elementwise,
    Epilogue,
    Packed,
    Pooling,
    PoolingGradient,
    Tensor,
    Transposition,
    pixel_stride,
)
from pydn.backends.cpu.normalization import IDENTITY, Normalizer
from pydn.backends.cpu.program import Launch, Program, aligned_empty, run
from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.reference import Backend, NormTerms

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

    # Plans

    def compile(self, steps: Sequence[ops.Step]) -> Callable[[], None]:
        """Each run of steps that have kernels becomes one program. The reference evaluates the others."""
        packing: dict[ops.Filters, tuple[Packed, Launch]] = {}
        launches = [(step, self._launch(step, packing)) for step in steps]
        if packing:
            run(self.threads, *(launch for _, launch in packing.values()))
            self._packed.update({filters: packed for filters, (packed, _) in packing.items()})

        stages: list[Callable[[], None]] = []
        for has_kernels, stage in groupby(launches, key=lambda pair: pair[1] is not None):
            if has_kernels:
                stages.append(Program([launch for _, launch in stage if launch], self.threads))
            else:
                stages.append(super().compile([step for step, _ in stage]))

        def run_stages() -> None:
            for stage in stages:
                stage()

        return run_stages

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
            run(self.threads, _transposition(Tensor.of(target), planes, to_planes=False))
        else:
            super().copy(source, target)

    def export(self, tensor: Array) -> NDArray[np.float32]:
        if tensor.size <= _ITEM_VALUES:
            return super().export(tensor)
        planes = np.empty((len(tensor), tensor[0].size), np.float32)
        run(self.threads, _transposition(self._tensor(tensor), planes, to_planes=True))
        return planes

    # The plain graph

    def convolve(self, x: Array, weights: Array, window: Window) -> Array:
        filters = len(weights)
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, filters)
        packed, packing = convolution.pack(
            weights, np.ones(filters, np.float32), self.zeros(filters), x.shape[-1]
        )
        epilogue = Epilogue(Tensor.of(y), _LINEAR, NO_TENSOR, _LINEAR)
        run(
            self.threads,
            packing,
            convolution.convolve(self._tensor(x), window, packed, epilogue, self.threads),
        )
        return y

    def convolve_input_gradient(self, dy: Array, weights: Array, window: Window, shape: Shape) -> Array:
        """A convolution with the filters turned about, for each phase of the stride."""
        if any(axis.stride > 1 and axis.dilation > 1 for axis in window):
            return super().convolve_input_gradient(dy, weights, window, shape)
        _, depth, *sides = weights.shape
        turned = (
            weights.reshape(shape.channels // depth, -1, depth, *sides)
            .swapaxes(1, 2)
            .reshape(shape.channels, -1, *sides)
        )
        phases = list(product(*map(gradients.phases, window, shape.sides)))
        parts = (self.convolve(dy, turned[..., y.taps, x.taps], Window(y.axis, x.axis)) for y, x in phases)
        if window.y.stride == window.x.stride == 1:
            return next(parts)
        dx = self.empty(len(dy), *shape.sides, shape.channels)
        if len(phases) < window.y.stride * window.x.stride:
            dx[...] = 0
        for (y, x), part in zip(phases, parts, strict=True):
            dx[:, y.positions, x.positions] = part
        return dx

    def convolve_weight_gradient(self, x: Array, dy: Array, window: Window, groups: int) -> Array:
        return gradients.weight_gradient(self._tensor(x), self._tensor(dy), window, groups, self.threads)

    def max_pool(self, x: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, x.shape[-1])
        run(self.threads, _max_pool(self._tensor(x), window, Tensor.of(y)))
        return y

    def max_pool_gradient(self, x: Array, y: Array, dy: Array, window: Window) -> Array:
        dx = self.empty(*x.shape)
        job = PoolingGradient(self._tensor(x), window, self._tensor(y), self._tensor(dy), Tensor.of(dx))
        run(self.threads, Launch("pooling.max_pool_gradient", job, items=len(x)))
        return dx

    def moments(self, x: Array) -> tuple[Array, Array]:
        if not _is_worth_a_kernel(x):
            return super().moments(x)
        # Sums about a typical value, rather than about 0, lose no precision when they are subtracted.
        typical = x[0, x.shape[1] // 2, x.shape[2] // 2]
        shift, variance = Normalizer(
            self._tensor(x), IDENTITY._replace(mean=typical), "linear", self.threads
        ).moments()
        return self.array(typical + shift), self.array(variance)

    def normalize(self, x: Array, terms: NormTerms, activation: str) -> Array:
        if not _is_worth_a_kernel(x, activation):
            return super().normalize(x, terms, activation)
        return Normalizer(self._tensor(x), terms, activation, self.threads).forward(self.empty(*x.shape))

    def normalize_gradient(
        self, x: Array, dy: Array, terms: NormTerms, activation: str, from_moments: bool
    ) -> tuple[Array, Array, Array]:
        if not _is_worth_a_kernel(x, activation):
            return super().normalize_gradient(x, dy, terms, activation, from_moments)
        normalizer = Normalizer(self._tensor(x), terms, activation, self.threads, self._tensor(dy))
        d_scale, d_bias = normalizer.parameter_gradients(from_moments)
        return normalizer.backward(self.empty(*x.shape)), d_scale, d_bias

    def activate(self, activation: str, x: Array) -> Array:
        if activation == "linear" or not _is_worth_a_kernel(x, activation):
            return super().activate(activation, x)
        return self.normalize(x, IDENTITY, activation)

    def activation_gradient(self, activation: str, x: Array, y: Array, dy: Array) -> Array:
        if activation == "linear" or not _is_worth_a_kernel(x, activation):
            return super().activation_gradient(activation, x, y, dy)
        normalizer = Normalizer(self._tensor(x), IDENTITY, activation, self.threads, self._tensor(dy))
        return normalizer.backward(self.empty(*x.shape))

    def _tensor(self, array: Array) -> Tensor:
        """Any array as one that a kernel can read, copied if it must be."""
        readable = array.dtype == self.dtype and pixel_stride(array)
        return Tensor.of(array if readable else np.ascontiguousarray(array, self.dtype))


def _is_worth_a_kernel(x: Array, activation: str = "linear") -> bool:
    """NumPy is done with a small tensor before a launch is ready."""
    return x.ndim == 4 and x.size >= _ITEM_VALUES and activation in ACTIVATIONS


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
