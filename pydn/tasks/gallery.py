"""The page of a data set's labels: on their images, and cut out for each class."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import numpy as np

from pydn.data.dataset import Dataset, Sample
from pydn.data.faults import by_kind
from pydn.data.labels import Labels
from pydn.errors import PydnError
from pydn.reports.pages import Page
from pydn.reports.pictures import Mark, Picture, Shot, take
from pydn.vision.boxes import area
from pydn.vision.drawing import class_colour

Item = TypeVar("Item")

_IMAGES, _IMAGE_SIDE = 18, 700
_CROPS, _CROPS_OF_A_CLASS, _CROP_SIDE = 1000, 20, 104
_KINDS_OF_FAULT, _FAULTS_OF_A_KIND = 20, 5


def write_gallery(page: Page, title: str, dataset: Dataset) -> None:
    """Write the page of a checked set. It shows a bounded sample, and only those images are read."""
    parts = {side: dataset.on(side) for side in dataset.lists}
    distinct = dataset.with_samples({sample.image: sample for sample in dataset.samples}.values())
    shown = [sample for part in parts.values() for sample in _spread(part.samples, _IMAGES // len(parts))]
    faults = {"error": dataset.faults.errors, "notice": dataset.faults.notices}
    page.write(
        "tasks/gallery.html",
        distinct.images,
        title=title,
        found=dataset,
        parts=parts,
        has_boxes=dataset.has_boxes,
        names=dict(enumerate(dataset.names)),
        counts={side: part.counts() for side, part in parts.items()},
        faults={noun: _examples(found) for noun, found in faults.items()},
        pictures=take([_shot(sample, dataset.names) for sample in shown]) if dataset.has_boxes else [],
        crops=_crops([sample.image for sample in distinct.samples for _ in sample.labels], distinct.labels),
    )


def _examples(faults: Sequence[PydnError]) -> list[tuple[list[PydnError], int]]:
    """For each kind of fault, the first few and their number."""
    return [(kind[:_FAULTS_OF_A_KIND], len(kind)) for kind in by_kind(faults)[:_KINDS_OF_FAULT]]


def _shot(sample: Sample, names: Sequence[str]) -> Shot:
    """An image with all of its boxes."""
    marks = [Mark(row[1:], "label", names[int(row[0])], _colour(int(row[0]))) for row in sample.labels]
    noun = "box" if len(marks) == 1 else "boxes"
    return Shot(sample.image, _IMAGE_SIDE, f"{sample.side}, {len(marks)} {noun}", marks)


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
    """Take so many items at even steps, from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(count, len(items)))]


def _colour(class_id: int) -> str:
    return f"#{bytes(class_colour(class_id)).hex()}"
