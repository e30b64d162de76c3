"""ONNX's operators in NumPy, for constants, for where values move to, and for a head's arithmetic.

A function takes an operator's inputs by position and its attributes by name. So it does not matter in
which opset an attribute became an input. No function here checks how much it allocates: see shapes.py.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from pydn.backends.activations import logistic
from pydn.backends.geometry import Array

Operator = Callable[..., Array]


def whole_numbers(values: Any) -> tuple[int, ...]:
    """An attribute's list or an input's array, as Python's integers."""
    return tuple(int(value) for value in np.ravel(values))


def reduced_axes(x: Array, axes: Any) -> tuple[int, ...]:
    """The axes that a reduction runs over, counted from the first. By default they are all."""
    every = range(len(x.shape))
    return tuple(every if axes is None else sorted(every[axis] for axis in whole_numbers(axes)))


def _reshape(x: Array, shape: Array, allowzero: int = 0) -> Array:
    sides = whole_numbers(shape)
    return x.reshape([side if side or allowzero else x.shape[axis] for axis, side in enumerate(sides)])


def _slice(x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Array:
    count = np.size(starts)
    axes = range(count) if axes is None else axes
    steps = [1] * count if steps is None else steps
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(*map(whole_numbers, (starts, ends, axes, steps)), strict=True):
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _scatter(x: Array, indices: Array, updates: Array) -> Array:
    y = x.copy()
    y[tuple(np.moveaxis(indices, -1, 0))] = updates
    return y


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def _clip(x: Array, min: Any = None, max: Any = None) -> Array:
    return x.clip(-np.inf if min is None else min, np.inf if max is None else max).astype(x.dtype)


def _selu(x: Array, alpha: float = 1.6732632, gamma: float = 1.050701) -> Array:
    return gamma * np.where(x > 0, x, alpha * np.expm1(x))


def _hard_sigmoid(x: Array, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return (alpha * x + beta).clip(0, 1)


def _softmax(x: Array, axes: tuple[int, ...]) -> Array:
    exponentials = np.exp(x - x.max(axes, keepdims=True))
    return exponentials / exponentials.sum(axes, keepdims=True)


def _reduction(function: Operator) -> Operator:
    def apply(x: Array, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Array:
        return function(x, reduced_axes(x, axes), keepdims=bool(keepdims))

    return apply


def _unary(function: Operator) -> Operator:
    """A second input must be an error, and not become NumPy's `out`."""
    return lambda x: function(x)


def _binary(function: Operator) -> Operator:
    return lambda a, b: function(a, b)


VIEWING: dict[str, Operator] = {
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": lambda x, axes=None: np.squeeze(x, None if axes is None else whole_numbers(axes)),
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, whole_numbers(axes)),
}
"""Those that need no memory of their own."""

MOVING: dict[str, Operator] = {
    **VIEWING,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, whole_numbers(shape))),
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "ScatterND": _scatter,
    "Tile": lambda x, repeats: np.tile(x, whole_numbers(repeats)),
}
"""Those that only move values."""

ELEMENTWISE: dict[str, Operator] = {
    "Abs": _unary(np.abs),
    "Add": _binary(np.add),
    "Cast": lambda x, to: x.astype(to),
    "Ceil": _unary(np.ceil),
    "Clip": _clip,
    "Cos": _unary(np.cos),
    "Div": _divide,
    "Elu": lambda x, alpha=1.0: _selu(x, alpha, 1),
    "Equal": _binary(np.equal),
    "Exp": _unary(np.exp),
    "Floor": _unary(np.floor),
    "Greater": _binary(np.greater),
    "GreaterOrEqual": _binary(np.greater_equal),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: x * _hard_sigmoid(x, 1 / 6),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x > 0, x, alpha * x),
    "Less": _binary(np.less),
    "Max": lambda *operands: reduce(np.maximum, operands),
    "Min": lambda *operands: reduce(np.minimum, operands),
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else a % b,
    "Mul": _binary(np.multiply),
    "Neg": _unary(np.negative),
    "Not": _unary(np.logical_not),
    "Pow": lambda a, b: np.power(a, b).astype(a.dtype),
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: np.maximum(x, 0),
    "Selu": _selu,
    "Sigmoid": lambda x: logistic(np, x),
    "Sin": _unary(np.sin),
    "Softplus": lambda x: np.logaddexp(0, x),
    "Sqrt": _unary(np.sqrt),
    "Sub": _binary(np.subtract),
    "Tanh": _unary(np.tanh),
    "Where": lambda condition, a, b: np.where(condition, a, b),
}

REDUCING: dict[str, Operator] = {
    "ReduceMax": _reduction(np.max),
    "ReduceMean": _reduction(np.mean),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
}

OPERATORS: dict[str, Operator] = {
    **MOVING,
    **ELEMENTWISE,
    **REDUCING,
    "ConstantOfShape": lambda shape, value=0.0: np.full(whole_numbers(shape), np.ravel(value)[0]),
    "MatMul": _binary(np.matmul),
    "Range": lambda start, limit, delta: np.arange(start, limit, delta, dtype=start.dtype),
    "Softmax": _softmax,
}
