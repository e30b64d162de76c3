"""The steps of an inference plan as launches."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from pydn.backends import ops
from pydn.backends.cuda.convolution import Convolver, is_depthwise, suits_cudnn
from pydn.backends.cuda.launcher import ACTIVATIONS, CudaLaunch, Kernels
from pydn.backends.cuda.memory import Room, Scratch, dense
from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.reference import Step


class Steps:
    """The launches of one plan share their scratch memory."""

    def __init__(self, xp: ModuleType, kernels: Kernels, convolver: Convolver) -> None:
        self._xp, self._kernels, self._convolver = xp, kernels, convolver
        self._room, self._sums = Room(xp), Scratch(xp)

    def launches(self, step: Step) -> list[CudaLaunch]:
        """None, for a step that has no kernel."""
        op, inputs, y = step
        kernels, x = self._kernels, inputs[0]
        if not {getattr(op, key, "linear") for key in ("activation", "after")} <= set(ACTIVATIONS):
            return []
        match op:
            case ops.XnorConvolve() if op.filters.weights.shape[1] < x.shape[-1]:
                return []
            case ops.Convolve():
                return list(self._convolve(op, y, *inputs))
            case ops.MaxPool(window):
                return [kernels.max_pool(y.size, x, window, y)]
            case ops.Repeat(factor):
                return [kernels.repeat(y.size, x, factor, y)]
            case ops.Activate(activation):
                return [kernels.add(y.size, x, None, activation, y)]
            case ops.Add(activation):
                return [kernels.add(y.size, *inputs, activation, y)]
            case ops.Multiply(activation):
                return [kernels.multiply(y.size, *inputs, activation, y)]
            case ops.Blend(a, b, c):
                return [kernels.blend(y.size, x, a, b, c, y)]
        return []

    def sums(self, x: Array, weights: Array, window: Window, y: Array) -> Iterator[CudaLaunch]:
        """A plain convolution."""
        if is_depthwise(x.shape[-1], len(weights), x.shape[-1] // weights.shape[1]):
            yield self._kernels.depthwise(y.size, x, by_tap(self._xp, weights), window, y)
        else:
            yield from self._convolver.forward(x, channels_last(self._xp, weights), window, y, self._room)

    def _convolve(self, op: ops.Convolve, y: Array, x: Array, residual: Array = None) -> Iterator[CudaLaunch]:
        weights, scale, bias = op.filters.weights, op.filters.scale, op.filters.bias
        sums = y
        if op.pooled or not suits_cudnn(y):
            sums = self._sums.take((len(x), *op.window.output(Shape.of(x)).sides, len(weights)))
        if isinstance(op, ops.XnorConvolve):
            yield from self._xnor(op, x, sums)
            scale = scale * abs(weights[:, 0, 0, 0])
        else:
            yield from self.sums(x, weights, op.window, sums)
        terms = sums, dense(self._xp, scale), dense(self._xp, bias), op.activation
        if op.pooled:
            yield self._kernels.finish_pooled(y.size, *terms, y)
        else:
            yield self._kernels.finish(y.size, *terms, residual, op.after, y)

    def _xnor(self, op: ops.XnorConvolve, x: Array, y: Array) -> Iterator[CudaLaunch]:
        xp, kernels, words = self._xp, self._kernels, -(-x.shape[-1] // 32)
        weights = channels_last(xp, op.filters.weights)
        packed = xp.empty((len(weights), op.window.area * words), np.uint32)
        kernels.pack_signs(packed.size, weights, packed)()
        signs = self._room.first.take((*x.shape[:3], words), np.uint32)
        yield kernels.pack_signs(signs.size, x, signs)
        yield kernels.xnor(y.size, x, signs, dense(xp, packed.T, np.uint32), op.window, op.border, y)


def channels_last(xp: ModuleType, weights: Array) -> Array:
    """From darknet's order to (filters, height, width, channels / groups)."""
    return dense(xp, weights.transpose(0, 2, 3, 1))


def by_tap(xp: ModuleType, weights: Array) -> Array:
    """Depthwise weights as (tap, channel)."""
    return dense(xp, weights.reshape(len(weights), -1).T)
