"""A classifier's set: a folder of images for each class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from pydn.data.dataset import Dataset, Sample, Side, whole_image
from pydn.data.readers.folder import Folder
from pydn.data.readers.leftovers import no_labels, note_left_out
from pydn.data.readers.lists import listed_sides, own_lists
from pydn.data.readers.masks import find_masks
from pydn.data.readers.names import choose_names_file
from pydn.data.readers.splits import side_named, side_of
from pydn.errors import PydnError
from pydn.formats.lists import read_names

_ONLY_IMAGES = re.compile(r"(jpeg)?images|imgs", re.IGNORECASE)  # a folder's name that is no class's

_Names = tuple[str, ...]
"""The names of the folders from the set's root to an image."""


class _Place(NamedTuple):
    """The class and the side of a folder's images."""

    name: str
    side: Side | None


def read_class_folders(folder: Folder, may_have_one: bool) -> Dataset:
    """Read a set with two classes or more or, if it `may_have_one`, with a single class."""
    masks = find_masks(folder)
    photos = [image for image in folder.images if image not in masks]
    places = _places(Counter(map(folder.folders_to, photos)))
    classes = sorted({name for name, _ in places.values()})
    if len(classes) < (1 if may_have_one else 2):
        raise no_labels(folder, sorted(masks))

    lists = own_lists(folder)
    listed = listed_sides(lists, folder)
    names_file = choose_names_file(folder, {folder.root})
    names = _checked_names(names_file, classes, may_have_one) if names_file else classes
    labels = {name: whole_image(class_id) for class_id, name in enumerate(names)}
    samples = []
    unlabelled = []
    for image in photos:
        if place := places.get(folder.folders_to(image)):
            name, side = place
            side = listed.get(image) or (None if side in lists else side)
            samples.append(Sample(image, labels[name], side=side))
        else:
            unlabelled.append(image)

    faults = folder.faults
    note_left_out(sorted(masks), "images that are the masks of others", faults)
    note_left_out(unlabelled, "images that are in no class's folder", faults)
    outside = sorted(listed.keys() - set(folder.images))
    note_left_out(outside, "listed images that are not in the set's folder", faults)
    return Dataset(
        names,
        samples,
        has_boxes=False,
        faults=faults,
        form="class folders",
        root=folder.root,
        names_file=names_file,
        lists=lists,
        unlabelled=unlabelled,
    )


def can_be_class(name: str) -> bool:
    """Whether a folder of this name is read as a class wherever it lies. That of a side is not."""
    return bool(_places(Counter([(name,)])))


def _places(counts: Counter[_Names]) -> dict[_Names, _Place]:
    """Return the place of each folder that holds a class, given how many images each has.

    The class is the innermost name that is neither a side nor images/, as in train/cat/ and cat/train/.
    A folder is no class if most of its images lie deeper, nor is test/ or predict/ beside train/cat/.
    """
    side_folders = _side_folders(counts)
    parted = {names: _part(names, side_folders) for names in counts}
    deeper: Counter[_Names] = Counter()
    for names, (subjects, _) in parted.items():
        for depth in range(len(subjects)):
            deeper[subjects[:depth]] += counts[names]

    places = {}
    for names, (subjects, sides) in parted.items():
        if not subjects:
            continue
        own_images = counts[names] if subjects[-1] == names[-1] else 0
        if deeper[subjects] <= own_images:
            places[names] = _Place(subjects[-1], side_of(sides))

    trained = {place.name for place in places.values() if place.side == "train"}
    if not trained:
        return places
    return {names: place for names, place in places.items() if place.side or place.name in trained}


def _part(names: _Names, side_folders: Collection[_Names]) -> tuple[_Names, _Names]:
    """Part a folder's names into those that may be a class and those that are sides."""
    subjects = []
    sides = []
    for depth, name in enumerate(names, start=1):
        if names[:depth] in side_folders:
            sides.append(name)
        elif not _ONLY_IMAGES.fullmatch(name):
            subjects.append(name)
    return tuple(subjects), tuple(sides)


def _side_folders(folders: Collection[_Names]) -> set[_Names]:
    """Find the folders that stand for sides. Among folders of classes, one called train holds trains."""
    subfolders: defaultdict[_Names, set[str]] = defaultdict(set)
    for names in folders:
        for depth, name in enumerate(names):
            subfolders[names[:depth]].add(name)
    found = set()
    for parent, inner in subfolders.items():
        sides = {(*parent, name) for name in inner if side_of([name])}
        are_all_sides = len(sides) == len(inner) and not side_of(parent) and all(map(side_named, inner))
        if are_all_sides or any(side in subfolders for side in sides):
            found |= sides
    return found


def _checked_names(path: Path, classes: Collection[str], may_have_more: bool) -> list[str]:
    """Read the file that gives the class folders their order."""
    names = read_names(path)
    strays = set(classes) - set(names) if may_have_more else set(classes) ^ set(names)
    if strays or len(set(names)) < len(names):
        stray = min(strays, default="a repeated name")
        cause = f"these names are not those of the class folders: they differ in {stray}"
        raise PydnError(cause, path=path, fix="Correct this file, or remove it to have a new one made.")
    return names
