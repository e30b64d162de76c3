"""The reference backend: each operation as short array code, which the tuned backends are tested against."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import groupby
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pydn.backends.activations import ACTIVATIONS, softmax
from pydn.backends.geometry import Array, Neighbours, Shape, Window
from pydn.backends.interpolation import interpolate
from pydn.backends.loss_scale import LossScale
from pydn.backends.memory import host_memory
from pydn.backends.precision import Precision


class NormTerms(NamedTuple):
    """For each channel, the terms of scale·(x − mean)·gain + bias."""

    mean: Array
    gain: Array  # 1 / √(variance + ε)
    scale: Array
    bias: Array


class Update(NamedTuple):
    """The constants of one step of an optimiser."""

    rate: float
    decay: float  # times a value is added to its gradient
    momentum: float
    square_momentum: float = 0.0
    epsilon: float = 0.0


class Descent(NamedTuple):
    """One parameter's step. SGD has one buffer, its velocity, and Adam has two, its moments."""

    value: Array
    gradient: Array  # or the number 0, if no gradient reached it
    buffers: Sequence[Array]
    step: Update


Recorder = Callable[[Callable[[], object]], Callable[[], None]]
"""From a function to a recording of what it asks of the device, which is only done when that is called."""


class Screen(NamedTuple):
    """A test of a detector's prediction: activation(its value in `column`) > least."""

    column: int
    activation: str
    least: float


class Affine(NamedTuple):
    """x·matrixᵀ + bias."""

    matrix: Array
    bias: Array


class LstmRun(NamedTuple):
    h: Array  # the first state, then each step's output, as rows
    c: Array  # after the last step
    backward: Callable[[Array], Array]  # from the outputs' gradient to that of the gates' sums, once


class GruRun(NamedTuple):
    h: Array  # the first state, then each step's output, as rows
    reset: Array  # r·h at each step
    backward: Callable[[Array], Array]  # from the outputs' gradient to that of the gates' sums, once


class Op(ABC):
    """A part of an inference plan, defined by what it does on any backend. ops.py has them all."""

    @abstractmethod
    def evaluate(self, backend: "Backend", *inputs: Array) -> Array: ...


class Step(NamedTuple):
    """An op bound to its memory. Each tensor may be a range of the channels of a wider one."""

    op: Op
    inputs: tuple[Array, ...]
    output: Array


class Backend:
    """Runs on NumPy or CuPy (`xp`), in float32 or, to check gradients, float64.

    Convolution weights are in darknet's order: (filters, channels / groups, height, width).
    """

    name = "numpy"
    precision = Precision.FLOAT32
    loss_scale: LossScale | None = None  # only where gradients are rounded to float16

    def __init__(self, xp: ModuleType = np, dtype: DTypeLike = np.float32) -> None:
        self.xp = xp
        self.dtype = np.dtype(dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is made anew, from the same choices."""
        return partial(Backend, dtype=self.dtype), ()

    def __str__(self) -> str:
        return f"{self.name} (the reference backend)"

    def round_to(self, precision: Precision) -> None:
        """Take on another precision, if this backend can. Plans that it has compiled keep the old one."""

    # Memory

    def claimed(self) -> AbstractContextManager[None]:
        """A context in which this thread may compute. A failure of the device becomes a `PydnError`."""
        return nullcontext()

    def memory(self) -> int:
        """The bytes that arrays may take up at most."""
        return host_memory()

    def array(self, values: ArrayLike) -> Array:
        return self.xp.asarray(values, self.dtype)

    def to_host(self, array: Array) -> NDArray[np.floating]:
        return array

    def export(self, tensor: Array) -> NDArray[np.float32]:
        """A copy on the host, as (rows, values) in darknet's order."""
        planes = self.to_host(tensor).transpose(0, 3, 1, 2)
        return np.array(planes, np.float32, order="C").reshape(len(tensor), -1)

    def copy(self, source: Array, target: Array) -> None:
        """From the host or the device. Bytes become 0 to 1."""
        if source.dtype == np.uint8:
            self.xp.multiply(self.xp.asarray(source), np.float32(1 / 255), out=target)
        else:
            target[...] = self.array(source)

    def empty(self, *shape: int) -> Array:
        return self.xp.empty(shape, self.dtype)

    def zeros(self, *shape: int) -> Array:
        return self.xp.zeros(shape, self.dtype)

    def interpolate(self, image: Array, rows: Neighbours, columns: Neighbours) -> Array:
        """The host's (H, W, C) image on another grid. Bytes become 0 to 1. Any thread may call this."""
        return interpolate(image, rows, columns)

    def screen(self, x: Array, depth: int, test: Screen) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
        """On the host, the numbers and values of the predictions that pass. x is (H, W, anchors·depth)."""
        predictions = x.reshape(*x.shape[:-1], -1, depth)
        passes = ACTIVATIONS[test.activation].apply(np, predictions[..., test.column]) > test.least
        return np.flatnonzero(passes), predictions[passes.nonzero()]

    # Plans

    def times(self, ops: Sequence[Op | None]) -> Iterable[int]:
        """When each op of a plan runs. The tensors of ops that share a time never share memory."""
        return range(len(ops))

    def compile(self, steps: Sequence[Step]) -> Callable[[], None]:
        """A function that carries out the steps of an inference plan."""

        def run() -> None:
            for op, inputs, output in steps:
                output[...] = op.evaluate(self, *inputs)

        return run

    def staged(
        self, steps: Iterable[tuple[Step, list[Any]]], program: Callable[[list[Any]], Callable[[], None]]
    ) -> Callable[[], None]:
        """Each run of steps that have launches becomes one program. The reference evaluates the others."""
        stages = [
            program([launch for _, launches in stage for launch in launches])
            if has_launches
            else Backend.compile(self, [step for step, _ in stage])
            for has_launches, stage in groupby(steps, key=lambda pair: bool(pair[1]))
        ]

        def run() -> None:
            for stage in stages:
                stage()

        return run

    def recorder(self) -> Recorder | None:
        """None for a backend that computes at once. A recorder's recordings are played in their order."""
        return None

    # Many arrays at once, which on a GPU is one launch

    def copies(self, arrays: Sequence[Array]) -> list[Array]:
        return [array.copy() for array in arrays]

    def accumulate(self, totals: Sequence[Array], terms: Sequence[Array]) -> None:
        for total, term in zip(totals, terms, strict=True):
            total += term

    def approach(self, averages: Sequence[Array], values: Sequence[Array], share: float) -> None:
        """Move each average this share of the way to its value."""
        for average, value in zip(averages, values, strict=True):
            average += share * (value - average)

    def are_finite(self, arrays: Sequence[Array]) -> bool:
        return math.isfinite(sum(float(array.sum()) for array in arrays))

    # Joining tensors

    def add(self, a: Array, b: Array) -> Array:
        return a + b

    def concatenate(self, parts: Sequence[Array]) -> Array:
        """Along the channels."""
        return self.xp.concatenate(parts, -1)

    # Activations

    def activate(self, activation: str, x: Array) -> Array:
        return ACTIVATIONS[activation].apply(self.xp, x)

    def activation_gradient(self, activation: str, x: Array, y: Array, dy: Array) -> Array:
        return ACTIVATIONS[activation].backward(self.xp, x, y, dy)

    def softmax(self, x: Array) -> Array:
        """Over the channels. x may be overwritten."""
        return softmax(self.xp, x)

    # Batch normalisation, with the activation that follows it

    def moments(self, x: Array) -> tuple[Array, Array]:
        """Each channel's mean and unbiased variance."""
        mean = self.channel_sums(x) / _pixels(x)
        return mean, self.channel_sums((x - mean) ** 2) / max(_pixels(x) - 1, 1)

    def normalize(self, x: Array, terms: NormTerms, activation: str) -> Array:
        return self.activate(activation, terms.scale * terms.gain * (x - terms.mean) + terms.bias)

    def normalize_gradient(
        self, x: Array, dy: Array, terms: NormTerms, activation: str, from_moments: bool
    ) -> tuple[Array, Array, Array]:
        """The gradients of x, the scale and the bias. `from_moments`: the mean and gain depend on x too."""
        standard = (x - terms.mean) * terms.gain
        z = terms.scale * standard + terms.bias
        dz = self.activation_gradient(activation, z, self.activate(activation, z), dy)
        d_scale, d_bias = self.channel_sums(dz * standard), self.channel_sums(dz)
        if from_moments:
            dz = dz - d_bias / _pixels(x) - standard * (d_scale / max(_pixels(x) - 1, 1))
        return dz * (terms.scale * terms.gain), d_scale, d_bias

    def channel_sums(self, x: Array) -> Array:
        # Summing one axis at a time keeps float32's rounding small over millions of pixels.
        return x.sum(2).sum(1).sum(0)

    # Windows

    def sum_neighbours(self, x: Array, before: int, after: int) -> Array:
        """For each channel k, the sum of those from k − before to k + after."""
        sums = x.copy()
        for distance in range(1, before + 1):
            sums[..., distance:] += x[..., :-distance]
        for distance in range(1, after + 1):
            sums[..., :-distance] += x[..., distance:]
        return sums

    def pad(self, x: Array, window: Window, value: float = 0) -> Array:
        widths = [(axis.before, max(axis.after, 0)) for axis in window]
        if not any(map(any, widths)):
            return x
        return self.xp.pad(x, [(0, 0), *widths, (0, 0)], constant_values=value)

    def unpad(self, padded: Array, window: Window, shape: Shape) -> Array:
        top, left = window.y.before, window.x.before
        return padded[:, top : top + shape.height, left : left + shape.width]

    def gather(self, x: Array, window: Window, padding: float = 0) -> list[Array]:
        """For each cell of the window, a view of what it sees at each of the window's positions."""
        padded = self.pad(x, window, padding)
        return [padded[pixels] for _, _, pixels in window.taps(window.output(Shape.of(x)))]

    def scatter(
        self, gradient: Callable[[int, int], Array], window: Window, rows: int, shape: Shape
    ) -> Array:
        """The gradient of `gather`, from the gradient of what cell (i, j) saw."""
        padded = self.pad(self.zeros(rows, *shape.sides, shape.channels), window)
        for i, j, pixels in window.taps(window.output(shape)):
            padded[pixels] += gradient(i, j)
        return self.unpad(padded, window, shape)

    # Products

    def affine(self, matrix: Array, bias: Array) -> Callable[[Array], Array]:
        """A function from (rows, inputs) to (rows, outputs), for a matrix that is used many times."""
        return lambda rows: rows @ matrix.T + bias

    def lstm(self, drives: Array, recurring: Affine, h: Array, c: Array) -> LstmRun | None:
        """A plain LSTM's whole loop over time, if that is faster than its layer's steps, which define it.

        Each array is a matrix. `drives` has the gates side by side, and may be overwritten.
        """
        return None

    def gru(self, drives: Array, gates: Affine, candidate: Affine, h: Array, tanh: bool) -> GruRun | None:
        """A GRU's whole loop over time, likewise."""
        return None

    def convolve(self, x: Array, weights: Array, window: Window) -> Array:
        groups = x.shape[-1] // weights.shape[1]
        matrices = weights.reshape(groups, -1, weights.shape[1], window.area).transpose(3, 0, 2, 1)
        first, *others = self.gather(x, window)
        y = self._mix(first, matrices[0])
        for seen, matrix in zip(others, matrices[1:], strict=True):
            y += self._mix(seen, matrix)
        return y

    def convolve_input_gradient(self, dy: Array, weights: Array, window: Window, shape: Shape) -> Array:
        """Also the transposed convolution of `dy` to a tensor of `shape`."""
        groups = shape.channels // weights.shape[1]
        matrices = weights.reshape(groups, -1, *weights.shape[1:])
        return self.scatter(lambda i, j: self._mix(dy, matrices[..., i, j]), window, len(dy), shape)

    def convolve_weight_gradient(self, x: Array, dy: Array, window: Window, groups: int) -> Array:
        pixels = _pixels(dy)
        by_filter = dy.reshape(pixels, groups, -1).transpose(1, 2, 0)
        cells = [
            by_filter @ seen.reshape(pixels, groups, -1).swapaxes(0, 1) for seen in self.gather(x, window)
        ]
        return self.xp.stack(cells, -1).reshape(dy.shape[-1], -1, window.y.size, window.x.size)

    def _mix(self, x: Array, matrices: Array) -> Array:
        """Multiply each group of each pixel's channels by its matrix: (groups, inputs, outputs)."""
        groups, inputs, outputs = matrices.shape
        if inputs == outputs == 1:
            return x * matrices.ravel()
        mixed = x.reshape(-1, groups, inputs).swapaxes(0, 1) @ self.xp.ascontiguousarray(matrices)
        return mixed.swapaxes(0, 1).reshape(*x.shape[:-1], -1)

    # Pooling

    def max_pool(self, x: Array, window: Window) -> Array:
        first, *others = self.gather(x, window, -np.inf)
        y = first.copy()
        for seen in others:
            self.xp.maximum(y, seen, out=y)
        return y

    def max_pool_gradient(self, x: Array, y: Array, dy: Array, window: Window) -> Array:
        """The first maximum of each window takes its gradient."""
        cells = self.gather(x, window, -np.inf)
        unclaimed = dy.copy()

        def claim(i: int, j: int) -> Array:
            share = unclaimed * (cells[i * window.x.size + j] == y)
            unclaimed[...] -= share
            return share

        return self.scatter(claim, window, len(x), Shape.of(x))

    # Optimisers, which change their arrays in place

    def descend(self, descents: Sequence[Descent]) -> None:
        for value, gradient, buffers, step in descents:
            if len(buffers) == 1:
                self.sgd(value, gradient, buffers[0], step)
            else:
                self.adam(value, gradient, buffers[0], buffers[1], step)

    def sgd(self, value: Array, gradient: Array, velocity: Array, step: Update) -> None:
        velocity[...] = step.momentum * velocity + (gradient + step.decay * value)
        value -= step.rate * velocity

    def adam(self, value: Array, gradient: Array, m: Array, v: Array, step: Update) -> None:
        g = gradient + step.decay * value
        m[...] = step.momentum * m + (1 - step.momentum) * g
        v[...] = step.square_momentum * v + (1 - step.square_momentum) * g * g
        value -= step.rate * m / (self.xp.sqrt(v) + step.epsilon)


def _pixels(x: Array) -> int:
    return x.size // x.shape[-1]
