"""Recognising formulas that several operators make up, or that hide in one."""

from typing import Any, NamedTuple

import numpy as np

from pydn.network.export.expressions import Expression

_SWAP = [0, 1, 3, 2]  # the last two of four axes
_REORG = [0, 3, 5, 1, 2, 4]


class _Peeled(NamedTuple):
    """A batch of matrices, as a multiple of another or of its transpose."""

    core: Expression
    scale: float = 1.0
    is_swapped: bool = False

    def matrices(self, *, swapped: bool) -> Expression:
        """The matrices without their scale, or their transposes."""
        return self.core if swapped == self.is_swapped else _swapped(self.core)


def recognised(expression: Expression) -> Expression:
    """The expression itself, or one that says plainly what it does."""
    match expression:
        case Expression("Conv", (Expression() as shares, np.ndarray() as kernel)) if _counts_up(kernel):
            if expression.shape[2:] == shares.shape[2:]:
                weighted = Expression("Mul", (shares, kernel), shares.shape)
                return Expression("ReduceSum", (weighted,), expression.shape, {"axes": [1]})
        case Expression("MatMul", (Expression() as left, Expression() as right), (_, _, _, _)):
            if attention := _attention(_peeled(left), _swapped(right), swapped=False):
                return _swapped(attention)
            return _attention(_peeled(right), left, swapped=True) or expression
        case Expression("Reshape", (Expression("Transpose", (Expression("Reshape") as split,)) as moved, _)):
            if moved.attributes.get("perm") == _REORG and _is_reorg(split, expression):
                return Expression("Reorg", (split.inputs[0],), expression.shape, {"stride": split.shape[3]})
    return expression


def _is_reorg(split: Expression, y: Expression) -> bool:
    """Whether a map is cut up and put together as by YOLOv2's [reorg], which scrambles its pixels."""
    batch, groups, height, step, width, _ = split.shape
    channels = groups * step**2
    is_split = split.inputs[0].shape == (batch, channels, height, width) and split.shape[5] == step
    return is_split and y.shape == (batch, channels * step**2, height // step, width // step)


def _counts_up(kernel: Any) -> bool:
    """Whether a convolution is the mean of a distribution: one filter, with the weights 0, 1, 2..."""
    bins = kernel.size
    return bins > 1 and kernel.shape == (1, bins, 1, 1) and np.array_equal(kernel.ravel(), np.arange(bins))


def _attention(shares: _Peeled, values: Expression, *, swapped: bool) -> Expression | None:
    """softmax(scale·q·kᵀ)·v, if that is what `shares` make of the values.

    The result and its three operands are each (batch, heads, channels of a head, pixels).
    """
    softmax = shares.core
    if softmax.kind != "Softmax" or softmax.attributes["axes"] not in ((2,), (3,)):
        return None
    by_column = softmax.attributes["axes"] == (2,)  # the transpose of a softmax of the transpose
    logits = _peeled(softmax.inputs[0])
    if logits.core.kind != "MatMul" or len(logits.core.inputs) != 2:
        return None
    if shares.scale != 1 or (shares.is_swapped != by_column) != swapped or logits.is_swapped != by_column:
        return None
    left, right = map(_peeled, logits.core.inputs)
    queries, keys = left.matrices(swapped=True), right.matrices(swapped=False)
    if queries.shape != keys.shape or (*keys.shape[:2], keys.shape[3]) != (
        *values.shape[:2],
        values.shape[3],
    ):
        return None
    scale = logits.scale * left.scale * right.scale
    return Expression("Attention", (queries, keys, values), values.shape, {"scale": scale})


def _peeled(x: Expression) -> _Peeled:
    scale, is_swapped = 1.0, False
    while True:
        constants = [operand for operand in x.operands if isinstance(operand, np.ndarray)]
        number = float(constants[0].item()) if [constant.size for constant in constants] == [1] else None
        if x.kind == "Transpose" and x.attributes.get("perm") == _SWAP:
            is_swapped = not is_swapped
        elif x.kind == "Mul" and number:
            scale *= number
        elif x.kind == "Div" and number and x.operands[0] is x.inputs[0]:
            scale /= number
        else:
            return _Peeled(x, scale, is_swapped)
        x = x.inputs[0]


def _swapped(x: Expression) -> Expression:
    return Expression("Transpose", (x,), tuple(x.shape[axis] for axis in _SWAP), {"perm": _SWAP})
