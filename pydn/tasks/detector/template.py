"""Filling in a detector's template cfg for a data set: classes, filters, anchors, input size and schedule."""

import math
from pathlib import Path

import numpy as np

from pydn.backends.geometry import Shape
from pydn.data.dataset import Dataset
from pydn.data.labels import Labels
from pydn.layers.heads.anchor_free import AnchorFree
from pydn.layers.heads.assignment import is_aligned
from pydn.layers.heads.box_head import BoxHead
from pydn.layers.heads.gridded import Gridded
from pydn.layers.heads.yolo import Yolo
from pydn.network.cfg_edits import Edits
from pydn.network.classes import SILENT, ClassLayer, class_layer
from pydn.network.graph import Graph, Size
from pydn.network.loading import load_graph
from pydn.network.settings import Settings
from pydn.tasks.detector.anchors import fit_anchors, sort_into_masks
from pydn.tasks.detector.dataset import no_boxes
from pydn.tasks.templates import Filled, as_written, epoch_length, in_hundreds, listed, require_template
from pydn.vision.boxes import Floats

_STEP = 32  # of a detector's input size
_SMALL_BOX = 12  # pixels: the input grows until nine boxes in ten are this large,
_MOST_GROWTH = 1.5  # but its sides by no more than this
# Training on windows costs the same at any size. There, the input grows until small boxes have so many
# pixels, as far as this side, and with the image magnified by no more than this.
_GOALS = ((28, 640, 1), (20, 1024, 2))
_SMALL_SET = 250  # images: a detector's own schedule is for up to this many

# The keys of a head that another model takes from pydn's recipe.
_AUGMENTING = ("jitter", "resize", "random")
_ALIGNING = ("aligned_cells", "iou_normalizer", "obj_normalizer", "cls_normalizer")


def fill_in(template: Path, recipe: Path | None, train: Dataset, image: Floats, size: Size | None) -> Filled:
    """Settle the keys for these training images. `image` is a typical one's width and height."""
    labels = train.labels
    if not len(labels):
        raise no_boxes(train.root)
    graph = load_graph(template, size=size)
    fits = bool(graph.detectors) and all(isinstance(head, Gridded) for head in graph.detectors)
    fix = "Images with label files need a detector with [yolo], [region], [anchor_free] or [yolox] heads."
    require_template(graph, fits=fits, fix=fix)
    borrowed = load_graph(recipe) if recipe else None
    if size is None:
        graph = load_graph(template, size=input_size(graph, (borrowed or graph).settings, image, labels))

    # A trained model's boxes are measured from its own anchors, and task-aligned heads need only rough ones.
    keeps_anchors = borrowed is not None or is_aligned(graph.detectors[-1])
    crowd = max(len(sample.labels) for sample in train.samples)
    edits = _edits(
        graph, borrowed or graph, len(train.names), crowd, None if keeps_anchors else labels[:, 3:]
    )
    settings = (borrowed or graph).settings
    return Filled(graph, settings, edits, _iterations(settings, len(train.samples), len(train.names)))


def input_size(graph: Graph, recipe: Settings, image: Floats, labels: Labels) -> Size:
    """The recipe's area in the proportions of a typical image: more for small boxes, less for small images.

    `image` is a width and a height in pixels. A side below is the square root of an area.
    """
    own, native = math.sqrt(recipe.width * recipe.height), math.sqrt(image.prod())
    sizes = np.sqrt(labels[:, 3:].prod(1))
    if recipe.window:
        small, large = _percentile(sizes, labels, 15), _percentile(labels[:, 3:].max(1), labels, 90)
        wanted = max(min(pixels / small, most, zoom * native) for pixels, most, zoom in _GOALS)
        side = max(min(wanted, recipe.window / large), min(own, native))  # a window must hold a large box
    else:
        side = min(np.clip(_SMALL_BOX / np.percentile(sizes, 10), own, _MOST_GROWTH * own), native)
    coarsest = min(graph.inputs_of(head)[0].width for head in graph.detectors)
    step = max(_STEP, graph.input_shape.width // coarsest)
    width, height = (max(round(side / native * length / step), 2) * step for length in image)
    return width, height


def _percentile(values: Floats, labels: Labels, percent: float) -> float:
    """A percentile of one value for each label, with each class weighing the same, as in the mAP."""
    class_ids, order = labels[:, 0].astype(int), values.argsort()
    shares = (1 / np.bincount(class_ids)[class_ids[order]]).cumsum()
    return float(values[order[shares.searchsorted(percent / 100 * shares[-1])]])


def _edits(graph: Graph, recipe: Graph, classes: int, crowd: int, boxes: Floats | None) -> Edits:
    """`graph` is the template at the project's size, and `crowd` the most boxes that one image has.

    The anchors are fitted to `boxes`, if there are any: (K, 2) sizes, in fractions of an image.
    """
    heads = [head for head in graph.detectors if isinstance(head, Gridded)]
    counts = [graph.inputs_of(head)[0].channels // head.depth for head in heads]
    fitted = [({}, count) for count in counts] if boxes is None else _fitted(graph, boxes, sum(counts))
    images_in_example = 4 if recipe.settings.mosaic else 2 if recipe.settings.mixup else 1
    most = crowd * images_in_example
    can_align = all(type(head) is Yolo for head in heads)
    borrowed = () if recipe is graph else _AUGMENTING + _ALIGNING * can_align

    edits: Edits = {}
    for head, (anchors, count) in zip(heads, fitted, strict=True):
        keys = edits[head.section.line] = {"classes": classes, **anchors}
        keys |= {key: as_written(recipe.detectors[-1].section, key) for key in borrowed}
        keys |= dict.fromkeys(("counters_per_class", "map", "tree"))
        if most > head.max_:
            keys["max"] = most

        predictor = class_layer(graph, head)
        if predictor is None:
            raise head.section.error(f"a template needs a convolution just before {head}")
        biases = _biases(head, predictor)
        edits[predictor.layer.section.line] = {
            "filters": count * (predictor.lead + classes),
            "biases": listed((biases + biases[-1:] * (classes - 1)) * count) or None,
        }
    return edits


def _biases(head: Gridded, predictor: ClassLayer) -> list[float]:
    """The first biases for one prediction, as far as its first class.

    Without an objectness, it is the classes that must start by saying that nearly all is background.
    """
    if predictor.layer.biases_:
        return list(predictor.layer.biases_[: predictor.lead + 1])
    return [0.0] * predictor.lead + [SILENT] if isinstance(head, AnchorFree) else []


def _fitted(graph: Graph, boxes: Floats, count: int) -> list[tuple[dict[str, object], int]]:
    """For each head, its keys for `count` anchors in all, and how many of those are its own."""
    shape, grids = graph.input_shape, [graph.inputs_of(head)[0] for head in graph.detectors]
    anchors = fit_anchors(boxes * (shape.width, shape.height), count)
    masks = sort_into_masks(count, [shape.width / grid.width for grid in grids])

    def keys(head: BoxHead, grid: Shape, mask: list[int]) -> dict[str, object]:
        if isinstance(head, Yolo):
            return {"mask": listed(mask), "anchors": _pairs(anchors.round().clip(1)), "num": count}
        cells = anchors[mask] * grid.width / shape.width  # [region] has no mask, and measures in cells
        return {"anchors": _pairs(cells.round(2).clip(0.01)), "num": len(mask)}

    return [(keys(*own), len(own[-1])) for own in zip(graph.detectors, grids, masks, strict=True)]


def _iterations(settings: Settings, images: int, classes: int) -> int:
    """A short schedule grows with the square root of the set. A long one is cut to darknet's usual length."""
    grown = (settings.max_batches or math.inf) * math.sqrt(max(images / _SMALL_SET, 1))
    return in_hundreds(max(min(grown, max(2000 * classes, 6000)), 10 * epoch_length(settings, images)))


def _pairs(anchors: Floats) -> str:
    return ", ".join(map(listed, anchors))
