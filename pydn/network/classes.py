"""Giving a detector or a classifier other classes, while it keeps what it knows of those that stay."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pydn.errors import PydnError
from pydn.layers.base import INPUT, Layer
from pydn.layers.convolutional import Convolutional
from pydn.layers.heads.box_head import BoxHead
from pydn.layers.heads.gridded import Gridded
from pydn.layers.heads.yolo import Yolo
from pydn.layers.route import Route
from pydn.network.cfg_edits import Edits
from pydn.network.graph import Graph
from pydn.network.storage import Values

Origins = Sequence[int | None]
"""For each class, its number before the change, or None if it is new."""

SILENT = -4.6  # the logit of 1%, which is what a new class scores until it is trained


class ClassLayer(NamedTuple):
    """The convolution that gives a head its classes: `anchors` times, `lead` other values and then those."""

    layer: Convolutional
    anchors: int
    lead: int


def class_layer(graph: Graph, head: BoxHead) -> ClassLayer | None:
    """It is just before the head, or the last that a route joins for it. None if there is no such layer."""
    parts = _parts(graph, head)
    if not (isinstance(head, Gridded) and parts and isinstance(parts[-1], Convolutional)):
        return None
    anchors = graph.inputs_of(head)[0].channels // head.depth
    lead = parts[-1].filters // anchors - head.classes
    is_whole = len(parts) == 1 or (anchors == 1 and lead >= 0)
    return ClassLayer(parts[-1], anchors, lead) if is_whole else None


def predicting_layers(graph: Graph) -> list[Layer]:
    """The layers whose outputs are the predictions."""
    return [part for head in graph.detectors for part in _parts(graph, head)] or [_last_with_weights(graph)]


def _parts(graph: Graph, head: BoxHead) -> list[Layer]:
    """The layer before a head, or the layers that it joins."""
    if head.sources[0] == INPUT:
        return []
    before = graph.layers[head.sources[0]]
    is_join = isinstance(before, Route) and before.groups == 1
    return [graph.layers[source] for source in before.sources] if is_join else [before]


def class_count(graph: Graph) -> int:
    if graph.detectors:
        return max(head.classes for head in graph.detectors)
    return graph.shapes[_last_with_weights(graph).index].channels


def class_edits(graph: Graph, origins: Origins) -> Edits:
    """The keys of a cfg that depend on its classes."""
    if any("tree" in head.section.options or "map" in head.section.options for head in graph.heads):
        raise PydnError("the classes of a network with a tree or a map cannot be changed", path=graph.path)
    edits: Edits = {}
    for layer, outputs in _predictors(graph, origins).items():
        keys = edits[layer.section.line] = {"filters" if "filters" in layer.keys else "output": len(outputs)}
        if isinstance(layer, Convolutional) and layer.biases_:
            keys["biases"] = _listed(_taken(np.array(layer.biases_, np.float32), outputs, SILENT))
    for head in graph.detectors:
        edits[head.section.line] = {"classes": len(origins)}
        if isinstance(head, Yolo) and (counts := head.counters_per_class):
            counted = _taken(np.array(counts, np.float32), origins, max(counts))
            edits[head.section.line]["counters_per_class"] = _listed(counted)
    return edits


def carried_values(old: Graph, new: Graph, origins: Origins) -> Values:
    """For `new`, which is `old` with other classes, from the values that `old` has on the host.

    A new class keeps any values that `new` has for it, and is otherwise silent.
    """
    predictors, values = _predictors(old, origins), Values()
    for before, after in zip(old.layers, new.layers, strict=True):
        for known, parameter in zip(before.parameters, after.parameters, strict=True):
            silent = {"weights": 0, "biases": SILENT}.get(parameter.name, parameter.start.centre)
            fill = silent if parameter.value is None else parameter.value
            outputs = predictors.get(before)
            values[parameter] = _taken(known.value, outputs, fill) if outputs else known.value
    return values


def _predictors(graph: Graph, origins: Origins) -> dict[Layer, Origins]:
    """The layers that have outputs for each class, with the origin of each output."""
    if not graph.detectors:
        return {_last_with_weights(graph): origins}
    found: dict[Layer, Origins] = {}
    for head in graph.detectors:
        predictor = class_layer(graph, head)
        if predictor is None:
            raise head.section.error(f"the classes of {head} cannot change: no convolution gives them")
        layer, _, lead = predictor
        own = [*range(lead), *(None if origin is None else lead + origin for origin in origins)]
        starts = range(0, layer.filters, lead + head.classes)
        found[layer] = [None if row is None else start + row for start in starts for row in own]
    return found


def _last_with_weights(graph: Graph) -> Layer:
    return [layer for layer in graph.layers if layer.parameters][-1]


def _taken(rows: NDArray[np.float32], origins: Origins, fill: ArrayLike) -> NDArray[np.float32]:
    taken = np.full((len(origins), *rows.shape[1:]), fill, np.float32)
    kept = {place: origin for place, origin in enumerate(origins) if origin is not None}
    taken[list(kept)] = rows[list(kept.values())]
    return taken


def _listed(values: NDArray[np.float32]) -> str:
    return ",".join(np.format_float_positional(value, trim="-") for value in values)
