"""Non-maximum suppression."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError, misspelling_of
from pydn.vision.boxes import Floats, Indices, distance_penalty, iou

NMS_KINDS = ("default", "greedynms", "diounms", "cornersnms")
DARKNETS_NMS = 0.45

_MOST_PAIRS = 1 << 19  # with more, as in a dense heap of boxes, taking one box at a time is less work
_SLACK = 1e-3  # of a box's size, for the rounding of its overlaps

_Overlap = Callable[[Floats, Floats], Floats]


def best_first(scores: Floats) -> tuple[Indices, Indices]:
    """The rows and classes of the (K, classes) `scores` that are above 0. Of equal ones the earlier leads."""
    places = np.flatnonzero(scores > 0)
    return np.divmod(places[(-scores.take(places)).argsort(kind="stable")], scores.shape[1])


def only_best_class(scores: Floats) -> Floats:
    """The (K, classes) `scores`, with 0 for all but the best class of each box."""
    is_best = np.arange(scores.shape[1]) == scores.argmax(1)[:, None]
    return scores * is_best


@np.errstate(all="ignore")
def suppress(
    boxes: Floats, scores: Floats, threshold: float, kind: str = "default", beta: float = 0.6
) -> tuple[Indices, Indices]:
    """Give the rows and classes of `best_first`, less those that a better box of the class overlaps too much.

    `boxes` is (K, 4): centre, width and height. For class-blind suppression, pass one column of scores.
    """
    if not threshold >= 0:
        raise PydnError(f"the NMS threshold must be 0 or more, not {threshold}")
    overlap = _overlap(kind, beta)
    rows, classes = best_first(scores)
    pairs = _near_pairs(boxes.take(rows, axis=0), classes, threshold)
    if pairs is None:
        stays = _one_by_one(boxes, rows, classes, overlap, threshold)
    else:
        too_close = overlap(*boxes.take(rows[pairs], axis=0)) > threshold
        stays = _in_rounds(len(rows), *pairs.compress(too_close, axis=1))
    return rows[stays], classes[stays]


def _overlap(kind: str, beta: float) -> _Overlap:
    if kind not in NMS_KINDS:
        raise PydnError(f"unknown nms_kind {kind}", fix=misspelling_of(kind, NMS_KINDS))
    if kind in ("default", "cornersnms"):
        return iou
    # Despite its name, darknet's greedynms is DIoU-NMS with a fixed exponent.
    exponent = 0.6 if kind == "greedynms" else beta
    return lambda a, b: iou(a, b) - distance_penalty(a, b) ** exponent


def _near_pairs(boxes: Floats, classes: Indices, threshold: float) -> Indices | None:
    """Find the boxes of one class that may overlap too much, or return None if they are too many.

    The result is (2, pairs), with the earlier box first. No kind of overlap exceeds IoU. For IoU > t, each
    box must start, on each axis, before the other's limit, which is 1 − t of its size past its own start.
    """
    start = np.ascontiguousarray((boxes[:, :2] - boxes[:, 2:] / 2).T, np.float64)
    left, top = start
    left_limit, top_limit = start + (1 - threshold + _SLACK) * boxes[:, 2:].T

    def on_one_line(x: Floats) -> Floats:  # the classes lie apart on it, each in the order of x
        return 4.0 * classes + np.arctan(x)

    places = on_one_line(left)
    order = places.argsort()
    after = np.arange(1, len(order) + 1)  # in that order, where each box's followers start
    stops = places[order].searchsorted(on_one_line(left_limit)[order], "right")
    counts = np.maximum(stops - after, 0)
    total = counts.sum()
    if total > _MOST_PAIRS:
        return None
    first_pairs = counts.cumsum() - counts
    a = order.repeat(counts)
    b = order[np.arange(total) + (after - first_pairs).repeat(counts)]
    near = np.flatnonzero((top[a] < top_limit[b]) & (top[b] < top_limit[a]))
    a, b = a[near], b[near]
    return np.array([np.minimum(a, b), np.maximum(a, b)])


def _in_rounds(count: int, better: Indices, worse: Indices) -> NDArray[np.bool_]:
    """Which boxes stay. In each round, those that no box threatens any more suppress their rivals."""
    stays = np.ones(count, bool)
    while len(better):
        is_safe = np.ones(count, bool)
        is_safe[worse] = False
        stays[worse[is_safe[better]]] = False
        undecided = stays[better] & stays[worse]
        better, worse = better[undecided], worse[undecided]
    return stays


def _one_by_one(
    boxes: Floats, rows: Indices, classes: Indices, overlap: _Overlap, threshold: float
) -> NDArray[np.bool_]:
    """Find which boxes stay. A box is compared only once it is kept, and only with those in reach.

    One comparison serves all classes. IoU > t puts two centres less than size/2t apart on each axis,
    whichever box's size is taken.
    """
    by_x = boxes[:, 0].argsort()
    xs, ys, _, heights = np.ascontiguousarray(boxes[by_x].T)

    @cache
    def rivals(box: int) -> Indices:
        x, y, width, height = boxes[box]
        reach = width / (2 * threshold)
        strip = slice(*xs.searchsorted([x - reach, x + reach]))
        near = by_x[strip][abs(ys[strip] - y) < np.minimum(heights[strip], height) / (2 * threshold)]
        return near[overlap(boxes[box], boxes.take(near, axis=0)) > threshold]

    stays = np.zeros(len(rows), bool)
    for class_id in np.unique(classes):
        standing = np.ones(len(boxes), bool)
        own = np.flatnonzero(classes == class_id)
        for index, box in zip(own.tolist(), rows[own].tolist(), strict=True):
            if standing[box]:
                stays[index] = True
                standing[rivals(box)] = False
    return stays
