"""ONNX nodes as a graph of expressions, simplified as they are made."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROWS = 7
"""Stands for the batch in shapes. It comes first, or is a factor of the first side."""

Dimensions = tuple[int, ...]


class InexpressibleError(Exception):
    """Array code did something that has no ONNX form here."""


@dataclass(frozen=True, eq=False)
class Expression:
    """A node and its operands. `kind` is an ONNX operator, "Input", or "Zeros", which must simplify away."""

    kind: str
    operands: tuple["Operand", ...]
    shape: Dimensions
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> list["Expression"]:
        return [operand for operand in self.operands if isinstance(operand, Expression)]


Operand = Expression | NDArray[Any] | float | None
"""None leaves out an optional input."""


def express(kind: str, operands: Sequence[Operand], shape: Sequence[int], **attributes: Any) -> Expression:
    return _simplified(Expression(kind, tuple(operands), tuple(shape), attributes))


def integers(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def reshaped(x: Expression, shape: Sequence[int]) -> Expression:
    if x.kind == "Reshape":
        (x,) = x.inputs
    if x.shape == tuple(shape):
        return x
    if shape[0] % ROWS:
        raise InexpressibleError("a reshape that mixes the batch with other sides")
    return express("Reshape", [x, integers(-1, *shape[1:])], shape)


def transposed(x: Expression, axes: Sequence[int]) -> Expression:
    """Moving sides of length 1 moves no values, and so needs no Transpose."""
    shape, long = [x.shape[axis] for axis in axes], [axis for axis in axes if x.shape[axis] > 1]
    if axes[0] == 0 and long == sorted(long):
        return reshaped(x, shape)
    return express("Transpose", [x], shape, perm=list(axes))


def _simplified(node: Expression) -> Expression:
    """Drop what does nothing, and recognise the formulas that runtimes have kernels for."""
    match node:
        case Expression("Slice", (Expression("Zeros"), *_), shape):
            return Expression("Zeros", (), shape)
        case (
            Expression("Add", (Expression("Zeros") | float(0), Expression() as x))
            | Expression("Add" | "Sub", (Expression() as x, float(0)))
            | Expression("Mul", (float(1), Expression() as x))
            | Expression("Mul" | "Div", (Expression() as x, float(1)))
        ) if x.shape == node.shape:
            return x
        case Expression("Div", (float(1), Expression("Add", (float(1), Expression("Exp", (power,)))))):
            match power:
                case Expression("Min", (Expression("Neg", (logit,)), float(80))):
                    return Expression("Sigmoid", (logit,), node.shape)
        case Expression("Div", (Expression("Exp", (power,)) as e, Expression("ReduceSum") as total)):
            match power, np.flatnonzero(np.not_equal(total.shape, e.shape)).tolist():
                case Expression("Sub", (Expression() as logits, Expression("ReduceMax") as peak)), [axis] if (
                    total.operands[0] is e and peak.shape == total.shape
                ):
                    return _softmax(logits, axis)
    return node


def _softmax(logits: Expression, axis: int) -> Expression:
    """Before opset 13, a softmax runs over its axis and all later ones, so that axis must be the last."""
    order = list(range(len(logits.shape)))
    if math.prod(logits.shape[axis + 1 :]) == 1:
        return Expression("Softmax", (logits,), logits.shape, {"axis": axis})
    order[axis], order[-1] = order[-1], order[axis]
    return transposed(_softmax(transposed(logits, order), len(order) - 1), order)
