"""From a network to the expressions of its outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Node
from pydn.layers.base import Layer
from pydn.layers.context import Lowering, Pass
from pydn.layers.heads.box_head import BoxHead
from pydn.network.export.backend import NCHW, RecordingBackend, tensor
from pydn.network.export.expressions import ROWS, Expression, InexpressibleError
from pydn.network.export.layouts import PYDNS_LAYOUT, Decoded, Layout
from pydn.network.export.symbols import Symbol, concatenate
from pydn.network.network import Network
from pydn.network.plan import in_order, lower


class Recording(NamedTuple):
    """The tensors of a file that have names."""

    input: dict[str, Expression]
    outputs: dict[str, Expression]
    head_inputs: dict[str, Expression]  # where pydn cuts the graph when it reads the file again


def head_input_name(number: int) -> str:
    return f"head_{number}_input"


def record(network: Network, layout: Layout = PYDNS_LAYOUT, *, decode: bool = False) -> Recording:
    """Record what `forward` returns or, with `decode`, a detector's boxes and scores in the `layout`.

    The network's weights must be on the host.
    """
    graph, backend = network.graph, RecordingBackend()
    run = Pass(backend, graph.input_shape)
    source, results = lower(graph, network.results, graph.input_shape, Lowering(run, {}))

    image, pixels = _input(source.shape)
    values: dict[Node, Symbol] = {source: pixels}
    for node in in_order(results):
        if node.op:
            with _blaming(graph.layers[node.origin or 0], run):
                values[node] = backend.record(node.op, *(values[given] for given in node.inputs))

    inputs = {layout.input: image}
    if not graph.detectors:
        return Recording(inputs, {layout.output: _output(values[results[0]])}, {})
    heads = {head: values[result] for head, result in zip(graph.detectors, results, strict=True)}
    head_inputs = {head_input_name(number): x.arranged(NCHW) for number, x in enumerate(heads.values())}
    if not decode:
        return Recording(inputs, _activated(run, heads), head_inputs)
    outputs = layout.arrange(_decoded(run, heads))
    return Recording(inputs, dict(zip(layout.detector_outputs, outputs, strict=True)), head_inputs)


def _activated(run: Pass, heads: dict[BoxHead, Symbol]) -> dict[str, Expression]:
    outputs = {}
    for number, (head, x) in enumerate(heads.items()):
        with _blaming(head, run):
            outputs[f"head_{number}"] = _output(head.forward(run, x)[0])
    return outputs


def _decoded(run: Pass, heads: dict[BoxHead, Symbol]) -> Decoded:
    classes = max(head.classes for head in heads)
    boxes: list[Array] = []
    scores: list[Array] = []
    for head, x in heads.items():
        with _blaming(head, run):
            its_boxes, its_scores = head.decode_all(run, x)
            boxes.append(its_boxes)
            scores.append(np.pad(its_scores, [(0, 0), (0, 0), (0, classes - head.classes)]))
    size = run.input_shape.width, run.input_shape.height
    return Decoded(concatenate(boxes, 1), concatenate(scores, 1), size)


def _input(shape: Shape) -> tuple[Expression, Symbol]:
    """The input as the file takes it, and as the first layer does."""
    if shape.is_image:
        image = tensor("Input", shape)
        return image.expression, image
    values = Expression("Input", (), (ROWS, shape.size))
    return values, Symbol(values)[:, None, None]


def _output(y: Symbol) -> Expression:
    """A map is NCHW, and anything of one pixel is a row of values."""
    return y.reshape(ROWS, -1).arranged() if Shape.of(y).sides == (1, 1) else y.arranged(NCHW)


@contextmanager
def _blaming(layer: Layer, run: Pass) -> Iterator[None]:
    """A layer's array code may ask anything of a symbol, which fails as any object would that lacks it."""
    try:
        yield
    except InexpressibleError as error:
        reason = f"it needs {error}"
    except (AttributeError, TypeError) as error:
        reason = f"its array code cannot be recorded ({error})"
    else:
        if not run.states:
            return
        reason = "it keeps a state from call to call"
    fix = "Recurrent layers and [implicit] only run in pydn itself."
    raise layer.section.error(f"{layer} cannot be exported to ONNX: {reason}", fix=fix)
