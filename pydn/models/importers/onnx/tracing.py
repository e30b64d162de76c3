"""From a file's nodes to expressions of the image.

The input is given one shape, so every tensor has one. All that is computed from shapes and weights is then
folded away, and a file gives the same expressions whether or not it is simplified, dynamic or in float16.

A trace ends where a model starts to choose among its boxes, by NMS or by their scores. pydn does that itself.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pydn.backends.geometry import Array
from pydn.errors import PydnError
from pydn.models.importers.onnx.file import Node, OnnxFile
from pydn.models.importers.onnx.formulas import recognised
from pydn.models.importers.onnx.operators import ELEMENTWISE, OPERATORS, whole_numbers
from pydn.models.importers.onnx.shapes import Allowance, result_shape, unknown_operator, unsupported
from pydn.network.export.expressions import Dimensions, Expression, integers

FAULTS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
"""What NumPy and Python raise at operands and attributes that make no sense."""

_MOST_VALUES = 2**27  # of one evaluation
_FOLDED_VALUES = 2**25  # beyond a few copies of the weights
_CHOOSING = ("ArgMax", "Compress", "NonMaxSuppression", "NonZero", "ReduceMax", "TopK")
_AFTER_CHOOSING = (*OPERATORS, *_CHOOSING, "And", "GatherElements", "GatherND", "Pad", "Shape", "Split")
_UNCHANGING = ("Dropout", "Identity")
# For each operator that takes the image's values in other places than the first, those places.
_DATA_PLACES = {"MatMul": (0, 1), "ScatterND": (0, 2)}

_Chosen = frozenset[str]
"""Stands for a tensor that comes after the choosing has begun. It holds the operators that chose."""


@dataclass
class Trace:
    """A model as far as pydn runs it, and what it does from there on."""

    image: Expression
    allowance: Allowance  # for further copies of its weights
    results: list[Expression] = field(default_factory=list)  # the outputs, and all that is chosen from
    choosing: set[str] = field(default_factory=set)  # the operators that choose
    nms: float | None = None  # the threshold of its own NMS
    nms_sees_classes: bool = True


def trace(file: OnnxFile, input_shape: Dimensions) -> Trace:
    """Follow an image of this shape through a model."""
    stored = [*file.constants.values(), *(node.attributes.get("value") for node in file.nodes)]
    weights = sum(array.size for array in stored if isinstance(array, np.ndarray))
    allowance = Allowance(_FOLDED_VALUES + 8 * weights, "this model's constants")
    traced = Trace(_expression("Input", [], input_shape, {}), allowance)
    values: dict[str, Any] = {**file.constants, file.input: traced.image, "": None}
    for node in file.nodes:
        try:
            operands = [values[name] for name in node.inputs]
            values.update(
                zip(filter(None, node.outputs), _outputs(node, operands, traced, file.opset), strict=False)
            )
        except FAULTS as error:
            raise PydnError(
                f"this model is damaged: one of its {node.operator[:40]} nodes makes no sense"
            ) from error
    _add_results(traced, [values[name] for name in file.outputs])
    return traced


def evaluate(targets: Sequence[Expression], given: Mapping[Expression, Array]) -> list[Array]:
    """Compute some expressions with NumPy, from the values of others."""
    steps = between(targets, given.__contains__)
    allowance = Allowance(_MOST_VALUES, "converting this model")
    for step in steps:
        allowance.spend(step.shape)
    values = dict(given)
    for step in steps:
        operands = [values[x] if isinstance(x, Expression) else x for x in step.operands]
        values[step] = OPERATORS[step.kind](*operands, **step.attributes)
    return [values[target] for target in targets]


def between(targets: Sequence[Expression], is_start: Callable[[Expression], bool]) -> list[Expression]:
    """The expressions that lead from the nearest starts to the targets, in order and without the starts."""
    found: dict[Expression, list[Expression]] = {}
    pending = list(targets)
    while pending:
        expression = pending.pop()
        if expression not in found and not is_start(expression):
            found[expression] = expression.inputs
            pending += expression.inputs
    return [expression for expression in TopologicalSorter(found).static_order() if expression in found]


def sources(targets: Sequence[Expression], through: Collection[str]) -> list[Expression]:
    """The expressions that the targets are made from, by nothing but some kinds of operator."""
    steps = between(targets, lambda expression: expression.kind not in through)
    used = [*(source for step in steps for source in step.inputs), *targets]
    found = [expression for expression in dict.fromkeys(used) if expression.kind not in through]
    allowance = Allowance(_MOST_VALUES, "converting this model")
    for source in found:
        allowance.spend(source.shape)
    return found


def _outputs(node: Node, operands: list[Any], traced: Trace, opset: int) -> list[Any]:
    operator, attributes = node.operator, node.attributes
    if operator in _UNCHANGING:
        return operands[:1]
    starts_choosing = operator in _CHOOSING and isinstance(operands[0], Expression)
    if starts_choosing or any(isinstance(operand, frozenset) for operand in operands):
        return [_chosen(operator, operands, traced)] * len(node.outputs)
    if operator == "Constant":
        (value,) = attributes.values()
        value = np.asarray(value)
        return [value.astype(np.float32) if value.dtype.kind == "f" else value]
    if operator == "Shape":
        return [integers(*operands[0].shape[attributes.get("start") : attributes.get("end")])]
    if operator == "Split":
        slices = _split(len(node.outputs), *operands, **attributes)
        return [_result("Slice", [operands[0], *bounds], {}, traced) for bounds in slices]
    if operator == "Softmax":
        attributes = {"axes": _softmax_axes(len(operands[0].shape), opset, **attributes)}
    return [_result(operator, operands, attributes, traced)]


def _result(operator: str, operands: list[Any], attributes: Mapping[str, Any], traced: Trace) -> Any:
    """An expression or, if nothing in it depends on the image, its value."""
    places = [place for place, operand in enumerate(operands) if isinstance(operand, Expression)]
    takes_any = operator in ELEMENTWISE or operator == "Concat"
    if not (takes_any or set(places) <= set(_DATA_PLACES.get(operator, (0,)))):
        raise unsupported(f"a {operator[:40]} whose weights or settings depend on the image")
    shape = result_shape(operator, operands, attributes)
    if operator == "Cast" and places and attributes["to"] is np.float32:
        return operands[0]
    if operator == "Slice" and 0 in shape:  # such as the mask coefficients of a model that has none
        return np.zeros(shape, np.float32)
    if places:
        return recognised(_expression(operator, operands, shape, attributes))
    if operator not in OPERATORS:
        raise unsupported(f"a {operator} of constants")
    traced.allowance.spend(shape)
    return np.asarray(OPERATORS[operator](*operands, **attributes))


def _expression(
    kind: str, operands: list[Any], shape: Dimensions, attributes: Mapping[str, Any]
) -> Expression:
    if not math.prod(shape):
        raise ValueError("a tensor is empty")
    return Expression(kind, tuple(operands), shape, attributes)


def _split(count: int, x: Array, split: Any = None, axis: int = 0, num_outputs: int = 0) -> list[list[Array]]:
    """For each part, the inputs of the Slice that takes it."""
    lengths = [math.ceil(x.shape[axis] / count)] * count if split is None else whole_numbers(split)[:count]
    edges = pairwise([0, *accumulate(lengths)])
    return [[integers(start), integers(end), integers(axis)] for start, end in edges]


def _softmax_axes(rank: int, opset: int, axis: int | None = None) -> tuple[int, ...]:
    """Before opset 13, a softmax ran over its axis and all later ones."""
    if opset >= 13:
        return (range(rank)[-1 if axis is None else axis],)
    return tuple(range(rank)[1 if axis is None else axis :])


def _chosen(operator: str, operands: list[Any], traced: Trace) -> _Chosen:
    earlier = frozenset[str]().union(*(operand for operand in operands if isinstance(operand, frozenset)))
    if operator in ("Conv", "Gemm"):
        raise unsupported(f"the operator {min(earlier)} among its layers")
    if operator not in _AFTER_CHOOSING:
        raise unknown_operator(operator)
    _add_results(traced, operands)
    if operator == "NonMaxSuppression":
        boxes, _, _, threshold, *_ = operands
        traced.nms = float(threshold.item())
        # Where each box has only its best class, the classes are kept apart by shifting the boxes.
        traced.nms_sees_classes = isinstance(boxes, frozenset) and "ArgMax" in boxes
    chosen = earlier | {operator} if operator in _CHOOSING else earlier
    traced.choosing |= chosen
    return chosen


def _add_results(traced: Trace, values: Sequence[Any]) -> None:
    for value in values:
        if isinstance(value, Expression) and value not in traced.results:
            traced.results.append(value)
