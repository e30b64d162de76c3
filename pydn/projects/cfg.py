"""Filling in a template cfg for a data set: classes, filters, anchors, input size and schedule.

The recipe is the cfg that says how to train. It is the template itself, unless that is a trained model's.
"""

import math
from collections.abc import Iterable

import numpy as np

from pydn.backends.geometry import Shape
from pydn.data.labels import Labels
from pydn.errors import PydnError
from pydn.formats.cfg import Section
from pydn.layers.convolutional import Convolutional
from pydn.layers.heads.anchored import Anchored
from pydn.layers.heads.box_head import BoxHead
from pydn.layers.heads.softmax import Softmax
from pydn.layers.heads.yolo import Yolo
from pydn.network.cfg_edits import Edits
from pydn.network.graph import Graph, Size
from pydn.network.settings import Settings
from pydn.tasks.checks import check_channels
from pydn.tasks.detector.anchors import fit_anchors, sort_into_masks
from pydn.vision.boxes import Floats

_STEP = 32  # of a detector's input size
_SMALL_BOX = 12  # pixels: the input grows until nine boxes in ten are this large,
_MOST_GROWTH = 1.5  # but its sides by no more than this
# Training on windows costs the same at any size. There, the input grows until small boxes have so many
# pixels, as far as this side, and with the image magnified by no more than this.
_GOALS = ((28, 640, 1), (20, 1024, 2))
_SMALL_SET = 250  # images: a detector's own schedule is for up to this many
_LARGEST_THUMBNAIL = 64
_BATCH = {"batch": 64, "subdivisions": 16}  # for a template that was saved for testing, with batch=1

# What another model takes of pydn's recipe: these keys of a head, and all of [net] but the shape.
_AUGMENTING = ("jitter", "resize", "random")
_ALIGNING = ("aligned_cells", "iou_normalizer", "obj_normalizer", "cls_normalizer")
_SHAPE = ("width", "height", "channels", "min_crop", "max_crop")
_SPELLINGS = {"b1": "B1", "b2": "B2"}  # darknet's


def require_task(graph: Graph, *, is_detector: bool) -> None:
    if is_detector:
        fits = graph.detectors and all(isinstance(head, Anchored) for head in graph.detectors)
        fix = "Images with label files need a detector with [yolo] or [region] heads."
    else:
        fits = not graph.detectors and any(isinstance(head, Softmax) for head in graph.heads)
        fix = "A folder per class needs a classifier that ends in [softmax]."
    if not (fits and graph.input_shape.is_image and graph.parameters):
        raise PydnError("this cfg cannot be the template for these images", path=graph.path, fix=fix)
    check_channels(graph)


def detector_size(graph: Graph, recipe: Settings, image: Floats, labels: Labels) -> Size:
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
    """With each class weighing the same, as it does in the mAP."""
    class_ids, order = labels[:, 0].astype(int), values.argsort()
    shares = (1 / np.bincount(class_ids)[class_ids[order]]).cumsum()
    return float(values[order[shares.searchsorted(percent / 100 * shares[-1])]])


def detector_edits(graph: Graph, recipe: Graph, classes: int, crowd: int, boxes: Floats | None) -> Edits:
    """`graph` is the template at the project's size, and `crowd` the most boxes that one image has.

    The anchors are fitted to `boxes`, if there are any: (K, 2) sizes, in fractions of an image.
    """
    heads = [head for head in graph.detectors if isinstance(head, Anchored)]
    counts = [graph.inputs_of(head)[0].channels // head.depth for head in heads]
    fitted = [({}, count) for count in counts] if boxes is None else _fitted(graph, boxes, sum(counts))
    most = crowd * (
        4 if recipe.settings.mosaic else 2 if recipe.settings.mixup else 1
    )  # images in an example
    can_align = all(type(head) is Yolo and not head.new_coords for head in heads)
    borrowed = () if recipe is graph else _AUGMENTING + _ALIGNING * can_align

    edits: Edits = {}
    for head, (anchors, count) in zip(heads, fitted, strict=True):
        keys = edits[head.section.line] = {"classes": classes, **anchors}
        keys |= {key: _written(recipe.detectors[-1].section, key) for key in borrowed}
        keys |= dict.fromkeys(("counters_per_class", "map", "tree"))
        if most > head.max_:
            keys["max"] = most

        predictor = graph.layers[head.sources[0]]
        if not isinstance(predictor, Convolutional):
            raise head.section.error(f"a template needs a convolution just before {head}")
        biases = list(predictor.biases_ or ())[: head.coords + 2]  # of a box, its objectness and one class
        edits[predictor.section.line] = {
            "filters": count * (head.coords + 1 + classes),
            "biases": _listed((biases + biases[-1:] * (classes - 1)) * count) or None,
        }
    return edits


def _fitted(graph: Graph, boxes: Floats, count: int) -> list[tuple[dict[str, object], int]]:
    """For each head, its keys for `count` anchors in all, and how many of those are its own."""
    shape, grids = graph.input_shape, [graph.inputs_of(head)[0] for head in graph.detectors]
    anchors = fit_anchors(boxes * (shape.width, shape.height), count)
    masks = sort_into_masks(count, [shape.width / grid.width for grid in grids])

    def keys(head: BoxHead, grid: Shape, mask: list[int]) -> dict[str, object]:
        if isinstance(head, Yolo):
            return {"mask": _listed(mask), "anchors": _pairs(anchors.round().clip(1)), "num": count}
        cells = anchors[mask] * grid.width / shape.width  # [region] has no mask, and measures in cells
        return {"anchors": _pairs(cells.round(2).clip(0.01)), "num": len(mask)}

    return [(keys(*own), len(own[-1])) for own in zip(graph.detectors, grids, masks, strict=True)]


def detector_iterations(settings: Settings, images: int, classes: int) -> int:
    """A short schedule grows with the square root of the set. A long one is cut to darknet's usual length."""
    grown = (settings.max_batches or math.inf) * math.sqrt(max(images / _SMALL_SET, 1))
    return _hundreds(max(min(grown, max(2000 * classes, 6000)), 10 * _epoch(settings, images)))


def is_photo(image: Floats) -> bool:
    """As opposed to a thumbnail, such as a digit."""
    return bool(image.min() > _LARGEST_THUMBNAIL)


def classifier_size(graph: Graph, image: Floats) -> Size | None:
    """A template for thumbnails grows for larger images, as far as a CPU can still train it in minutes."""
    side = int(min(image.min(), _LARGEST_THUMBNAIL))
    return (side, side) if side > graph.input_shape.width else None


def classifier_edits(graph: Graph, classes: int, image: Floats) -> Edits:
    """`graph` is the template at the project's size. Photos, unlike digits, may be cropped and mirrored."""
    settings, width = graph.settings, graph.input_shape.width
    crops = {"min_crop": settings.min_crop, "max_crop": settings.max_crop}
    keys: dict[str, object] = {key: crop * width // settings.width for key, crop in crops.items() if crop}
    if is_photo(image) and settings.min_crop == settings.max_crop == settings.width:
        keys |= {"max_crop": width * 5 // 4, "flip": 1}
    last = [layer for layer in graph.layers if layer.parameters][-1]
    return {
        settings.section.line: keys,
        last.section.line: {"filters" if "filters" in last.keys else "output": classes},
    }


def classifier_iterations(settings: Settings, images: int) -> int:
    """The template's, but from 4 to 60 epochs, and enough to get past the burn-in."""
    epoch = _epoch(settings, images)
    return _hundreds(max(min(settings.max_batches or math.inf, 60 * epoch), 4 * epoch, 300))


def net_edits(graph: Graph, recipe: Settings, iterations: int) -> dict[str, object]:
    """The template's size, and the recipe's way of training, for this many iterations."""
    borrowed = (
        [] if recipe is graph.settings else [key for key in recipe.section.options if key not in _SHAPE]
    )
    keys = {_SPELLINGS.get(key, key): _written(recipe.section, key) for key in borrowed}
    keys |= {"width": graph.input_shape.width, "height": graph.input_shape.height, "max_batches": iterations}
    keys |= {"burn_in": min(recipe.burn_in, iterations // 4), "sgdr_cycle": None}
    if recipe.policy == "steps":
        keys |= {"steps": _listed([iterations * 8 // 10, iterations * 9 // 10]), "scales": "0.1,0.1"}
    return keys | _BATCH if recipe.rows == 1 else keys


def _written(section: Section, key: str) -> object:
    return section.options[key].value if key in section.options else None


def _epoch(settings: Settings, images: int) -> float:
    return images / (settings.rows if settings.rows > 1 else _BATCH["batch"])


def _hundreds(iterations: float) -> int:
    return math.ceil(iterations / 100) * 100


def _listed(values: Iterable[float]) -> str:
    return ",".join(f"{value:.10g}" for value in values)


def _pairs(anchors: Floats) -> str:
    return ", ".join(map(_listed, anchors))
