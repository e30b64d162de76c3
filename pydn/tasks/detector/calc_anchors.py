"""`detector calc_anchors`: anchors for a data set, as lines for a cfg."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset
from pydn.data.faults import Faults
from pydn.errors import PydnError, argument
from pydn.files.writing import Guard, replacing
from pydn.layers.heads.anchored import Anchored
from pydn.layers.heads.region import Region
from pydn.layers.heads.yolo import Yolo
from pydn.network.graph import Graph, Size
from pydn.tasks.detector.anchors import fit_anchors, mean_iou, sort_into_masks
from pydn.tasks.detector.dataset import no_boxes, read_list
from pydn.vision.boxes import Floats

ANCHORS = Path("anchors.txt")
COUNTERS = Path("counters_per_class.txt")

_DEFAULT_COUNT = 5
_WIDEST_GRID = 32  # a width up to this is in cells, as [region] counts, and so needs decimals


class HeadMask(NamedTuple):
    """Which anchors a head should take."""

    line: int | None  # of its section in the cfg
    stride: float
    mask: Sequence[int]
    filters: int  # that the layer before it then needs


class FittedAnchors(NamedTuple):
    """Anchors for a data set, with what darknet says of them."""

    num: int
    anchors: str  # the value of the cfg's key
    counters: str  # the cfg's line with the number of boxes of each class
    mean_iou: float
    masks: list[HeadMask]  # if there is a network with [yolo] heads

    def write(self, guard: Guard) -> list[Path]:
        """Write darknet's two files in the working directory, and return them."""
        texts = {guard.check(ANCHORS): self.anchors, guard.check(COUNTERS): self.counters}
        for path, text in texts.items():
            with replacing(path) as file:
                file.write(text.encode())
        return list(texts)


def calc_anchors(
    data: DataFile, graph: Graph | None, size: Size | None, count: int | None, seed: int
) -> FittedAnchors:
    """Fit anchors to the training boxes. A graph gives the size and, by default, the count."""
    heads = _anchored_heads(graph) if graph else []
    if graph:
        # [yolo] measures its anchors in the input's pixels, and [region] in its own cells.
        shape = graph.input_shape if isinstance(heads[0], Yolo) else graph.inputs_of(heads[0])[0]
        size = shape.width, shape.height
    if size is None:
        fix = f"Add {argument('width', None)} and {argument('height', None)}, or name the cfg."
        raise PydnError("the network's size is not known", fix=fix)
    count = count or (heads[0].num if heads else _DEFAULT_COUNT)
    if count < len(heads):
        raise PydnError(f"this network has {len(heads)} heads, so it needs at least as many anchors")

    faults = Faults()
    boxes = Dataset([], read_list(data, "train", data.classes, faults)).labels
    faults.settle()
    if not len(boxes):
        raise no_boxes(data.file("train"))
    sizes = boxes[:, 3:] * size
    anchors = fit_anchors(sizes, count, seed)

    counts = np.bincount(boxes[:, 0].astype(int), minlength=data.classes or 0)
    counters = f"counters_per_class = {', '.join(map(str, counts))}"
    masks = _masks(graph, heads, count) if graph and isinstance(heads[0], Yolo) else []
    return FittedAnchors(count, _listed(anchors, size[0]), counters, mean_iou(sizes, anchors), masks)


def _anchored_heads(graph: Graph) -> list[Anchored]:
    heads: list[Anchored] = [head for head in graph.detectors if isinstance(head, Yolo | Region)]
    if heads:
        return heads
    raise PydnError("this network has no head that uses anchors", path=graph.path)


def _listed(anchors: Floats, width: int) -> str:
    if width <= _WIDEST_GRID:
        return ", ".join(f"{w:.4f},{h:.4f}" for w, h in anchors)
    return ", ".join(f"{w:3.0f},{h:3.0f}" for w, h in np.maximum(anchors, 1))


def _masks(graph: Graph, heads: Sequence[Anchored], count: int) -> list[HeadMask]:
    strides = [graph.input_shape.width / graph.inputs_of(head)[0].width for head in heads]
    return [
        HeadMask(head.section.line, stride, mask, len(mask) * (head.classes + head.coords + 1))
        for head, stride, mask in zip(heads, strides, sort_into_masks(count, strides), strict=True)
    ]
