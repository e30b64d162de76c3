"""The page of a data set's labels: on their images, and cut out for each class."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pydn.data.faults import by_kind
from pydn.data.labels import NO_LABELS, Labels
from pydn.reports.pages import Page
from pydn.reports.pictures import Mark, Picture, Shot, take
from pydn.tasks.checks import CheckedSet
from pydn.vision.boxes import area
from pydn.vision.drawing import class_colour

Item = TypeVar("Item")

_IMAGES, _IMAGE_SIDE = 18, 700
_CROPS, _CROPS_OF_A_CLASS, _CROP_SIDE = 1000, 20, 104
_KINDS_OF_FAULT, _FAULTS_OF_A_KIND = 20, 5


def write_gallery(page: Page, title: str, found: CheckedSet[Any], *, has_boxes: bool) -> None:
    """However large the set, the page has a bounded sample of it, and only those images are read."""
    broken = {error.path for error in found.faults.errors}
    lists = {key: [one for one in found.labelled(key) if one[0] not in broken] for key in found.lists}
    images = list(dict(one for own in lists.values() for one in own).items())
    labels = np.concatenate([NO_LABELS, *(boxes for _, boxes in images)])
    names = dict(enumerate(found.names)) or {int(i): f"class {i:g}" for i in np.unique(labels[:, 0])}

    def shot(key: str, image: Path, boxes: Labels) -> Shot:
        marks = [Mark(row[1:], "label", names[int(row[0])], _colour(int(row[0]))) for row in boxes]
        return Shot(image, _IMAGE_SIDE, f"{key}, {len(boxes)} box{'es' * (len(boxes) != 1)}", marks)

    shown = [(key, *one) for key, own in lists.items() for one in _spread(own, _IMAGES // len(lists))]
    page.write(
        "tasks/gallery.html",
        [image for image, _ in images],
        title=title,
        found=found,
        has_boxes=has_boxes,
        names=names,
        counts={key: found.counts(key) for key in lists},
        faults={
            noun: [(kind[:_FAULTS_OF_A_KIND], len(kind)) for kind in by_kind(faults)[:_KINDS_OF_FAULT]]
            for noun, faults in (("error", found.faults.errors), ("notice", found.faults.notices))
        },
        pictures=take([shot(*one) for one in shown]) if has_boxes else [],
        crops=_crops([image for image, boxes in images for _ in boxes], labels),
    )


def _crops(images: Sequence[Path], labels: Labels) -> dict[int, list[Picture]]:
    """Some of each class's boxes, from the smallest to the largest. `images` has each label's."""
    order = np.lexsort((area(labels[:, 1:]), labels[:, 0])).tolist()
    classes = [list(rows) for _, rows in groupby(order, lambda row: labels[row, 0])][:_CROPS]
    rows = [row for own in classes for row in _spread(own, min(_CROPS // len(classes), _CROPS_OF_A_CLASS))]
    crops = take(
        [Shot(images[row], _CROP_SIDE, f"{labels[row, 0]:.0f}", around=labels[row, 1:]) for row in rows]
    )
    return {int(class_id): list(own) for class_id, own in groupby(crops, lambda crop: crop.shot.caption)}


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """So many at even steps, from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(count, len(items)))]


def _colour(class_id: int) -> str:
    return f"#{bytes(class_colour(class_id)).hex()}"
