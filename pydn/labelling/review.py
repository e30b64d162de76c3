"""The labels to check, as the report finds them: where a sure box has no label, or one of another class."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from pydn.data.dataset import Sample
from pydn.data.labels import NO_LABELS
from pydn.labelling.photos import Box, Photo
from pydn.tasks.detector.mistakes import review_image
from pydn.tasks.detector.results import Judged
from pydn.vision.boxes import Ranked, iou
from pydn.vision.metrics import judge

_SAME_PLACE = 0.5  # the IoU at which a score counts a box as found


class Doubt(msgspec.Struct, frozen=True):
    """A box of the model's that contradicts the labels."""

    image: int
    box: Box
    score: float
    label: Box | None  # the label of another class that it is on


def doubts_about(
    photo: Photo, sure: Sequence[tuple[Box, float]], dismissed: Sequence[Box]
) -> Iterator[Doubt]:
    """Yield an image's doubts. One that was dismissed stays so, though a later model moves its box."""
    if not sure:
        return
    boxes = photo.stored.boxes
    names = sorted({box.name for box in boxes} | {box.name for box, _ in sure})
    labels = np.array([[names.index(box.name), *box.place] for box in boxes]).reshape(-1, 5)
    found = Ranked(
        np.array([names.index(box.name) for box, _ in sure]),
        np.array([score for _, score in sure]),
        np.array([box.place for box, _ in sure]),
    )
    judged = Judged(Sample(photo.path, labels), (1, 1), found, judge(found, labels, NO_LABELS, _SAME_PLACE))
    for case in review_image(judged, 0, _SAME_PLACE).doubts:
        box = Box.of(names[case.guess], np.asarray(case.box).tolist())
        label = None if case.label is None else Box.of(names[case.truth], case.label.tolist())
        if not any(_is_alike(box, other) for other in dismissed):
            yield Doubt(photo.number, box, case.score, label)


def _is_alike(one: Box, other: Box) -> bool:
    return one.name == other.name and bool(iou(np.array(one.place), np.array(other.place)) > _SAME_PLACE)
