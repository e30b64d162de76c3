"""Expressions as an ONNX file. Only this module needs the onnx package."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from pydn.errors import PydnError
from pydn.files.writing import replacing
from pydn.network.export.expressions import Expression, Operand
from pydn.network.export.recording import Recording
from pydn.network.plan import in_order
from pydn.version import __version__

OPSET = 11  # the first whose Resize says how it rounds, and that has the operators around NMS

_MAX_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes
_WEIGHTED = ("Conv", "ConvTranspose")  # their second operands are nearly all of a file
_LARGEST_HALF = np.finfo(np.float16).max


def write_model(
    path: Path,
    name: str,
    recording: Recording,
    metadata: Mapping[str, str],
    *,
    batch: int | None = None,
    half: bool = False,
) -> None:
    """Write a file for `batch` images, or for any number. With `half`, weights are stored in float16."""
    named = recording.head_inputs | recording.outputs
    expressions = in_order(list(named.values()))
    operands = (operand for expression in expressions for operand in expression.operands)
    size = sum(x.nbytes for x in operands if isinstance(x, np.ndarray)) // (2 if half else 1)
    if size > _MAX_BYTES:
        raise PydnError(f"these weights take {size / 2**30:.1f} GiB, and an ONNX file holds at most 2")

    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(
        helper.make_graph([], name, [], []),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="pydn",
        producer_version=__version__,
    )
    helper.set_model_props(model, dict(metadata))
    _Writer(model.graph, half).fill(expressions, recording.input | named)
    model.graph.input.extend(_signatures(recording.input, batch))
    model.graph.output.extend(_signatures(recording.outputs, batch))
    with replacing(path) as file:
        file.write(model.SerializeToString())


class _Writer:
    """Adds nodes and constants to a graph."""

    def __init__(self, graph: onnx.GraphProto, half: bool) -> None:
        self._graph = graph
        self._half = half
        self._names: dict[Expression, str] = {}

    def fill(self, expressions: Sequence[Expression], named: Mapping[str, Expression]) -> None:
        for name, expression in named.items():
            self._names.setdefault(expression, name)
        for expression in expressions:
            if expression.kind != "Input":
                self._add_expression(expression)
        for name, expression in named.items():
            if self._names[expression] != name:  # a tensor's second name needs a node of its own
                self._graph.node.append(helper.make_node("Identity", [self._names[expression]], [name], name))

    def _add_expression(self, expression: Expression) -> None:
        kind = expression.kind
        name = self._names.setdefault(expression, f"{kind}_{len(self._graph.node)}")
        inputs = [
            self._operand(operand, f"{name}.{place}", is_weights=kind in _WEIGHTED and place == 1)
            for place, operand in enumerate(expression.operands)
        ]
        while not inputs[-1]:
            inputs.pop()
        outputs = [f"{name}.values", name] if kind == "TopK" else [name]  # a TopK stands for its places
        self._graph.node.append(helper.make_node(kind, inputs, outputs, name, **expression.attributes))

    def _operand(self, operand: Operand, name: str, is_weights: bool) -> str:
        """The name of an operand's tensor. A constant is added under `name`."""
        if operand is None:
            return ""
        if isinstance(operand, Expression):
            return self._names[operand]
        values = np.asarray(operand)
        if values.dtype.kind == "f":
            values = values.astype(np.float32, copy=False)
        if self._half and is_weights and np.abs(values).max() <= _LARGEST_HALF:
            self._add_halved(values, name)
        else:
            self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _add_halved(self, values: NDArray[np.float32], name: str) -> None:
        """Runtimes cast a constant once, as they load it. Boxes are still decoded in float32."""
        stored = f"{name}.half"
        self._graph.initializer.append(numpy_helper.from_array(values.astype(np.float16), stored))
        self._graph.node.append(helper.make_node("Cast", [stored], [name], name, to=onnx.TensorProto.FLOAT))


def _signatures(tensors: Mapping[str, Expression], batch: int | None) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [batch or "batch", *tensor.shape[1:]])
        for name, tensor in tensors.items()
    ]
