"""Dividing a new project's images among its train, valid and test lists."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydn.data.data_file import read_data
from pydn.data.readers.splits import SPLITS, split_named
from pydn.errors import PydnError
from pydn.files.reading import exists, identity
from pydn.formats.home import Home
from pydn.formats.lists import listed_images
from pydn.projects.holdout import Classes, Sides, hold_out, hold_out_others
from pydn.projects.survey import Survey, warn_left_out

log = logging.getLogger(__name__)

Splits = dict[str, list[Path]]
"""The images for each of the keys train, valid and test that has any."""


def declared_splits(found: Survey) -> tuple[Splits, list[Path]]:
    """What the set's own lists say, or else its subfolders, and the images of which they say nothing."""
    splits = {key: _listed(found, path) for key, path in found.lists.items()}
    taken = {identity(image) for images in splits.values() for image in images}
    rest: list[Path] = []
    for image in (image for image in found.images if identity(image) not in taken):
        key = _subfolder_split(found, image)
        (splits.setdefault(key, []) if key and key not in found.lists else rest).append(image)
    return splits, rest


def split(found: Survey, declared: Splits, rest: list[Path], classes: Classes) -> Splits:
    """As declared. If that gives no valid images, training gives some up."""
    splits = dict(declared)
    if "train" not in splits:
        splits["train"], rest = rest, []
    if "valid" not in splits and splits["train"]:
        images = splits["train"] + rest
        earlier = _earlier_sides(found, images)
        if rest and not earlier:
            log.info("The images outside the training set, such as %s, are the valid set.", rest[0])
            sides = hold_out_others(splits["train"], rest)
        else:
            sides = hold_out(images, found.folder, classes, earlier)
        rest = []
        splits["train"] = [image for image in images if sides.get(image) is False]
        splits["valid"] = sorted({image for image in images if sides.get(image)})
        if not (splits["train"] and splits["valid"]):
            log.warning("There are too few images to score on any: copies of one photo count as one.")
            splits["train"], splits["valid"] = images, []
    if not splits["train"]:
        raise PydnError("all of these images are for scoring, and none for training", path=found.folder)
    warn_left_out(rest, "images", "are in no list")
    return {key: splits[key] for key in SPLITS if splits.get(key)}


def _subfolder_split(found: Survey, image: Path) -> str | None:
    # A classifier's innermost folder is its class, which may well be a train.
    folders = image.relative_to(found.folder).parts[: -1 if found.has_boxes else -2]
    return next(filter(None, map(split_named, folders)), None)


def _listed(found: Survey, path: Path) -> list[Path]:
    images, home = [], Home(found.folder)
    for line, image in listed_images(path, home):
        above = (
            [found.folder.parent / image.relative_to(found.folder)] if found.folder in image.parents else []
        )
        place = next(filter(exists, [*_places(found, image), *above]), None)
        if place is None:
            fix = "Correct the line, or remove the list to have a new one made."
            raise PydnError(f"there is no image {image}", path=path, line=line, fix=fix)
        images.append(place)
    return images


def _places(found: Survey, image: Path) -> Iterator[Path]:
    """A list made elsewhere may say data/obj/a.jpg, so leading folders are dropped until a path fits."""
    yield image
    parts = image.relative_to(found.folder).parts if found.folder in image.parents else image.parts[1:]
    yield from (found.folder.joinpath(*parts[start:]) for start in range(len(parts)))


def _earlier_sides(found: Survey, images: list[Path]) -> Sides:
    """From the lists of the project that is being replaced, though its data may since have moved."""
    home, sides = Home(found.project), dict[Path, bool]()
    if home.record is None:
        return sides
    known, by_identity = set(images), {identity(image): image for image in images}
    for key in ("valid", "train"):
        with suppress(PydnError):  # a list that is gone has no sides to keep
            for _, listed in listed_images(read_data(home.folder / home.record.data).file(key), home):
                image = listed if listed in known else by_identity.get(identity(listed))
                if image is None and found.folder not in listed.parents:
                    image = next((place for place in _places(found, listed) if place in known), None)
                if image:
                    sides[image] = key == "valid"
    return sides
