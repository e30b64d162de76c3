"""Average precision, as darknet measures it and as COCO does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.vision.boxes import Floats, Ranked, area, intersection, iou

Flags = NDArray[np.bool_]

COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)  # as pycocotools rounds them: 35/100 is below its 0.35
COCO_DETECTIONS = 100  # of one class in one image


class Verdicts(NamedTuple):
    """Detections, each judged against the truths of its image."""

    class_ids: NDArray[np.intp]
    scores: Floats
    overlaps: Floats  # the IoU with the truth that it found, or 0 for a false positive
    truths: NDArray[np.intp]  # the row of that truth, or -1
    counted: Flags  # False for one that an ignored box excuses
    coco_hits: Flags  # (K, thresholds)
    coco_counted: Flags  # likewise


class Curve(NamedTuple):
    """A precision-recall curve: the recall after each true positive, and the best precision from there on."""

    recall: Floats
    precision: Floats

    @classmethod
    def of(cls, hits: Flags, truths: int) -> "Curve":
        """The curve of detections, best first, of which `hits` marks the true positives."""
        ranks = np.flatnonzero(hits) + 1
        found = np.arange(1.0, len(ranks) + 1)
        precision = found / ranks
        best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
        return cls(found / max(truths, 1), best_from_here)

    def at(self, recalls: Floats) -> Floats:
        """The best precision at each of these recalls or above."""
        return np.append(self.precision, 0)[self.recall.searchsorted(recalls)]

    def average_precision(self, points: int = 0) -> float:
        """The area under the curve, or else its mean height at so many evenly spaced recalls."""
        if points:
            return float(self.at(np.arange(points) / (points - 1)).mean())
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())


@dataclass(frozen=True)
class ClassScore:
    """How well a detector does on one class."""

    name: str
    truths: int
    detections: int
    curve: Curve
    ap: float
    coco_ap: float  # the mean over the IoU thresholds 0.5, 0.55, ..., 0.95
    # Among the detections above the confidence threshold:
    true_positives: int
    false_positives: int
    total_iou: float


def judge(
    found: Ranked, truths: Floats, ignored: Floats, iou_thresh: float, are_crowds: bool = False
) -> Verdicts:
    """Judge an image's detections. `truths` and `ignored` are rows of `class cx cy w h`.

    A detection that finds no truth does not count if an ignored box of its class excuses it. A difficult
    object does that by its IoU, as in darknet. A crowd does it by the share of the detection that lies inside
    it, and pycocotools knows no other kind of ignored box.
    """
    overlaps = _overlaps(found, truths, iou)
    in_crowd = _overlaps(found, ignored, _share_inside).max(1, initial=0)
    excuse = in_crowd if are_crowds else _overlaps(found, ignored, iou).max(1, initial=0)
    matched, rows = _match_as_darknet(overlaps, iou_thresh)
    # In darknet, a second box on an object is false wherever it lies.
    is_claim = rows >= 0 if are_crowds else overlaps.max(1, initial=0) > iou_thresh
    counted = is_claim | (excuse <= iou_thresh)

    coco_hits = _match_as_coco(overlaps)
    coco_counted = coco_hits | (in_crowd[:, None] < COCO_THRESHOLDS)
    coco_counted[_rank_in_class(found.class_ids) >= COCO_DETECTIONS] = False
    return Verdicts(found.class_ids, found.scores, matched, rows, counted, coco_hits, coco_counted)


def joined(images: Sequence[Verdicts]) -> Verdicts:
    """The verdicts of several images as one."""
    return Verdicts(*map(np.concatenate, zip(*images, strict=True)))


def score_classes(
    images: Sequence[Verdicts], names: Sequence[str], truths: Sequence[int], thresh: float, points: int
) -> list[ClassScore]:
    """Score each class, which has so many `truths`. `thresh` bears on the counts only, never on AP."""
    every = joined(images)
    order = np.lexsort((-every.scores, every.class_ids))
    by_class = np.split(order, every.class_ids[order].searchsorted(np.arange(1, len(names))))
    return [
        _score_class(Verdicts._make(column[rows] for column in every), name, count, thresh, points)
        for rows, name, count in zip(by_class, names, truths, strict=True)
    ]


def _score_class(own: Verdicts, name: str, truths: int, thresh: float, points: int) -> ClassScore:
    curve = Curve.of(own.overlaps[own.counted] > 0, truths)
    coco_aps = [
        Curve.of(hits[counted], truths).at(COCO_RECALLS).mean()
        for hits, counted in zip(own.coco_hits.T, own.coco_counted.T, strict=True)
    ]
    confident = own.overlaps[own.counted & (own.scores > thresh)]
    return ClassScore(
        name=name,
        truths=truths,
        detections=int(own.counted.sum()),
        curve=curve,
        ap=curve.average_precision(points),
        coco_ap=float(np.mean(coco_aps)),
        true_positives=int((confident > 0).sum()),
        false_positives=int((confident == 0).sum()),
        total_iou=float(confident.sum()),
    )


def _overlaps(found: Ranked, truths: Floats, measure: Callable[[Floats, Floats], Floats]) -> Floats:
    """A (detections, truths) array with the overlap of each pair of one class, and 0 for the rest."""
    overlaps = np.zeros((len(found.boxes), len(truths)), np.float32)
    rows, columns = np.nonzero(found.class_ids[:, None] == truths[:, 0])
    if len(rows):
        overlaps[rows, columns] = np.fmax(measure(found.boxes[rows], truths[columns, 1:]), 0)
    return overlaps


@np.errstate(all="ignore")
def _share_inside(boxes: Floats, regions: Floats) -> Floats:
    return intersection(boxes, regions) / area(boxes)


def _match_as_darknet(overlaps: Floats, iou_thresh: float) -> tuple[Floats, NDArray[np.intp]]:
    """A detection claims the truth that it overlaps most. If that is taken, it gets no second choice."""
    best = overlaps.max(1, initial=0)
    rows = np.full(len(best), -1, np.intp)
    claimants = np.flatnonzero(best > iou_thresh)
    if len(claimants):
        claimed, first = np.unique(overlaps[claimants].argmax(1), return_index=True)
        rows[claimants[first]] = claimed
    return np.where(rows >= 0, best, 0), rows


def _match_as_coco(overlaps: Floats) -> Flags:
    """At each threshold, a detection takes the truth that it overlaps most among those still free."""
    levels = np.arange(len(COCO_THRESHOLDS))
    hits = np.zeros((len(overlaps), len(levels)), bool)
    free = np.ones((len(levels), overlaps.shape[1]), bool)
    for row in np.flatnonzero(overlaps.max(1, initial=0) >= COCO_THRESHOLDS[0]):
        offers = overlaps[row] * free
        hits[row] = offers.max(1) >= COCO_THRESHOLDS
        free[levels, offers.argmax(1)] &= ~hits[row]
    return hits


def _rank_in_class(class_ids: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each detection, how many of its class come before it."""
    order = class_ids.argsort(kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - class_ids[order].searchsorted(class_ids[order])
    return ranks
