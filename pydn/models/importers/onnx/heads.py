"""Telling a detector's heads by their arithmetic.

The maps that change the same rows of the predictions belong to one head. Each head of pydn's that fits their
shapes is run on the same made-up values as the model. It is taken only if it gives the same boxes and scores.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, permutations, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pydn.backends.activations import ACTIVATIONS, logistic
from pydn.backends.geometry import Array, Shape
from pydn.backends.reference import Backend
from pydn.errors import PydnError, argument
from pydn.formats.dialect import ALEXEYAB
from pydn.layers.context import Pass
from pydn.layers.heads.box_head import BoxHead
from pydn.layers.registry import layer_class
from pydn.models.importers.imported import CfgLayer, as_section
from pydn.models.importers.onnx.body import shape_of
from pydn.models.importers.onnx.probing import Probe, Table
from pydn.models.importers.onnx.shapes import other_task, unsupported
from pydn.models.importers.onnx.tracing import Trace, between
from pydn.network.export.expressions import Expression

_MOST_MAPS = 3  # of one head: the boxes, the objectness and the classes
_RELATIVE = 1e-3
_ABSOLUTE = 1e-4  # of a score, or of the image's side


@dataclass(frozen=True)
class FoundHead:
    """A section of the cfg, and the maps whose channels are its input."""

    section: str
    keys: Mapping[str, Any]
    maps: Sequence[Expression]

    @property
    def activation(self) -> str:
        """What its input must have been through."""
        return "logistic" if getattr(self.layer(), "new_coords", False) else "linear"

    def layer(self) -> BoxHead:
        """pydn's layer for it, which has not been built."""
        section = as_section(CfgLayer(self.section, self.keys), Path())
        layer = layer_class(section)(section, ALEXEYAB, 1)
        assert isinstance(layer, BoxHead)
        return layer

    def on(self, probe: Probe) -> tuple[BoxHead, Array]:
        """Its layer, built, and that layer's input for the made-up values."""
        x = np.concatenate([probe.values[one] for one in self.maps]).transpose(1, 2, 0)[None]
        layer = self.layer()
        layer.build([Shape.of(x)], [])
        return layer, ACTIVATIONS[self.activation].apply(np, x)


class _Grid(NamedTuple):
    """The maps of one head, and its rows of the predictions, as (cells, anchors)."""

    maps: list[Expression]
    rows: Array

    def anchor_by_anchor(self) -> "_Grid":
        """The grid, if its rows hold all cells of one anchor and then those of the next, as YOLOv5's do."""
        return self._replace(rows=self.rows.reshape(self.rows.shape[::-1]).T)


class _Reading(NamedTuple):
    """How a model writes its boxes."""

    table: Table
    has_corners: bool  # in place of a centre and a size
    unit: tuple[int, int]  # the image's width and height

    def boxes(self, results: Sequence[Array], rows: Array) -> Array:
        """Centred boxes, in fractions of the image."""
        boxes = self.table.of(results)[rows, :4] / (self.unit * 2)
        if not self.has_corners:
            return boxes
        low, high = boxes[..., :2], boxes[..., 2:]
        return np.concatenate([(low + high) / 2, high - low], -1)


def find_heads(traced: Trace) -> list[FoundHead]:
    """The heads of a detector that gives a table of predictions."""
    probe = Probe(traced)
    run = Pass(Backend(), shape_of(traced.image))
    for table in probe.tables():
        grids = _grids(probe, table)
        orders = ([grid.anchor_by_anchor() for grid in grids], grids) if grids else ()
        units = (run.input_shape.sides[::-1], (1, 1))
        for ordered, unit, has_corners in product(orders, units, (False, True)):
            reading = _Reading(table, has_corners, unit)
            if heads := _all_heads(ordered, reading, probe, run):
                return _with_shared_anchors(heads)
    raise _refusal(probe)


def _grids(probe: Probe, table: Table) -> list[_Grid]:
    """The heads' shares of a table, in its order. There are none unless they make up all of it."""
    by_rows: dict[bytes, _Grid] = {}
    for one in probe.maps:
        rows = np.flatnonzero(table.of(probe.reaches[one]).any(1))
        by_rows.setdefault(rows.tobytes(), _Grid([], rows)).maps.append(one)

    grids = []
    for maps, rows in by_rows.values():
        cells = maps[0].shape[2] * maps[0].shape[3]
        has_one_size = len({one.shape[2:] for one in maps}) == 1
        if not len(rows) or len(rows) % cells or len(maps) > _MOST_MAPS or not has_one_size:
            return []
        grids.append(_Grid(maps, rows.reshape(cells, -1)))
    is_whole = sum(grid.rows.size for grid in grids) == len(table.of(probe.outcome))
    return sorted(grids, key=lambda grid: grid.rows.min()) if is_whole else []


def _all_heads(grids: Sequence[_Grid], reading: _Reading, probe: Probe, run: Pass) -> list[FoundHead]:
    """A head for each grid, or none at all."""
    heads = []
    for grid in grids:
        head = _head_of(grid, reading, probe, run)
        if head is None:
            return []
        heads.append(head)
    return heads


def _head_of(grid: _Grid, reading: _Reading, probe: Probe, run: Pass) -> FoundHead | None:
    rows = grid.rows.ravel()
    predictions = reading.table.of(probe.outcome)[rows]
    boxes = reading.boxes(probe.outcome, rows)
    for scores in (predictions[:, 4:], predictions[:, 4:5] * predictions[:, 5:]):
        for head in _candidates(grid, scores.shape[1], reading, probe, run):
            layer, x = head.on(probe)
            own_boxes, own_scores = layer.decode_all(run, x)
            if _agree(own_boxes[0], boxes) and _agree(own_scores[0], scores):
                return head
            if head.section == "yolox":  # whose exports leave the grid to their caller
                undecoded, _ = layer.forward(run, x)
                if _agree(undecoded.reshape(len(rows), -1), predictions):
                    return head
    return None


def _candidates(grid: _Grid, classes: int, reading: _Reading, probe: Probe, run: Pass) -> Iterator[FoundHead]:
    """The heads that have as many channels as a grid's maps."""
    anchors = grid.rows.shape[1]
    channels = sum(one.shape[1] for one in grid.maps)
    if classes < 1:
        return
    if len(grid.maps) == 1 and channels == anchors * (5 + classes):
        yield from _anchored(grid, classes, reading, probe, run)
    keys = {"classes": classes, "stride": max(round(run.input_shape.width / grid.maps[0].shape[3]), 1)}
    bins, remainder = divmod(channels - classes, 4)
    for maps in permutations(grid.maps) if anchors == 1 else ():
        if channels == 5 + classes:
            yield FoundHead("yolox", keys, maps)
        if bins > 0 and remainder == 0:
            yield FoundHead("anchor_free", {**keys, "bins": bins}, maps)


def _anchored(grid: _Grid, classes: int, reading: _Reading, probe: Probe, run: Pass) -> Iterator[FoundHead]:
    """At 0 a box is as large as its anchor. At 1 its centre has moved by scale_x_y · (σ(1) − ½) cells."""
    at_zero, at_one = (reading.boxes(results, grid.rows[0]) for results in (probe.at_zero, probe.at_one))
    anchors = at_zero[:, 2:] * run.input_shape.sides[::-1]
    moved = (at_one[0, 0] - at_zero[0, 0]) * grid.maps[0].shape[3]
    scale = round(float(moved / (logistic(np, 1.0) - 0.5)), 3)
    if not (((anchors > 0) & (anchors < 1e6)).all() and 0 < scale < 100):
        return
    listed = ", ".join(f"{width:.6g},{height:.6g}" for width, height in anchors)
    keys = {"classes": classes, "num": len(anchors), "anchors": listed}
    keys |= {} if scale == 1 else {"scale_x_y": scale}
    yield FoundHead("yolo", keys, grid.maps)
    yield FoundHead("yolo", {**keys, "new_coords": 1}, grid.maps)


def _with_shared_anchors(heads: Sequence[FoundHead]) -> list[FoundHead]:
    """In darknet each [yolo] lists the anchors of all, and masks its own."""
    anchored = [head.keys for head in heads if head.section == "yolo"]
    anchors = ", ".join(keys["anchors"] for keys in anchored)
    every = {"num": sum(keys["num"] for keys in anchored), "anchors": anchors}
    numbers = map(str, count())
    shared = []
    for head in heads:
        if head.section == "yolo":
            mask = ",".join(islice(numbers, head.keys["num"]))
            head = replace(head, keys={"mask": mask, **head.keys, **every})
        shared.append(head)
    return shared


def _agree(ours: Array, theirs: Array) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, _RELATIVE, _ABSOLUTE)


def _refusal(probe: Probe) -> PydnError:
    """Name the kind of head, as far as its shapes and its operators tell."""
    ranks = {len(result.shape) for result in probe.results}
    operators = {step.kind for step in between(probe.results, probe.maps.__contains__)}
    sizes = [one.shape[2:] for one in probe.maps]
    if ranks == {4}:
        fix = f"Export it with its boxes decoded. pydn's own export does that with {argument('decode')}."
        return PydnError("this model gives maps, and does not say how they become boxes", fix=fix)
    if 4 in ranks:
        return other_task("segment")
    if operators & {"Cos", "Sin"}:
        return other_task("obb")
    if all(sizes.count(size) == _MOST_MAPS for size in sizes) and all(one.shape[1] > 1 for one in probe.maps):
        return other_task("pose")
    return unsupported("a head whose boxes and scores are computed in an unknown way")
