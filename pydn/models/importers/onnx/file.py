"""Reading an ONNX file into plain Python. Of the importer, only this module needs the onnx package."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from pydn.errors import PydnError
from pydn.files.reading import exists, reading
from pydn.files.text import excerpt, refuse_web_page

KIND = "an ONNX model"

_MOST_BYTES = 2**31  # protobuf's limit
_MOST_NODES = 20_000
_STANDARD_DOMAINS = ("", "ai.onnx")
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
_INTEGERS = (TensorProto.INT64, TensorProto.INT32, TensorProto.INT8, TensorProto.UINT8)
_QUANTISED = (
    "QuantizeLinear",
    "DequantizeLinear",
    "DynamicQuantize",
    "QLinear",
    "ConvInteger",
    "MatMulInteger",
)


@dataclass(frozen=True)
class Node:
    """One use of an operator. An optional input that is left out has an empty name."""

    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]


@dataclass(frozen=True)
class OnnxFile:
    """What a file holds. All its numbers are float32, int64 or bool."""

    nodes: list[Node]  # those that the outputs depend on, each after its inputs
    constants: dict[str, NDArray[Any]]
    input: str
    input_sides: tuple[int | None, ...]  # None for a dynamic axis
    outputs: list[str]
    opset: int
    metadata: dict[str, str]
    external: list[str]  # the files beside it that hold some of its tensors

    def cut_at(self, tensors: list[str]) -> "OnnxFile | None":
        """The part of the model that gives these tensors, if it has them all."""
        if not set(tensors) <= {name for node in self.nodes for name in node.outputs}:
            return None
        return replace(self, nodes=_needed(self.nodes, tensors), outputs=tensors)


def read_onnx(path: Path) -> OnnxFile:
    """Read a model, with the tensors that it keeps in other files of its folder."""
    model = _parsed(path)
    graph = model.graph
    _refuse_quantised(graph)
    tensors = _Tensors(path.parent)
    constants = {tensor.name: tensors.read(tensor) for tensor in graph.initializer}
    outputs = [output.name for output in graph.output]
    nodes = _needed([_node(node, tensors) for node in graph.node], outputs)

    inputs = [given for given in graph.input if given.name not in constants]
    if len(inputs) != 1:
        raise PydnError(f"this model takes {len(inputs)} inputs, and pydn gives it one image")
    described = inputs[0].type.tensor_type
    if described.elem_type not in _FLOATS:
        raise PydnError("this model's input is not of floats", fix="Export it with a float32 input.")
    sides = tuple(side.dim_value if side.dim_value > 0 else None for side in described.shape.dim)

    opset = max((one.version for one in model.opset_import if one.domain in _STANDARD_DOMAINS), default=1)
    metadata = {_text(entry.key): _text(entry.value) for entry in model.metadata_props}
    external = list(tensors.unread_bytes)
    return OnnxFile(nodes, constants, inputs[0].name, sides, outputs, opset, metadata, external)


def _parsed(path: Path) -> onnx.ModelProto:
    with reading(path, KIND) as file:
        data = file.read(min(path.stat().st_size, _MOST_BYTES))
    refuse_web_page(data[:4096], path, KIND)
    model = onnx.ModelProto()
    try:
        model.ParseFromString(data)
    except DecodeError:
        model.Clear()
    if not model.graph.output:
        raise PydnError(f"this is not {KIND}, or it is cut short", fix="Download or export it again.")
    if len(model.graph.node) > _MOST_NODES:
        raise PydnError(f"this model has more than {_MOST_NODES:,} nodes")
    return model


def _refuse_quantised(graph: onnx.GraphProto) -> None:
    for operator in (_text(node.op_type) for node in graph.node):
        if operator.startswith(_QUANTISED):
            fix = "Export it in float32 or float16. pydn rounds to 8 bits by itself, when it is asked to."
            raise PydnError(f"this model is quantised: it has the operator {operator}", fix=fix)


def _text(value: str | bytes) -> str:
    """Protobuf gives a string that is not UTF-8 as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _node(node: onnx.NodeProto, tensors: "_Tensors") -> Node:
    operator = _text(node.op_type)
    if node.domain not in _STANDARD_DOMAINS:
        operator = f"{_text(node.domain)}.{operator}"
    attributes = {_text(attribute.name): _attribute(attribute, tensors) for attribute in node.attribute}
    if operator == "Cast":
        attributes = {"to": _held_as(attributes["to"])}
    return Node(operator, tuple(node.input), tuple(node.output), attributes)


def _attribute(attribute: AttributeProto, tensors: "_Tensors") -> Any:
    if attribute.type == AttributeProto.TENSOR:
        return tensors.read(attribute.t)
    if attribute.type == AttributeProto.STRING:
        return _text(attribute.s)
    return helper.get_attribute_value(attribute)


def _held_as(element_type: int) -> type[np.generic]:
    """The NumPy type that stands for one of ONNX's."""
    if element_type in _FLOATS:
        return np.float32
    if element_type in _INTEGERS:
        return np.int64
    if element_type == TensorProto.BOOL:
        return np.bool_
    name = TensorProto.DataType.Name(element_type)
    raise PydnError(f"this model has values of the type {name}", fix="Export it in float32 or float16.")


def _needed(nodes: list[Node], outputs: list[str]) -> list[Node]:
    """The nodes that the outputs depend on, each after its inputs. Some converters leave them unsorted."""
    makers = {name: number for number, node in enumerate(nodes) for name in node.outputs if name}
    before: dict[int, list[int]] = {}
    pending = [makers[name] for name in outputs if name in makers]
    while pending:
        number = pending.pop()
        if number not in before:
            before[number] = [makers[name] for name in nodes[number].inputs if name in makers]
            pending += before[number]
    try:
        return [nodes[number] for number in TopologicalSorter(before).static_order()]
    except CycleError:
        raise PydnError("this model is damaged: its nodes depend on each other in a circle") from None


class _Tensors:
    """Reads tensors, whose bytes may lie in other files. No more is taken from a file than it holds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unread_bytes: dict[str, int] = {}  # of each such file, by its plain path from the folder

    def read(self, tensor: TensorProto) -> NDArray[Any]:
        dtype = _held_as(tensor.data_type)
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor = self._with_bytes(tensor)
        return numpy_helper.to_array(tensor).astype(dtype, copy=False)

    def _with_bytes(self, tensor: TensorProto) -> TensorProto:
        entries = {entry.key: _text(entry.value) for entry in tensor.external_data}
        name = self._checked_name(entries["location"])
        path = self.folder / name
        size = math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        unread = self.unread_bytes.get(name, path.stat().st_size)
        data = b""
        if 0 <= size <= unread:
            with reading(path, "a model's tensors") as file:
                file.seek(int(entries.get("offset", 0)))
                data = file.read(size)
        if len(data) != size:
            cause = f"{excerpt(name)} is too short for the tensors that this model keeps in it"
            raise PydnError(cause, fix="Download or export both again.")
        self.unread_bytes[name] = unread - size
        return TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data)

    def _checked_name(self, location: str) -> str:
        """The path from the folder to a plain file inside it. Links are followed before that is judged."""
        folder = self.folder.resolve()
        # An absolute path is not even resolved, since on Windows that could call on another machine.
        path = None if Path(location).anchor else Path(os.path.realpath(folder / location))
        if path is None or not path.is_relative_to(folder):
            cause = f"this model asks for tensors from {excerpt(location)}, which is outside its folder"
            raise PydnError(cause, fix="Copy that file beside it, or export it as one file.")
        if not (exists(path) and path.is_file()):
            cause = f"this model keeps its tensors in {excerpt(location)}, which is not beside it"
            raise PydnError(cause, fix="Copy that file too.")
        return path.relative_to(folder).as_posix()
