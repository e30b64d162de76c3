"""The tuned backend: ops and hot operations as launches of kernels."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.backends.cores import usable_cores
from pydn.backends.cpu import (
    attention,
    elementwise,
    gradients,
    normalization,
    recurrence,
    resizing,
    sparse,
)
from pydn.backends.cpu.affine import affine
from pydn.backends.cpu.arguments import ACTIVATIONS, Descending
from pydn.backends.cpu.chains import chain_times, chained
from pydn.backends.cpu.elementwise import ITEM_VALUES
from pydn.backends.cpu.launcher import Launcher
from pydn.backends.cpu.layout import aligned_empty
from pydn.backends.cpu.program import Launch, Program, Programs, run
from pydn.backends.cpu.target import INSTRUCTIONS, runs_bfloat16
from pydn.backends.geometry import Array, Neighbours, Shape, Window, pixel_stride
from pydn.backends.precision import Precision
from pydn.backends.reference import Affine, Backend, Descent, GruRun, LstmRun, NormTerms, Op, Step

_LEAST_VALUES = 4096


class CpuBackend(Backend):
    """Compiled kernels on a pool of threads, for one caller at a time."""

    name = "cpu"

    def __init__(self, threads: int | None = None, precision: Precision = Precision.FLOAT32) -> None:
        super().__init__()
        self.threads = threads or usable_cores()
        self._run = Programs(self.threads).run
        self._set_precision(precision)

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuBackend, (self.threads, self.precision)

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        rounding = "" if self.precision is Precision.FLOAT32 else f", {self.precision.value}"
        return f"{self.name} ({INSTRUCTIONS}, {threads}{rounding})"

    def round_to(self, precision: Precision) -> None:
        if precision is Precision.FLOAT32 or (precision is Precision.BFLOAT16 and runs_bfloat16()):
            self._set_precision(precision)

    def _set_precision(self, precision: Precision) -> None:
        self.precision = precision
        self._half = precision is Precision.BFLOAT16
        self._launcher = Launcher(self.threads, precision)

    def empty(self, *shape: int) -> Array:
        return aligned_empty(prod(shape)).reshape(shape)

    # Plans

    def times(self, ops: Sequence[Op | None]) -> Iterable[int]:
        return chain_times(ops)

    def compile(self, steps: Sequence[Step]) -> Callable[[], None]:
        return self.staged(
            self._launcher.launches(steps), lambda launches: Program(list(chained(launches)), self.threads)
        )

    # Input and output

    def copy(self, source: Array, target: Array) -> None:
        planes = source.transpose(0, 3, 1, 2)
        is_planar = planes.flags.c_contiguous and not source.flags.c_contiguous
        if is_planar and planes.dtype == self.dtype and source.size > ITEM_VALUES:
            self._run(elementwise.transpose, (target, planes), False)
        else:
            super().copy(source, target)

    def export(self, tensor: Array) -> NDArray[np.float32]:
        if tensor.size <= ITEM_VALUES or Shape.of(tensor).sides == (1, 1):
            return super().export(tensor)
        planes = np.empty((len(tensor), tensor[0].size), np.float32)
        self._run(elementwise.transpose, (_readable(tensor), planes), True)
        return planes

    def interpolate(self, image: Array, rows: Neighbours, columns: Neighbours) -> NDArray[np.float32]:
        return (resizing.interpolate if resizing.suits(image) else super().interpolate)(image, rows, columns)

    # The plain graph

    def add(self, a: Array, b: Array) -> Array:
        if not _is_worth_a_kernel(a) or a.shape != b.shape:
            return super().add(a, b)
        self._run(elementwise.add, (_readable(a), _readable(b), y := self.empty(*a.shape)))
        return y

    def concatenate(self, parts: Sequence[Array]) -> Array:
        if not _is_worth_a_kernel(parts[0]):
            return super().concatenate(parts)
        y = self.empty(*parts[0].shape[:3], sum(part.shape[-1] for part in parts))
        self._run(elementwise.concatenate, (y, *map(_readable, parts)))
        return y

    def convolve(self, x: Array, weights: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, len(weights))
        self._run(gradients.forward, (_readable(x), self.array(weights), y), self._half, window)
        return y

    def convolve_input_gradient(self, dy: Array, weights: Array, window: Window, shape: Shape) -> Array:
        if any(axis.stride > 1 and axis.dilation > 1 for axis in window):
            return super().convolve_input_gradient(dy, weights, window, shape)
        _, depth, *sides = weights.shape
        grouped = self.array(weights).reshape(shape.channels // depth, -1, depth, *sides)
        turned = grouped.swapaxes(1, 2).reshape(shape.channels, -1, *sides)
        dx = self.empty(len(dy), *shape.sides, shape.channels)
        self._run(gradients.input_gradient, (_readable(dy), turned, dx), self._half, window)
        return dx

    def convolve_weight_gradient(self, x: Array, dy: Array, window: Window, groups: int) -> Array:
        gradient = np.empty((dy.shape[-1], x.shape[-1] // groups, window.y.size, window.x.size), np.float32)
        arrays = (_readable(x), _readable(dy), gradient)
        if window == Window.square(1) and groups == 1 and sparse.looks_one_hot(x):
            self._run(sparse.weight_gradient, arrays)
        else:
            self._run(gradients.weight_gradient, arrays, self._half, window, groups)
        return gradient

    def affine(self, matrix: Array, bias: Array) -> Callable[[Array], Array]:
        product = affine(matrix, bias, self.threads, self._half)

        def apply(rows: Array) -> Array:
            y = self.empty(len(rows), 1, 1, len(matrix))
            product(_readable(rows[:, None, None]), y)
            return y[:, 0, 0]

        return apply

    def lstm(self, drives: Array, recurring: Affine, h: Array, c: Array) -> LstmRun | None:
        if recurring.matrix.size > recurrence.MAX_WEIGHTS:
            return None
        return recurrence.lstm(_dense(drives), recurring, h, c, self.threads, self._half)

    def gru(self, drives: Array, gates: Affine, candidate: Affine, h: Array, tanh: bool) -> GruRun | None:
        if gates.matrix.size + candidate.matrix.size > recurrence.MAX_WEIGHTS:
            return None
        return recurrence.gru(_dense(drives), gates, candidate, h, tanh, self.threads, self._half)

    def max_pool(self, x: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, x.shape[-1])
        self._run(elementwise.max_pool, (_readable(x), y), window)
        return y

    def max_pool_gradient(self, x: Array, y: Array, dy: Array, window: Window) -> Array:
        dx = self.empty(*x.shape)
        self._run(elementwise.max_pool_gradient, (*map(_readable, (x, y, dy)), dx), window)
        return dx

    def channel_sums(self, x: Array) -> Array:
        if not _is_worth_a_kernel(x):
            return super().channel_sums(x)
        self._run(normalization.sums, (_readable(x), results := _two_rows(x)))
        return results[0]

    def moments(self, x: Array) -> tuple[Array, Array]:
        if not _is_worth_a_kernel(x):
            return super().moments(x)
        self._run(normalization.moments, (_readable(x), results := _two_rows(x)))
        return results[0], results[1]

    def normalize(self, x: Array, terms: NormTerms, activation: str) -> Array:
        if not _is_worth_a_kernel(x, activation):
            return super().normalize(x, terms, activation)
        y = self.empty(*x.shape)
        self._run(normalization.forward, (_readable(x), y, *map(_dense, terms)), activation)
        return y

    def normalize_gradient(
        self, x: Array, dy: Array, terms: NormTerms, activation: str, from_moments: bool
    ) -> tuple[Array, Array, Array]:
        if not _is_worth_a_kernel(x, activation):
            return super().normalize_gradient(x, dy, terms, activation, from_moments)
        dx, results = self.empty(*x.shape), _two_rows(x)
        arrays = (_readable(x), _readable(dy), dx, results, *map(_dense, terms))
        self._run(normalization.backward, arrays, activation, from_moments)
        return dx, results[1], results[0]

    def activate(self, activation: str, x: Array) -> Array:
        if activation == "linear" or not _is_worth_a_kernel(x, activation):
            return super().activate(activation, x)
        self._run(normalization.forward, (_readable(x), y := self.empty(*x.shape)), activation)
        return y

    def activation_gradient(self, activation: str, x: Array, y: Array, dy: Array) -> Array:
        if activation == "linear" or not _is_worth_a_kernel(x, activation):
            return super().activation_gradient(activation, x, y, dy)
        dx = self.empty(*x.shape)
        self._run(normalization.activation_gradient, (_readable(x), _readable(dy), dx), activation)
        return dx

    def softmax(self, x: Array) -> Array:
        pixels = x.reshape(-1, 1, 1, x.shape[-1])
        if not _is_worth_a_kernel(pixels):
            return super().softmax(x)
        self._run(attention.softmax, (y := _readable(pixels),))
        return y.reshape(x.shape)

    def descend(self, descents: Sequence[Descent]) -> None:
        """The large parameters move in one program."""
        super().descend([descent for descent in descents if not _suits_a_kernel(descent)])
        if launches := [_descending(descent) for descent in descents if _suits_a_kernel(descent)]:
            run(self.threads, *launches)


def _suits_a_kernel(descent: Descent) -> bool:
    is_dense = all(array.flags.c_contiguous for array in (descent.value, *descent.buffers))
    return is_dense and np.size(descent.gradient) >= ITEM_VALUES


def _descending(descent: Descent) -> Launch:
    value, gradient, buffers, step = descent
    kernel = "descent.sgd" if len(buffers) == 1 else "descent.adam"
    job = Descending(value, _dense(gradient), buffers[0], buffers[-1], step, value.size, ITEM_VALUES)
    return Launch(kernel, job, ceil(value.size / ITEM_VALUES))


def _readable(x: Array) -> Array:
    """Any tensor as one that a kernel can read, copied if it must be."""
    is_readable = x.dtype == np.float32 and pixel_stride(x) is not None
    return x if is_readable else _dense(x)


def _dense(array: Array) -> Array:
    return np.ascontiguousarray(array, np.float32)


def _two_rows(x: Array) -> Array:
    return np.empty((2, x.shape[-1]), np.float32)


def _is_worth_a_kernel(x: Array, activation: str = "linear") -> bool:
    """NumPy is done with a small tensor before a launch is ready."""
    return x.ndim == 4 and x.size >= _LEAST_VALUES and activation in ACTIVATIONS
