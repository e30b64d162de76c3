"""What a detector gets wrong. Boxes are matched as for its mAP, so the counts are those that it prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.reports.confusion import BACKGROUND
from pydn.tasks.detector.results import DetectorScore, Judged
from pydn.vision.boxes import Floats, area, intersection, iou
from pydn.vision.metrics import Curve, joined

THRESHOLDS = np.arange(1, 100) / 100
SURE = 0.5  # from this score on, a box that contradicts the labels casts doubt on them
SIZES = {"small": (0, 32), "medium": (32, 96), "large": (96, np.inf)}  # COCO's, as the root of the area

# A false box is about a labelled object if it has this IoU with it, or this share of its area inside it.
_NEAR = 0.2
_INSIDE = 0.8


class Fate(str, Enum):
    """What became of a label, a box, or the two together. All but the last are mistakes."""

    CONFUSED = "confused"  # a box of another class on an object that none has found
    HEDGED = "hedged"  # a box of another class on an object that has a box
    UNLABELLED = "unlabelled"  # a box where there is no label
    MISPLACED = "misplaced"  # a box of the right class that overlaps a missed object too little
    EXTRA = "extra"  # one more box of the right class on an object
    MISSED = "missed"
    FOUND = "found"


class Case(NamedTuple):
    """A label, a box, or a box with the label that it is on."""

    fate: Fate
    truth: int = BACKGROUND  # the label's class
    label: Floats | None = None
    guess: int = BACKGROUND  # the box's class
    box: Floats | None = None
    score: float = 0
    under: int = BACKGROUND  # the class of the label that a hedged box is on


class Reviewed(NamedTuple):
    """An image's cases: each of its labels is in one, and so is each box above the threshold."""

    cases: list[Case]
    doubts: list[Case]  # sure boxes that say a label is missing, or has the wrong class; the surest first


def review_image(judged: Judged, thresh: float, iou_thresh: float) -> Reviewed:
    """Say what became of each label of an image, and of each box that scores above `thresh`."""
    sample, _, (guesses, scores, boxes), verdicts = judged
    truths = sample.labels[:, 0].astype(int)
    labels = sample.labels[:, 1:]
    shown = np.flatnonzero(verdicts.counted & (scores > thresh)).tolist()

    def case(fate: Fate, row: int, label: int | None = None) -> Case:
        alone = Case(fate, guess=int(guesses[row]), box=boxes[row], score=float(scores[row]))
        return alone if label is None else alone._replace(truth=int(truths[label]), label=labels[label])

    hits = {int(verdicts.truths[row]): row for row in shown if verdicts.truths[row] >= 0}
    cases = [case(Fate.FOUND, row, label) for label, row in hits.items()]
    doubts: list[Case] = []
    free = ~np.isin(np.arange(len(labels)), list(hits))
    backing = np.zeros(len(labels))  # of each label, the best score of a box on it so far
    backing[list(hits)] = scores[list(hits.values())]

    # For each false box and each label:
    rows = [row for row in shown if verdicts.truths[row] < 0]
    overlaps = np.nan_to_num(iou(boxes[rows, None], labels))
    same = guesses[rows, None] == truths
    inside = intersection(boxes[rows, None], labels) > _INSIDE * area(boxes[rows, None])
    on = overlaps > iou_thresh
    near = same & ((overlaps > _NEAR) | inside)
    against = overlaps * on * ~(on & same).any(1, keepdims=True)  # on a label, but on none of its class

    for row, is_on, is_near, rivals in zip(rows, on, near, against, strict=True):
        if rivals.any():
            label = int((rivals * (1 + free)).argmax())  # one that has no box yet goes first
            confused = case(Fate.CONFUSED, row, label)
            hedged = case(Fate.HEDGED, row)._replace(under=confused.truth)
            cases.append(confused if free[label] else hedged)
            if backing[label] < SURE:
                doubts.append(confused)
            free[label] = False
            backing[label] = max(backing[label], scores[row])
        elif is_on.any() or is_near.any():
            misses_narrowly = (is_near & free & ~is_on).any()
            cases.append(case(Fate.MISPLACED if misses_narrowly else Fate.EXTRA, row))
        else:
            cases.append(case(Fate.UNLABELLED, row))
            doubts.append(cases[-1])
    cases += [Case(Fate.MISSED, int(truths[label]), labels[label]) for label in np.flatnonzero(free)]
    return Reviewed(cases, [doubt for doubt in doubts if doubt.score >= SURE])


class Sweep(NamedTuple):
    """The scores over all classes, at each of `THRESHOLDS`."""

    precision: Floats  # NaN where no box is left
    recall: Floats
    f1: Floats

    @classmethod
    def of(cls, scored: DetectorScore) -> "Sweep":
        every = joined([one.verdicts for one in scored.judged])

        def above(scores: Floats) -> NDArray[np.intp]:
            return len(scores) - np.sort(scores).searchsorted(THRESHOLDS.astype(scores.dtype), "right")

        boxes = above(every.scores[every.counted])
        hits = above(every.scores[every.truths >= 0])
        truths = max(scored.truths, 1)
        return cls(hits / np.where(boxes, boxes, np.nan), hits / truths, 2 * hits / (boxes + truths))

    @property
    def best(self) -> int | None:
        """The place of the highest F1, or the middle one of several. None if nothing is ever found."""
        places = np.flatnonzero(self.f1 == self.f1.max())
        return int(places[len(places) // 2]) if self.f1.any() else None

    @property
    def best_threshold(self) -> float | None:
        return None if self.best is None else float(THRESHOLDS[self.best])


class Band(NamedTuple):
    """The objects of one range of sizes."""

    name: str
    truths: int
    ap: float  # the mean over the classes that have such objects
    recall: float


def by_size(scored: DetectorScore) -> Iterator[Band]:
    """Score the objects of each range of sizes, in pixels of the network's input.

    As in COCO, a box has the size of the object that it found.
    """
    every = joined([one.verdicts for one in scored.judged])
    classes = np.concatenate([one.sample.labels[:, 0] for one in scored.judged]).astype(int)
    label_sides, box_sides = map(np.concatenate, zip(*map(_sides, scored.judged), strict=True))
    order = np.argsort(-every.scores, kind="stable")
    for name, (low, high) in SIZES.items():
        truths = Counter(classes[(low <= label_sides) & (label_sides < high)].tolist())
        rows = order[(every.counted & (low <= box_sides) & (box_sides < high))[order]]
        hits = every.truths[rows] >= 0
        guesses = every.class_ids[rows]
        curves = [Curve.of(hits[guesses == class_id], count) for class_id, count in truths.items()]
        ap = np.mean([curve.average_precision(scored.points) for curve in curves] or [0])
        found = np.count_nonzero(hits & (every.scores[rows] > scored.thresh))
        yield Band(name, truths.total(), float(ap), found / max(truths.total(), 1))


def _sides(judged: Judged) -> Sequence[Floats]:
    """The sizes of an image's labels, and those that count for its boxes."""
    labels, boxes = (
        np.sqrt(area(some) * np.prod(judged.scale))
        for some in (judged.sample.labels[:, 1:], judged.found.boxes)
    )
    found = judged.verdicts.truths
    boxes[found >= 0] = labels[found[found >= 0]]
    return labels, boxes
