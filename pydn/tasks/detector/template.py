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
from pydn.tasks.detector import letterboxes
from pydn.tasks.detector.anchors import fit_anchors, sort_into_masks
from pydn.tasks.detector.dataset import no_boxes
from pydn.tasks.detector.sizes import windows_in
from pydn.tasks.templates import (
    Filled,
    ImageSizes,
    as_written,
    epoch_length,
    in_hundreds,
    listed,
    require_template,
)
from pydn.tasks.tuning import allowance
from pydn.vision.boxes import Floats

_STEP = 32  # of a detector's input size
_SMALL_BOX = 12  # pixels: the input grows until nine boxes in ten are this large,
_MOST_GROWTH = 1.5  # but its sides by no more than this
# Training on windows costs the same at any size. There, the input grows until small boxes have so many
# pixels, as far as this side, and with the image magnified by no more than this.
_GOALS = ((28, 640, 1.25), (20, 1024, 2))
_USUAL_VIEWS = 250  # images, or windows on them, for which a detector's own schedule is meant
_LEAST_SHARE = 0.5  # of that schedule, for a smaller set
_LEAST_EPOCHS = 10

# The keys of a head that another model takes from pydn's recipe.
_AUGMENTING = ("jitter", "resize", "random")
_ALIGNING = ("aligned_cells", "iou_normalizer", "obj_normalizer", "cls_normalizer")


def fill_in(
    template: Path, recipe: Path | None, train: Dataset, images: ImageSizes, size: Size | None
) -> Filled:
    """Settle the keys for these training images."""
    labels = train.labels
    if not len(labels):
        raise no_boxes(train.root)
    graph = load_graph(template, size=size)
    fits = bool(graph.detectors) and all(isinstance(head, Gridded) for head in graph.detectors)
    fix = "Images with label files need a detector with [yolo], [region], [anchor_free] or [yolox] heads."
    require_template(graph, fits=fits, fix=fix)
    borrowed = load_graph(recipe) if recipe else None
    settings = (borrowed or graph).settings
    # A model that is lighter than the recipe's own spends what it saves on iterations and on pixels alike.
    length = allowance(graph, borrowed, per_pixel=True) if borrowed else 1
    zoom = math.sqrt(max(length, 1))
    window = _in_steps(graph, settings.window * zoom) if recipe else settings.window
    if size is None:
        scale = _side(settings, window, zoom, images.typical, labels) / math.sqrt(images.typical.prod())
        width, height = scale * (images.roomy if letterboxes(graph) else images.typical)
        graph = load_graph(template, size=(_in_steps(graph, width), _in_steps(graph, height)))

    # A trained model's boxes are measured from its own anchors, and task-aligned heads need only rough ones.
    keeps_anchors = borrowed is not None or is_aligned(graph.detectors[-1])
    crowd = max(len(sample.labels) for sample in train.samples)
    boxes = None if keeps_anchors else labels[:, 3:]
    edits = _edits(graph, borrowed or graph, len(train.names), crowd, boxes)
    if recipe:
        edits[graph.settings.section.line] = {"window": window}
    views = len(train.samples) * windows_in(graph.input_shape, window)
    return Filled(graph, settings, edits, _iterations(settings, length, views, train))


def _side(recipe: Settings, window: int, zoom: float, image: Floats, labels: Labels) -> float:
    """The square root of the input's area: the recipe's, but more for small boxes and less for small images.

    `image` is a width and a height in pixels, and `zoom` multiplies the pixels that small boxes should have.
    """
    own, native = math.sqrt(recipe.width * recipe.height), math.sqrt(image.prod())
    sizes = np.sqrt(labels[:, 3:].prod(1))
    if not window:
        return min(float(np.clip(_SMALL_BOX / np.percentile(sizes, 10), own, _MOST_GROWTH * own)), native)
    small, large = _percentile(sizes, labels, 15), _percentile(labels[:, 3:].max(1), labels, 90)
    wanted = max(min(zoom * pixels / small, most, growth * native) for pixels, most, growth in _GOALS)
    return max(min(wanted, window / large), min(own, native))  # a window must hold a large box


def _in_steps(graph: Graph, side: float) -> int:
    """The nearest side that a network can take, with at least two of its coarsest cells."""
    coarsest = min(graph.inputs_of(head)[0].width for head in graph.detectors)
    step = max(_STEP, graph.input_shape.width // coarsest)
    return max(round(side / step), 2) * step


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


def _iterations(recipe: Settings, length: float, views: float, train: Dataset) -> int:
    """A short schedule follows the square root of the set. A long one is cut to darknet's usual length.

    `length` multiplies the recipe's, and `views` counts the windows that the images hold.
    """
    least = _LEAST_SHARE if recipe.window else 1  # a network that starts from nothing needs it all
    share = max(math.sqrt(views / _USUAL_VIEWS), least)
    usual = max(2000 * len(train.names), 6000)
    iterations = length * min((recipe.max_batches or math.inf) * share, usual)
    return in_hundreds(max(iterations, _LEAST_EPOCHS * epoch_length(recipe, len(train.samples))))


def _pairs(anchors: Floats) -> str:
    return ", ".join(map(listed, anchors))
