"""Recognising an activation by its values, whichever operators spell it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pydn.backends.activations import ACTIVATIONS
from pydn.backends.geometry import Array
from pydn.models.importers.onnx.blocks import Block, activated, scaled
from pydn.models.importers.onnx.operators import ELEMENTWISE
from pydn.models.importers.onnx.shapes import unsupported
from pydn.network.export.expressions import Expression

_POSITIVE = np.geomspace(1e-2, 1e4, 200)
_POINTS = np.concatenate([[0, 1], _POSITIVE, -_POSITIVE])
_RELATIVE = 5e-4  # a constant in float16 is no more exact
_ABSOLUTE = 1e-5


class Curve(NamedTuple):
    """A function of each value of one tensor, known at some points."""

    source: Expression
    values: Array
    operators: tuple[str, ...] = ()

    def applied(self, x: Block) -> Block:
        """The block that applies this function to the block of its source."""
        for name, activation in ACTIVATIONS.items():
            if not name.startswith("normalize") and self._is(activation.apply(np, _POINTS)):
                return activated(x, name)
        shift = self.values[0]
        scale = self.values[1] - shift
        if self._is(scale * _POINTS + shift):
            ones = np.ones(x.shape.channels, np.float32)
            return scaled(x, ones * float(scale), ones * float(shift))
        raise unsupported(f"an activation made of {', '.join(self.operators)}")

    def _is(self, values: Array) -> bool:
        return np.allclose(self.values, values, _RELATIVE, _ABSOLUTE)


def curve_of(expression: Expression, known: Mapping[Expression, Curve]) -> Curve | None:
    """The curve of an expression, if it is made of single numbers and of curves of one tensor."""
    constants = [operand for operand in expression.operands if isinstance(operand, np.ndarray)]
    if expression.kind not in ELEMENTWISE or any(constant.size != 1 for constant in constants):
        return None
    curves = {x: known.get(x) or Curve(x, _POINTS) for x in expression.inputs}
    if len({curve.source for curve in curves.values()}) > 1:
        return None
    source = curves[expression.inputs[0]].source
    if source.shape != expression.shape:
        return None
    operands = [curves[x].values if isinstance(x, Expression) else x for x in expression.operands]
    values = ELEMENTWISE[expression.kind](*operands, **expression.attributes).ravel()
    earlier = [operator for curve in curves.values() for operator in curve.operators]
    return Curve(source, values, tuple(dict.fromkeys([*earlier, expression.kind])))
