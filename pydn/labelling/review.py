"""The labels to check, as the report finds them: where a sure box has no label, or one of another class."""

from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from pydn.data.dataset import Sample
from pydn.data.labels import NO_LABELS
from pydn.labelling.photos import Box
from pydn.tasks.detector.mistakes import review_image
from pydn.tasks.detector.results import Judged
from pydn.vision.boxes import Ranked, iou
from pydn.vision.metrics import judge

_SAME_PLACE = 0.5  # the IoU at which a score counts a box as found
_MOST_CACHED = 100_000  # images: the page asks again and again while the model looks


class Doubt(msgspec.Struct, frozen=True):
    """A box of the model's that contradicts the labels."""

    image: int
    box: Box
    score: float
    label: Box | None  # the label of another class that it is on


@lru_cache(maxsize=_MOST_CACHED)
def doubts_about(
    image: int, boxes: tuple[Box, ...], sure: tuple[tuple[Box, float], ...], dismissed: tuple[Box, ...]
) -> list[Doubt]:
    """The doubts about an image's labels. One that was dismissed stays so, though a later model moves it."""
    if not sure:
        return []
    names = sorted({box.name for box in boxes} | {box.name for box, _ in sure})
    labels = np.array([[names.index(box.name), *box.place] for box in boxes]).reshape(-1, 5)
    found = Ranked(
        np.array([names.index(box.name) for box, _ in sure]),
        np.array([score for _, score in sure]),
        np.array([box.place for box, _ in sure]),
    )
    judged = Judged(Sample(Path(), labels), (1, 1), found, judge(found, labels, NO_LABELS, _SAME_PLACE))
    doubts = []
    for case in review_image(judged, 0, _SAME_PLACE).doubts:
        box = Box.of(names[case.guess], np.asarray(case.box).tolist())
        label = None if case.label is None else Box.of(names[case.truth], case.label.tolist())
        if not any(_is_alike(box, other) for other in dismissed):
            doubts.append(Doubt(image, box, case.score, label))
    return doubts


def _is_alike(one: Box, other: Box) -> bool:
    return one.name == other.name and bool(iou(np.array(one.place), np.array(other.place)) > _SAME_PLACE)
