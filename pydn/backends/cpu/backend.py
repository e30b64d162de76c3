"""The tuned backend: ops and hot operations as launches of kernels."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, groupby, product
from math import ceil, prod

import numpy as np
from numpy.typing import NDArray

from pydn.backends import ops
from pydn.backends.cores import usable_cores
from pydn.backends.cpu import convolution, gradients, lstm, target
from pydn.backends.cpu.arguments import (
    ACTIVATIONS,
    Descent,
    Epilogue,
    PoolingGradient,
    Tensor,
    Transposition,
    pixel_stride,
)
from pydn.backends.cpu.launcher import ITEM_VALUES, Launcher, elementwise, max_pool
from pydn.backends.cpu.layout import aligned_empty
from pydn.backends.cpu.normalization import IDENTITY, Normalizer
from pydn.backends.cpu.program import Launch, Program, run
from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.reference import Backend, LstmRun, NormTerms, Update


_FEW_VALUES = 100_000


class CpuBackend(Backend):
    name = "cpu"

    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.threads = threads or usable_cores()
        self._launcher = Launcher(self.threads)

    def __str__(self) -> str:
        return f"{self.name} ({target.INSTRUCTIONS}, {self.threads} thread{'s' * (self.threads > 1)})"

    def empty(self, *shape: int) -> Array:
        return aligned_empty(prod(shape)).reshape(shape)

    # Plans

    def compile(self, steps: Sequence[ops.Step]) -> Callable[[], None]:
        """Each run of steps that have kernels becomes one program. The reference evaluates the others."""
        stages: list[Callable[[], None]] = []
        for has_kernels, stage in groupby(self._launcher.launches(steps), key=lambda pair: bool(pair[1])):
            if has_kernels:
                stages.append(Program([launch for _, launches in stage for launch in launches], self.threads))
            else:
                stages.append(super().compile([step for step, _ in stage]))

        def run_stages() -> None:
            for stage in stages:
                stage()

        return run_stages

    # Into and out of darknet's order

    def copy(self, source: Array, target: Array) -> None:
        planes = source.transpose(0, 3, 1, 2)
        is_planar = planes.flags.c_contiguous and not source.flags.c_contiguous
        if is_planar and planes.dtype == self.dtype and source.size > ITEM_VALUES:
            run(self.threads, _transposition(Tensor.of(target), planes, to_planes=False))
        else:
            super().copy(source, target)

    def export(self, tensor: Array) -> NDArray[np.float32]:
        if tensor.size <= ITEM_VALUES or Shape.of(tensor).sides == (1, 1):
            return super().export(tensor)
        planes = np.empty((len(tensor), tensor[0].size), np.float32)
        run(self.threads, _transposition(self._tensor(tensor), planes, to_planes=True))
        return planes

    # The plain graph

    def add(self, a: Array, b: Array) -> Array:
        if not _is_worth_a_kernel(a) or a.shape != b.shape:
            return super().add(a, b)
        y = self.empty(*a.shape)
        run(self.threads, elementwise(self._tensor(a), Tensor.of(y), b=self._tensor(b)))
        return y

    def concatenate(self, parts: Sequence[Array]) -> Array:
        if not _is_worth_a_kernel(parts[0]):
            return super().concatenate(parts)
        *starts, channels = accumulate((part.shape[-1] for part in parts), initial=0)
        y = self.empty(*parts[0].shape[:3], channels)
        places = map(Tensor.of, np.split(y, starts[1:], -1))
        run(self.threads, *map(elementwise, map(self._tensor, parts), places))
        return y

    def convolve(self, x: Array, weights: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, len(weights))
        run(self.threads, *self._convolution(self._tensor(x), weights, window, Epilogue(Tensor.of(y))))
        return y

    def convolve_input_gradient(self, dy: Array, weights: Array, window: Window, shape: Shape) -> Array:
        """A convolution with the filters turned about, for each phase of the stride."""
        if any(axis.stride > 1 and axis.dilation > 1 for axis in window):
            return super().convolve_input_gradient(dy, weights, window, shape)
        _, depth, *sides = weights.shape
        grouped = weights.reshape(shape.channels // depth, -1, depth, *sides)
        turned = grouped.swapaxes(1, 2).reshape(shape.channels, -1, *sides)
        phases = list(product(*map(gradients.phases, window, shape.sides)))
        dx = self.empty(len(dy), *shape.sides, shape.channels)
        if len(phases) < window.y.stride * window.x.stride:
            dx[...] = 0
        source, launches = self._tensor(dy), []
        for y, x in phases:
            target = Tensor.of(dx)._replace(data=dx[:, y.start :, x.start :])
            epilogue = Epilogue(target, line_spacing=window.y.stride, column_spacing=window.x.stride)
            launches += self._convolution(
                source, turned[..., y.taps, x.taps], Window(y.axis, x.axis), epilogue
            )
        run(self.threads, *launches)
        return dx

    def _convolution(self, x: Tensor, weights: Array, window: Window, epilogue: Epilogue) -> list[Launch]:
        packed, packing = convolution.pack(weights, window, x.channels)
        return [packing, convolution.convolve(x, window, packed, epilogue, self.threads)]

    def affine(self, matrix: Array, bias: Array) -> Callable[[Array], Array]:
        """The matrix is packed once. For a few rows, copying them costs less than making a program would."""
        outputs, inputs = matrix.shape
        packed, packing = convolution.pack(matrix[:, :, None, None], Window.square(1), inputs, bias=bias)
        run(self.threads, packing)

        def product(x: Array, y: Array) -> Program:
            source, target = self._tensor(x[:, None, None]), Epilogue(Tensor.of(y[:, None, None]))
            return Program(
                [convolution.convolve(source, Window.square(1), packed, target, self.threads)], self.threads
            )

        @cache
        def prepared(count: int) -> tuple[Array, Array, Program]:
            x, y = self.empty(count, inputs), self.empty(count, outputs)
            return x, y, product(x, y)

        def apply(rows: Array) -> Array:
            if len(rows) * (inputs + outputs) > _FEW_VALUES:
                product(rows, y := self.empty(len(rows), outputs))()
                return y
            x, y, program = prepared(len(rows))
            x[...] = rows
            program()
            return y.copy()

        return apply

    def lstm(self, drives: Array, matrix: Array, bias: Array, h: Array, c: Array) -> LstmRun | None:
        if matrix.size > lstm.MAX_WEIGHTS:
            return None
        joined = np.ascontiguousarray(drives[:, 0, 0], self.dtype)
        return lstm.lstm(joined, matrix, bias, h[:, 0, 0], c[:, 0, 0], self.threads)

    def convolve_weight_gradient(self, x: Array, dy: Array, window: Window, groups: int) -> Array:
        return gradients.weight_gradient(self._tensor(x), self._tensor(dy), window, groups, self.threads)

    def max_pool(self, x: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, x.shape[-1])
        run(self.threads, max_pool(self._tensor(x), window, Tensor.of(y)))
        return y

    def max_pool_gradient(self, x: Array, y: Array, dy: Array, window: Window) -> Array:
        dx = self.empty(*x.shape)
        job = PoolingGradient(self._tensor(x), window, self._tensor(y), self._tensor(dy), Tensor.of(dx))
        run(self.threads, Launch("pooling.max_pool_gradient", job, items=len(x)))
        return dx

    def channel_sums(self, x: Array) -> Array:
        if not _is_worth_a_kernel(x):
            return super().channel_sums(x)
        return self.array(Normalizer(self._tensor(x), IDENTITY, "linear", self.threads).sums())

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

    def sgd(self, value: Array, gradient: Array, velocity: Array, step: Update) -> None:
        if not self._descend("sgd", step, value, gradient, velocity, velocity):
            super().sgd(value, gradient, velocity, step)

    def adam(self, value: Array, gradient: Array, m: Array, v: Array, step: Update) -> None:
        if not self._descend("adam", step, value, gradient, m, v):
            super().adam(value, gradient, m, v, step)

    def _descend(self, kernel: str, step: Update, value: Array, gradient: Array, m: Array, v: Array) -> bool:
        """Whether the arrays suited the kernel."""
        if np.size(gradient) < ITEM_VALUES or not all(array.flags.c_contiguous for array in (value, m, v)):
            return False
        gradient = np.ascontiguousarray(gradient, self.dtype)
        job = Descent(value, gradient, m, v, Update(*map(float, step)), value.size, ITEM_VALUES)
        run(self.threads, Launch(f"descent.{kernel}", job, ceil(value.size / ITEM_VALUES)))
        return True

    def _tensor(self, array: Array) -> Tensor:
        """Any array as one that a kernel can read, copied if it must be."""
        readable = array.dtype == self.dtype and pixel_stride(array) is not None
        return Tensor.of(array if readable else np.ascontiguousarray(array, self.dtype))


def _is_worth_a_kernel(x: Array, activation: str = "linear") -> bool:
    """NumPy is done with a small tensor before a launch is ready."""
    return x.ndim == 4 and x.size >= ITEM_VALUES and activation in ACTIVATIONS


def _transposition(tensor: Tensor, planes: Array, *, to_planes: bool) -> Launch:
    pixels = max(256 // tensor.channels, 1) * 16
    items = tensor.rows * ceil(tensor.height * tensor.width / pixels)
    return Launch("elementwise.transpose", Transposition(tensor, planes, to_planes, pixels), items)
