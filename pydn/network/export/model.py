"""Expressions as an ONNX file. Only this module needs the onnx package."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pydn.errors import PydnError
from pydn.files.writing import replacing
from pydn.network.export.expressions import Expression, Operand
from pydn.network.plan import in_order
from pydn.version import __version__

OPSET = 18  # the first with Mish

_MAX_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes


def write_model(
    path: Path, name: str, outputs: Mapping[str, Expression], metadata: Mapping[str, str]
) -> None:
    expressions = in_order(list(outputs.values()))
    operands = (operand for expression in expressions for operand in expression.operands)
    if (size := sum(x.nbytes for x in operands if isinstance(x, np.ndarray))) > _MAX_BYTES:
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
    _fill(model.graph, expressions, outputs)
    with replacing(path) as file:
        file.write(model.SerializeToString())


def _fill(
    graph: onnx.GraphProto, expressions: Sequence[Expression], outputs: Mapping[str, Expression]
) -> None:
    names = {expression: name for name, expression in outputs.items()}

    def input_for(operand: Operand, name: str) -> str:
        if operand is None:
            return ""
        if isinstance(operand, Expression):
            return names[operand]
        values = np.asarray(operand)
        values = values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    for expression in expressions:
        if expression.kind == "Input":
            names[expression] = "input"
            graph.input.append(_signature("input", expression))
            continue
        name = names.setdefault(expression, f"{expression.kind}_{len(graph.node)}")
        inputs = [input_for(operand, f"{name}.{i}") for i, operand in enumerate(expression.operands)]
        while not inputs[-1]:
            inputs.pop()
        graph.node.append(helper.make_node(expression.kind, inputs, [name], name, **expression.attributes))

    for name, expression in outputs.items():
        # An output that is also the input, or another output, needs a node of its own.
        if names[expression] != name:
            graph.node.append(helper.make_node("Identity", [names[expression]], [name], name))
        graph.output.append(_signature(name, expression))


def _signature(name: str, expression: Expression) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *expression.shape[1:]])
