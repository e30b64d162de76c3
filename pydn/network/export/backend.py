"""The backend that records: convolution, pooling and activations become ONNX's own operators."""

from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from pydn.backends import ops
from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.reference import Backend, Op
from pydn.network.export.expressions import ROWS, Expression, InexpressibleError, Operand
from pydn.network.export.symbols import Symbol

NCHW = (0, 3, 1, 2)

# In the forms that runtimes fuse with a convolution. The others are recorded from their definitions.
_ACTIVATIONS: dict[str, Callable[[Symbol], Symbol]] = {
    "relu": lambda x: x.derive("Relu"),
    "leaky": lambda x: x.derive("LeakyRelu", alpha=0.1),
    "revleaky": lambda x: x.derive("LeakyRelu", alpha=0.1),
    "relie": lambda x: x.derive("LeakyRelu", alpha=0.01),
    "elu": lambda x: x.derive("Elu"),
    "selu": lambda x: x.derive("Selu", gamma=1.0507, alpha=1.6732),
    "mish": lambda x: x * x.derive("Softplus").derive("Tanh"),  # TensorRT 8 has no Mish
}

# Ops whose `evaluate` is known to record well. A subclass may compute anything, and so is not known.
_EVALUATED = (
    ops.Activate,
    ops.Add,
    ops.Attend,
    ops.Call,
    ops.Concatenate,
    ops.MaxPool,
    ops.Multiply,
    ops.Slice,
)


class _NumPy(ModuleType):
    """NumPy, except that `asarray` lets a symbol through."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def asarray(values: Any, dtype: Any = None) -> Array:
        return values if isinstance(values, Symbol) else np.asarray(values, dtype)


class RecordingBackend(Backend):
    """A backend whose tensors are symbols. Weights are NumPy's arrays."""

    name = "onnx"

    def __init__(self) -> None:
        super().__init__(_NumPy("numpy"))

    def record(self, op: Op, *inputs: Symbol) -> Symbol:
        if type(op) is ops.Convolve:
            return self._fused_convolution(op, *inputs)
        if type(op) is ops.XnorConvolve:
            signs = op.signs(self, inputs[0])
            return self._fused_convolution(replace(op, window=op.window.unpadded()), signs, *inputs[1:])
        if type(op) is ops.Repeat:
            return _resized(inputs[0], op.factor)
        if type(op) not in _EVALUATED:
            raise InexpressibleError(f"the op {type(op).__name__}")
        if not isinstance(output := op.evaluate(self, *inputs), Symbol):
            raise InexpressibleError("a tensor that does not depend on the input")
        return output

    def zeros(self, *shape: int) -> Array:
        if len(shape) == 4 and shape[0] == ROWS:
            return tensor("Zeros", Shape(*shape[1:]))
        return super().zeros(*shape)

    def activate(self, activation: str, x: Array) -> Array:
        if isinstance(x, Symbol) and activation in _ACTIVATIONS:
            return _ACTIVATIONS[activation](x)
        return super().activate(activation, x)

    def convolve(self, x: Array, weights: Array, window: Window, bias: Array = None) -> Array:
        groups, dilations = x.shape[-1] // weights.shape[1], [axis.dilation for axis in window]
        return _slide("Conv", x, window, len(weights), weights, bias, group=groups, dilations=dilations)

    def convolve_input_gradient(self, dy: Array, weights: Array, window: Window, shape: Shape) -> Array:
        sides = (ROWS, *shape.sides, shape.channels)
        return _planar(dy).derive("ConvTranspose", weights, shape=sides, **_geometry(window))

    def max_pool(self, x: Array, window: Window) -> Array:
        return _slide("MaxPool", x, window, x.shape[-1])

    def _fused_convolution(self, op: ops.Convolve, x: Symbol, *residual: Symbol) -> Symbol:
        weights = op.filters.weights * op.filters.scale[:, None, None, None]
        y = self.activate(op.activation, self.convolve(x, weights, op.window, op.filters.bias))
        return op.finish(self, y, *residual)


def tensor(kind: str, shape: Shape) -> Symbol:
    """A channels-last symbol for an NCHW expression that has no operands."""
    return Symbol(Expression(kind, (), (ROWS, shape.channels, *shape.sides)), NCHW)


def _planar(x: Symbol) -> Symbol:
    return Symbol(x.arranged(NCHW), NCHW)


def _slide(
    kind: str, x: Symbol, window: Window, channels: int, *others: Operand, **attributes: Any
) -> Symbol:
    """ONNX has no negative padding, so what it would have left out is cut off afterwards."""
    padded = Window(*(axis._replace(after=max(axis.after, 0)) for axis in window))
    shape = (ROWS, *padded.output(Shape.of(x)).sides, channels)
    y = _planar(x).derive(kind, *others, shape=shape, **_geometry(padded), **attributes)
    height, width = window.output(Shape.of(x)).sides
    return y[:, :height, :width]


def _geometry(window: Window) -> dict[str, Any]:
    return {
        "kernel_shape": [axis.size for axis in window],
        "strides": [axis.stride for axis in window],
        "pads": [window.y.before, window.x.before, window.y.after, window.x.after],
    }


def _resized(x: Symbol, factor: int) -> Symbol:
    rows, height, width, channels = x.shape
    shape = (rows, height * factor, width * factor, channels)
    scales = np.array([1, 1, factor, factor], np.float32)
    nearest = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    no_region = np.empty(0, np.float32)
    return _planar(x).derive("Resize", no_region, scales, shape=shape, **nearest)
