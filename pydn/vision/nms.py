"""Non-maximum suppression."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError, did_you_mean
from pydn.vision.boxes import Floats, distance_penalty, iou

NMS_KINDS = ("default", "greedynms", "diounms", "cornersnms")

# Up to this many boxes, comparing all pairs in one go is quicker than finding each box's neighbours.
_FEW_BOXES = 256

_Overlap = Callable[[Floats, Floats], Floats]
# From a box's index to the boxes that overlap it by more than the threshold, as a mask or as indices.
_Rivals = Callable[[int], NDArray[np.bool_] | NDArray[np.intp]]


@np.errstate(all="ignore")
def suppress(
    boxes: Floats, scores: Floats, threshold: float, kind: str = "default", beta: float = 0.6
) -> Floats:
    """A copy of the (K, classes) `scores`, with 0 wherever a better box of the class overlaps too much.

    `boxes` is (K, 4): centre, width and height. Of equal scores the earlier wins. For class-blind
    suppression, pass the objectness as the only column.
    """
    if not threshold >= 0:
        raise PydnError(f"the NMS threshold must be 0 or more, not {threshold}")
    find_rivals = _among_all if len(boxes) <= _FEW_BOXES else _among_neighbours
    rivals = find_rivals(boxes, _overlap(kind, beta), threshold)
    kept = np.zeros_like(scores)
    for class_id in np.flatnonzero(scores.any(axis=0)):
        score = scores[:, class_id]
        standing = score > 0
        candidates = standing.nonzero()[0]
        for box in candidates[(-score[candidates]).argsort(kind="stable")].tolist():
            if standing[box]:
                kept[box, class_id] = score[box]
                standing[rivals(box)] = False
    return kept


def _overlap(kind: str, beta: float) -> _Overlap:
    if kind not in NMS_KINDS:
        raise PydnError(f"unknown nms_kind {kind}", fix=did_you_mean(kind, NMS_KINDS))
    if kind in ("default", "cornersnms"):
        return iou
    # Despite its name, darknet's greedynms is DIoU-NMS with a fixed exponent.
    exponent = 0.6 if kind == "greedynms" else beta
    return lambda a, b: iou(a, b) - distance_penalty(a, b) ** exponent


def _among_all(boxes: Floats, overlap: _Overlap, threshold: float) -> _Rivals:
    too_close = overlap(boxes[:, None], boxes) > threshold
    return lambda box: too_close[box]


def _among_neighbours(boxes: Floats, overlap: _Overlap, threshold: float) -> _Rivals:
    """Compare a box only once it is kept, once for all classes, and only with boxes within its reach.

    No kind of overlap exceeds IoU, and IoU > t puts two centres less than size/2t apart on each axis,
    whichever box's size is taken.
    """
    by_x = boxes[:, 0].argsort()
    xs, ys, _, heights = np.ascontiguousarray(boxes[by_x].T)

    @cache
    def rivals(box: int) -> NDArray[np.intp]:
        x, y, width, height = boxes[box]
        reach = width / (2 * threshold)
        strip = slice(*xs.searchsorted([x - reach, x + reach]))
        near = by_x[strip][abs(ys[strip] - y) < np.minimum(heights[strip], height) / (2 * threshold)]
        return near[overlap(boxes[box], boxes.take(near, axis=0)) > threshold]

    return rivals
