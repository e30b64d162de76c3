"""Non-maximum suppression inside an exported graph.

ONNX's operator lists the survivors of a whole batch, however many they are. So their scores are put back
into an array of zeros, of which each image then takes the same number of best ones.
"""

import numpy as np

from pydn.network.export.expressions import Expression, express, integers
from pydn.network.export.layouts import Decoded, corners
from pydn.network.export.symbols import Symbol, concatenate, pad
from pydn.network.settings import Seeing

DETECTIONS = 300  # of each image, as in Ultralytics' files

_CENTRED = 1  # the operator's code for boxes that are a centre and a size


def suppressed(decoded: Decoded, thresh: float, seeing: Seeing) -> list[Expression]:
    """(batch, 300, 6): corners in pixels, a score and a class. The best come first, and zeros fill up."""
    boxes = decoded.pixel_boxes
    scores = _surviving_scores(boxes, decoded.scores.transpose(0, 2, 1), thresh, seeing)
    rows, classes, slots = scores.shape
    count = min(DETECTIONS, classes * slots)

    flat = scores.reshape(rows, -1).arranged()
    places = express("TopK", [flat, integers(count)], (rows, count), axis=1)
    best = Symbol(express("GatherElements", [flat, places], places.shape, axis=1))[..., None]
    place_column = Symbol(places)[..., None]
    class_ids = place_column.derive("Div", integers(slots)).as_floats()
    box_places = concatenate([place_column.derive("Mod", integers(slots))] * 4, -1).arranged()
    chosen = express("GatherElements", [corners(boxes).arranged(), box_places], box_places.shape, axis=1)

    detections = concatenate([Symbol(chosen), best, class_ids], -1) * (best > 0).as_floats()
    return [pad(detections, [(0, 0), (0, DETECTIONS - count), (0, 0)]).arranged()]


def _surviving_scores(boxes: Symbol, scores: Symbol, thresh: float, seeing: Seeing) -> Symbol:
    """The (batch, classes, K) `scores`, with 0 for all that are too low or are suppressed."""
    if seeing.nms_classes != "all":
        best = scores.max(1, keepdims=True)
        scores = scores * (scores >= best).as_floats()
    if not seeing.nms:
        return scores * (scores > thresh).as_floats()
    if seeing.nms_classes == "agnostic":
        return scores * (_by_class(boxes, best, thresh, seeing.nms) > 0).as_floats()
    return _by_class(boxes, scores, thresh, seeing.nms)


def _by_class(boxes: Symbol, scores: Symbol, thresh: float, nms: float) -> Symbol:
    """Suppress within each class. How many survive is not known, so their shapes are left empty."""
    given = scores.arranged()
    limits = [integers(DETECTIONS), np.array([nms]), np.array([thresh])]
    survivors = express(
        "NonMaxSuppression", [boxes.arranged(), given, *limits], (), center_point_box=_CENTRED
    )
    kept = express("GatherND", [given, survivors], ())
    zeros = express("Mul", [given, 0.0], given.shape)
    return Symbol(express("ScatterND", [zeros, survivors, kept], given.shape))
