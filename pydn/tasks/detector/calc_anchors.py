"""`detector calc_anchors`: anchors for a data set, as lines for a cfg."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset
from pydn.data.faults import Faults
from pydn.errors import PydnError
from pydn.files.writing import Guard, replacing
from pydn.layers.heads.anchored import Anchored
from pydn.layers.heads.yolo import Yolo
from pydn.network.graph import Graph, Size
from pydn.tasks import Say
from pydn.tasks.detector.anchors import fit_anchors, mean_iou, sort_into_masks
from pydn.tasks.detector.dataset import no_boxes, read_list
from pydn.vision.boxes import Floats

log = logging.getLogger(__name__)

ANCHORS, COUNTERS = Path("anchors.txt"), Path("counters_per_class.txt")

_DEFAULT_COUNT = 5
_WIDEST_GRID = 32  # a width up to this is in cells, as [region] counts, and so needs decimals


def calc_anchors(
    data: DataFile,
    graph: Graph | None,
    size: Size | None,
    count: int | None,
    seed: int,
    force: bool,
    say: Say,
) -> None:
    """A graph gives the size and, by default, the count."""
    heads = _anchored_heads(graph) if graph else []
    if graph:
        # [yolo] measures its anchors in the input's pixels, and [region] in its own cells.
        shape = graph.input_shape if isinstance(heads[0], Yolo) else graph.inputs_of(heads[0])[0]
        size = shape.width, shape.height
    if size is None:
        raise PydnError("the network's size is not known", fix="Add -width and -height, or name the cfg.")
    count = count or (heads[0].num if heads else _DEFAULT_COUNT)
    if count < len(heads):
        raise PydnError(f"this network has {len(heads)} heads, so it needs at least as many anchors")

    guard = Guard(data.path, data.file("train"), force=force)
    outputs = [guard.check(path) for path in (ANCHORS, COUNTERS)]
    faults = Faults()
    boxes = Dataset([], read_list(data, "train", data.classes, faults)).labels
    faults.settle()
    if not len(boxes):
        raise no_boxes(data.file("train"))
    sizes = boxes[:, 3:] * size
    anchors = fit_anchors(sizes, count, seed)

    counts = np.bincount(boxes[:, 0].astype(int), minlength=data.classes or 0)
    listed, counters = _listed(anchors, size[0]), f"counters_per_class = {', '.join(map(str, counts))}"
    say(f"{counters}\n\n avg IoU = {100 * mean_iou(sizes, anchors):.2f} % \n\nanchors = {listed}")
    if graph and isinstance(heads[0], Yolo):
        say(_masks(graph, heads, count))
    for path, text in zip(outputs, (listed, counters), strict=True):
        with replacing(path) as file:
            file.write(text.encode())
    log.info("Wrote %s and %s.", *outputs)


def _anchored_heads(graph: Graph) -> list[Anchored]:
    if heads := [head for head in graph.detectors if isinstance(head, Anchored)]:
        return heads
    raise PydnError("this network has no head that uses anchors", path=graph.path)


def _listed(anchors: Floats, width: int) -> str:
    if width <= _WIDEST_GRID:
        return ", ".join(f"{w:.4f},{h:.4f}" for w, h in anchors)
    return ", ".join(f"{w:3.0f},{h:3.0f}" for w, h in np.maximum(anchors, 1))


def _masks(graph: Graph, heads: Sequence[Anchored], count: int) -> str:
    """The lines for the cfg, with the filters that the layer before each head then needs."""
    strides = [graph.input_shape.width / graph.inputs_of(head)[0].width for head in heads]
    lines = [
        f"mask = {','.join(map(str, mask))}  # line {head.section.line}, stride {stride:g}:"
        f" filters={len(mask) * (head.classes + head.coords + 1)} before it"
        for head, stride, mask in zip(heads, strides, sort_into_masks(count, strides), strict=True)
    ]
    return "\n".join([f"num = {count}", *lines])
