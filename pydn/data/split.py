"""Giving each image its side: train, valid or test.

An image keeps the side that it had, and all copies of an image have one side. A new image follows an earlier
one that it was made from, or else goes where its set says, or else is drawn by `hold_out`.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydn.data.dataset import SIDES, Dataset, Sample, Side
from pydn.data.frames import original_name
from pydn.data.holdout import hold_out
from pydn.data.identity import Likeness
from pydn.data.scenes import Scene, scenes

Wish = Side | Literal["any", "apart", "none"]
"""Where a set wants an image: on a side, on any, apart from its training images if it can be, or nowhere."""


class Candidate(NamedTuple):
    """An image to be placed, or an earlier one that others may follow. Its sample has the side it had."""

    sample: Sample
    wish: Wish = "none"
    is_trained: bool = False
    is_present: bool = True


def wishes(dataset: Dataset, *, is_first: bool) -> dict[Side | None, Wish]:
    """What a set wants for its images, by the side that it declares for them.

    One without valid images gives up some of its training images. Images that are in none of its lists when
    it is first read were left out on purpose, while later ones were probably just added.
    """
    declared = dataset.sides
    has_others = is_first and any(sample.side is None for sample in dataset.samples)
    others: Wish = "any"
    if "train" in declared and has_others:
        others = "none" if "valid" in declared else "apart"
    elif "valid" in declared and is_first:
        others = "train"
    train: Wish = "train" if "valid" in declared or others == "apart" else "any"
    return {"train": train, "valid": "valid", "test": "test", None: others}


def split(candidates: Sequence[Candidate], likeness: Likeness, roots: Sequence[Path]) -> list[Side | None]:
    """The side of each image, or None if it is not to be used. Names are hashed from one of `roots` on."""
    sides = _earlier_sides(candidates, likeness)
    new = [place for place, one in enumerate(candidates) if sides[place] is None and one.wish != "none"]
    if not new:
        return sides
    samples = [candidate.sample for candidate in candidates]
    found = scenes(samples, likeness)

    trained = {likeness.alike[place] for place, one in enumerate(candidates) if one.is_trained}
    followed = _firsts((image, photo[0]) for scene in found for photo in scene for image in photo)
    photo_sides = _by_group(followed, sides)
    declared = [one.wish if one.wish in SIDES else None for one in candidates]
    declared_sides = _by_group(likeness.same, declared)
    for place in new:
        if likeness.alike[place] in trained:
            sides[place] = "train"
        else:
            sides[place] = photo_sides.get(followed[place]) or declared_sides.get(likeness.same[place])

    _set_apart(found, candidates, sides)
    _draw(found, candidates, sides, roots)
    # What one of an image's files was given holds for them all.
    final = _by_group(likeness.same, sides)
    return [final.get(first) for first in likeness.same]


def _earlier_sides(candidates: Sequence[Candidate], likeness: Likeness) -> list[Side | None]:
    """Train for what was trained on, or else the side of the files that are there, or else of those gone."""
    had = [candidate.sample.side for candidate in candidates]
    present = [side if one.is_present else None for one, side in zip(candidates, had, strict=True)]
    trained: list[Side | None] = ["train" if candidate.is_trained else None for candidate in candidates]
    sides = (
        _by_group(likeness.same, had) | _by_group(likeness.same, present) | _by_group(likeness.same, trained)
    )
    return [sides.get(first) for first in likeness.same]


def _by_group(groups: Sequence[int], sides: Sequence[Side | None]) -> dict[int, Side]:
    """For each group in which an image has a side, the first of train, valid and test that one has."""
    return {
        group: side
        for side in reversed(SIDES)
        for group, own in zip(groups, sides, strict=True)
        if own == side
    }


def _firsts(pairs: Iterable[tuple[int, int]]) -> list[int]:
    return [first for _, first in sorted(pairs)]


def _set_apart(found: Sequence[Scene], candidates: Sequence[Candidate], sides: list[Side | None]) -> None:
    """Score on the images that a set keeps out of its training list, unless they are related to one in it."""
    for scene in found:
        images = [image for photo in scene for image in photo]
        side: Side = "train" if any(sides[image] == "train" for image in images) else "valid"
        for image in images:
            if sides[image] is None and candidates[image].wish == "apart":
                sides[image] = side


def _draw(
    found: Sequence[Scene], candidates: Sequence[Candidate], sides: list[Side | None], roots: Sequence[Path]
) -> None:
    """Divide the images that may go anywhere."""
    free = {place for place, one in enumerate(candidates) if sides[place] is None and one.wish == "any"}
    if not free:
        return

    def name_of(place: int) -> str:
        image = candidates[place].sample.image
        root = next((root for root in roots if image.is_relative_to(root)), image.parent)
        return (image.parent.relative_to(root) / original_name(image)).as_posix()

    def counts(place: int, has_free: bool) -> bool:
        if sides[place] == "test":
            return has_free and candidates[place].sample.side == "test"
        return place in free or sides[place] is not None

    counted = []
    for scene in found:
        # An earlier test image holds out the new ones that are related to it, but is no part of the fifth.
        has_free = any(image in free for photo in scene for image in photo)
        photos = (tuple(image for image in photo if counts(image, has_free)) for photo in scene)
        if kept := list(filter(None, photos)):
            counted.append(kept)
    images = {image for scene in counted for photo in scene for image in photo}
    classes = [
        set(one.sample.class_ids) if place in images else set() for place, one in enumerate(candidates)
    ]
    earlier = {image: sides[image] != "train" for image in images - free}
    for place, is_held in hold_out(counted, classes, name_of, earlier).items():
        if place in free:
            sides[place] = "valid" if is_held else "train"
