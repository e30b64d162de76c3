"""The GPU's backend: cuDNN, cuBLAS and kernels for what is hot, and the reference for the rest."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pydn.backends.cuda import lstm
from pydn.backends.cuda.blas import Blas
from pydn.backends.cuda.cards import find_card
from pydn.backends.cuda.convolution import Convolver, is_depthwise, precision_for
from pydn.backends.cuda.graphs import Recorder, Replay
from pydn.backends.cuda.installation import brief, import_cupy, no_gpu
from pydn.backends.cuda.launcher import ACTIVATIONS, Kernels, run
from pydn.backends.cuda.memory import dense, limit_to_free_memory, readable
from pydn.backends.cuda.steps import Steps, by_tap, channels_last
from pydn.backends.cuda.sums import summed
from pydn.backends.cuda.tables import Entry, run_table
from pydn.backends.cuda.unfolding import Unfolder
from pydn.backends.geometry import Array, Neighbours, Shape, Window, parts_like
from pydn.backends.loss_scale import LossScale
from pydn.backends.precision import Precision
from pydn.backends.reference import Affine, Backend, Descent, LstmRun, NormTerms, Screen, Step
from pydn.errors import PydnError, argument

_OUT_OF_MEMORY = 2  # the status in the runtime and in the driver alike


class CudaBackend(Backend):
    """The GPU's backend. Work is queued on the default stream, in order, and only `to_host` waits for it."""

    name = "cuda"

    def __init__(self, card: int = 0, precision: Precision = Precision.TF32) -> None:
        self.card, self.precision = find_card(card), precision
        if precision is Precision.TF32 and not self.card.has_tf32:
            self.precision = Precision.FLOAT32
        super().__init__(cupy := import_cupy())
        self.loss_scale = LossScale() if precision is Precision.FLOAT16 else None
        try:
            self._device = cupy.cuda.Device(card)
            self._device.use()
            self._memory = limit_to_free_memory(cupy)
            self._kernels, self._blas = Kernels(cupy), Blas(cupy)
        except PydnError:
            raise
        except Exception as error:  # the driver, the compiler and the loader each have errors of their own
            raise no_gpu(f"CUDA's libraries fail ({brief(error)})") from error
        unfolder = Unfolder(cupy, self._kernels, self._blas, self.loss_scale)
        self._convolver = Convolver(cupy, self.card, self._kernels, unfolder, self.precision)
        self._readable, self._dense = partial(readable, cupy), partial(dense, cupy)
        self._summed = partial(summed, cupy, self._kernels)

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaBackend, (self.card.number, self.precision)

    def __str__(self) -> str:
        return f"{self.name} (GPU {self.card.number}, {self.card.name}, {self.precision.value})"

    # Memory

    @contextmanager
    def claimed(self) -> Iterator[None]:
        try:
            self._device.use()
            yield
        except (self.xp.cuda.runtime.CUDARuntimeError, self.xp.cuda.driver.CUDADriverError) as error:
            if error.status == _OUT_OF_MEMORY:
                raise MemoryError(brief(error)) from error
            fix = f"`pydn devices` checks the card, and {argument('device', 'cpu')} does without it."
            raise PydnError(f"GPU {self.card.number} failed ({brief(error)})", fix=fix) from error

    def memory(self) -> int:
        return self._memory

    def array(self, values: ArrayLike) -> Array:
        with self.claimed():
            return self.xp.asarray(values, self.dtype, order="C")

    def to_host(self, array: Array) -> NDArray[Any]:
        with self.claimed():
            return self.xp.asnumpy(array)

    def export(self, tensor: Array) -> NDArray[np.float32]:
        return self.to_host(self._dense(tensor.transpose(0, 3, 1, 2))).reshape(len(tensor), -1)

    def copy(self, source: Array, target: Array) -> None:
        """Values cross as they lie. The card converts and reorders them."""
        if isinstance(source, np.ndarray):
            planes = source.transpose(0, 3, 1, 2)
            is_planar = planes.flags.c_contiguous and not source.flags.c_contiguous
            source = self._upload(planes).transpose(0, 2, 3, 1) if is_planar else self._upload(source)
        super().copy(source, target)

    def _upload(self, values: NDArray[Any]) -> Array:
        """The driver overlaps its staging with the transfer, so this is quicker than `asarray`."""
        array = self.xp.empty(values.shape, values.dtype)
        array.set(np.ascontiguousarray(values))
        return array

    def interpolate(self, image: Array, rows: Neighbours, columns: Neighbours) -> Array:
        if image.dtype != np.uint8:
            return self.array(super().interpolate(image, rows, columns))
        with self.claimed():
            lines = self.array(np.vstack([np.column_stack(rows), np.column_stack(columns)]))
            y = self.empty(1, len(rows.weight), len(columns.weight), image.shape[-1])
            self._kernels.interpolate(y.size, self.xp.asarray(image, order="C"), image.shape[1], lines, y)()
        return y[0]

    def screen(self, x: Array, depth: int, test: Screen) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
        xp, count = self.xp, x.size // depth
        total, slots, chosen = xp.zeros(1, np.int32), xp.empty(count, np.int32), self.empty(count, depth)
        self._kernels.screen(count, self._readable(x[None]), depth, *test, total, slots, chosen)()
        found = int(self.to_host(total)[0])
        slots, chosen = self.to_host(slots[:found]), self.to_host(chosen[:found])
        order = slots.argsort()
        return slots[order].astype(np.intp), chosen[order]

    # Plans

    def compile(self, steps: Sequence[Step]) -> Callable[[], None]:
        launches = map(self._steps().launches, steps)
        return self.staged(zip(steps, launches, strict=True), partial(Replay, self.xp))

    def _steps(self) -> Steps:
        return Steps(self.xp, self._kernels, self._convolver)

    def recorder(self) -> Recorder:
        return Recorder(self.xp)

    # Many arrays at once

    def copies(self, arrays: Sequence[Array]) -> list[Array]:
        joined = self.zeros(sum(array.size for array in arrays))
        copies = parts_like(joined, arrays)
        self.accumulate(copies, arrays)
        return copies

    def accumulate(self, totals: Sequence[Array], terms: Sequence[Array]) -> None:
        self._accumulate(totals, terms, gain=1, decay=0)

    def approach(self, averages: Sequence[Array], values: Sequence[Array], share: float) -> None:
        self._accumulate(averages, values, gain=share, decay=share)

    def _accumulate(self, totals: Sequence[Array], terms: Sequence[Array], gain: float, decay: float) -> None:
        entries = [Entry((total, self._dense(term))) for total, term in zip(totals, terms, strict=True)]
        run_table(self.xp, self._kernels.accumulate, entries, gain, decay)

    def are_finite(self, arrays: Sequence[Array]) -> bool:
        found = self.zeros(1)
        run_table(self.xp, self._kernels.find_infinite, [Entry([self._dense(a)]) for a in arrays], found)
        return not self.to_host(found)[0]

    # Joining tensors

    def add(self, a: Array, b: Array) -> Array:
        y = self.empty(*a.shape)
        self._kernels.add(y.size, self._readable(a), self._readable(b), "linear", y)()
        return y

    def concatenate(self, parts: Sequence[Array]) -> Array:
        """CuPy's own would upload a table for many parts, which cannot be recorded."""
        y = self.empty(*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
        start = 0
        for part in parts:
            place = y[..., start : start + part.shape[-1]]
            self._kernels.add(part.size, self._readable(part), None, "linear", place)()
            start += part.shape[-1]
        return y

    # Activations and batch normalisation

    def activate(self, activation: str, x: Array) -> Array:
        if activation == "linear" or not _has_kernel(activation, x):
            return super().activate(activation, x)
        self._kernels.add(x.size, self._readable(x), None, activation, y := self.empty(*x.shape))()
        return y

    def activation_gradient(self, activation: str, x: Array, y: Array, dy: Array) -> Array:
        if activation == "linear" or not _has_kernel(activation, x):
            return super().activation_gradient(activation, x, y, dy)
        dx = self.empty(*x.shape)
        self._kernels.activation_gradient(x.size, self._readable(x), self._readable(dy), activation, dx)()
        return dx

    def channel_sums(self, x: Array) -> Array:
        return self._summed(self._kernels.sum_channels, *_extent(x), 1, self._readable(x))[0]

    def moments(self, x: Array) -> tuple[Array, Array]:
        x = self._readable(x)
        sums = self._summed(self._kernels.sum_moments, *_extent(x), 2, x)
        self._kernels.finish_moments(x.shape[-1], x, sums)()
        return sums[0], sums[1]

    def normalize(self, x: Array, terms: NormTerms, activation: str) -> Array:
        if not _has_kernel(activation, x):
            return self.activate(activation, self.normalize(x, terms, "linear"))
        y = self.empty(*x.shape)
        self._kernels.normalize(x.size, self._readable(x), *map(self._dense, terms), activation, y)()
        return y

    def normalize_gradient(
        self, x: Array, dy: Array, terms: NormTerms, activation: str, from_moments: bool
    ) -> tuple[Array, Array, Array]:
        if not _has_kernel(activation, x):
            return super().normalize_gradient(x, dy, terms, activation, from_moments)
        given = (self._readable(x), self._readable(dy), *map(self._dense, terms), activation)
        sums, dx = (
            self._summed(self._kernels.sum_norm_gradients, *_extent(x), 2, *given),
            self.empty(*x.shape),
        )
        self._kernels.normalize_gradient(x.size, *given, sums if from_moments else None, dx)()
        return dx, sums[0], sums[1]

    def sum_neighbours(self, x: Array, before: int, after: int) -> Array:
        self._kernels.sum_neighbours(x.size, self._readable(x), before, after, y := self.empty(*x.shape))()
        return y

    # Products

    def affine(self, matrix: Array, bias: Array) -> Callable[[Array], Array]:
        weights, window = self._dense(matrix)[:, :, None, None], Window.square(1)
        return lambda rows: self.convolve(rows[:, None, None], weights, window)[:, 0, 0] + bias

    def lstm(self, drives: Array, recurring: Affine, h: Array, c: Array) -> LstmRun:
        tf32 = precision_for(len(h) * recurring.matrix.size, self.precision) is not Precision.FLOAT32
        return lstm.lstm(self.xp, self._kernels, self._blas, tf32, drives, *recurring, h, c)

    def convolve(self, x: Array, weights: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, len(weights))
        run(self._steps().sums(self._readable(x), weights, window, y))
        return y

    def convolve_input_gradient(self, dy: Array, weights: Array, window: Window, shape: Shape) -> Array:
        dy, dx = self._readable(dy), self.empty(len(dy), *shape.sides, shape.channels)
        if is_depthwise(shape.channels, len(weights), shape.channels // weights.shape[1]):
            self._kernels.depthwise_input_gradient(dx.size, dy, by_tap(self.xp, weights), window, dx)()
        else:
            run(self._convolver.input_gradient(dy, channels_last(self.xp, weights), window, dx))
        return dx

    def convolve_weight_gradient(self, x: Array, dy: Array, window: Window, groups: int) -> Array:
        x, dy, sides = self._readable(x), self._readable(dy), (window.y.size, window.x.size)
        (pixels, filters), channels = _extent(dy), x.shape[-1]
        if is_depthwise(channels, filters, groups):
            kernel = self._kernels.depthwise_weight_gradient
            sums = self._summed(kernel, pixels, window.area * channels, 1, x, dy, window)
            return self._dense(sums.reshape(1, *sides, channels).transpose(3, 0, 1, 2))
        gradient = self.empty(filters, *sides, channels // groups)
        run(self._convolver.weight_gradient(x, dy, window, gradient))
        return self._dense(gradient.transpose(0, 3, 1, 2))

    # Pooling

    def max_pool(self, x: Array, window: Window) -> Array:
        y = self.empty(len(x), *window.output(Shape.of(x)).sides, x.shape[-1])
        self._kernels.max_pool(y.size, self._readable(x), window, y)()
        return y

    def max_pool_gradient(self, x: Array, y: Array, dy: Array, window: Window) -> Array:
        winners, dx = self.xp.empty(y.size, np.int32), self.empty(*x.shape)
        self._kernels.max_pool_winners(y.size, self._readable(x), window, self._readable(y), winners)()
        self._kernels.max_pool_gradient(x.size, winners, self._readable(dy), window, dx)()
        return dx

    # Optimisers

    def descend(self, descents: Sequence[Descent]) -> None:
        by_sgd, by_adam = [], []
        for value, gradient, buffers, step in descents:
            arrays = (value, self._gradient(gradient), *buffers)
            if len(buffers) == 1:
                by_sgd.append(Entry(arrays, (step.rate, step.decay, step.momentum)))
            else:
                fresh, square_fresh = 1 - step.momentum, 1 - step.square_momentum
                by_adam.append(Entry(arrays, (step.rate, step.decay, fresh, square_fresh, step.epsilon)))
        run_table(self.xp, self._kernels.sgd, by_sgd)
        run_table(self.xp, self._kernels.adam, by_adam)

    def _gradient(self, gradient: Array | float) -> Array | None:
        """A parameter that no gradient reached has the number 0 for one."""
        return None if isinstance(gradient, float) else self._dense(gradient)


def _has_kernel(activation: str, x: Array) -> bool:
    return x.ndim == 4 and activation in ACTIVATIONS


def _extent(x: Array) -> tuple[int, int]:
    """Pixels and channels."""
    return x.size // x.shape[-1], x.shape[-1]
