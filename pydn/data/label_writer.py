"""Adding label files to a data set without losing any that it has."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from pydn.data.labels import label_files, label_folder, label_path, label_text
from pydn.errors import PydnError
from pydn.files.reading import exists, identity
from pydn.files.writing import holds_labels, move_into, numbered_folder, replacing
from pydn.formats.lists import is_names_file, read_names

log = logging.getLogger(__name__)

_CLASSES = "classes.txt"


class LabelWriter:
    """A writer of labels, where the set keeps them. With `replace`, its old ones go to a backup folder.

    Classes are numbered as in the set's own names, and else as in `names`. A classes.txt says which.
    """

    def __init__(self, names: Sequence[str], *, replace: bool) -> None:
        self._names, self._replace = names, replace
        self._names_in = cache(self._first_names)
        self._folder_for = cache(label_folder)
        self._backup_in = cache(_backup_folder)
        self._written: dict[tuple[int, int] | None, Path] = {}  # the image of each new file
        self._left_alone: list[Path] = []

    def write(self, image: Path, boxes: Iterable[tuple[str, Sequence[float]]]) -> None:
        """Each box is a class's name, and `cx cy w h` in fractions of the image."""
        path = label_path(image)
        if path and (twin := self._written.get(identity(path))):
            if identity(twin) == identity(image):
                return
            raise PydnError(f"this image and {twin} would share {path}", path=image, fix="Rename one.")
        if path and not self._replace:
            self._left_alone.append(image)
            return
        path = path or self._folder_for(image.parent) / f"{image.stem}.txt"
        if path.name.lower() == _CLASSES:
            raise PydnError("this image's labels would be taken for the names", path=image, fix="Rename it.")
        self._names_in(path.parent)  # which an image without boxes gets too
        text = label_text((self._number(name, path.parent), box) for name, box in boxes)
        for old in label_files(image):
            move_into(self._backup_in(old.parent), [old])
        with replacing(path, durable=False) as file:
            file.write(text.encode())
        if not self._written:
            log.info("Labels go to %s.", path.parent)
        self._written[identity(path)] = image

    def _first_names(self, folder: Path) -> list[str]:
        if exists(folder / _CLASSES):
            return read_names(folder / _CLASSES)
        has_labels = any(path.name[0] != "." and holds_labels(path) for path in folder.glob("*"))
        is_in_set = has_labels or "labels" in (folder.name, folder.parent.name)
        own = _names_above(folder) if is_in_set else None
        if has_labels and not own:
            log.warning("%s has labels without names. Check that they go by its new %s.", folder, _CLASSES)
        _write_names(folder, names := list(own or self._names))
        return names

    def _number(self, name: str, folder: Path) -> int:
        """A class that the folder does not have yet goes at the end, as labelImg would put it."""
        names = self._names_in(folder)
        if name in names:
            return names.index(name)
        if name.casefold() not in (folded := [own.casefold() for own in names]):
            names.append(name)
            _write_names(folder, names)
            log.warning("%s is added to %s.", name, folder / _CLASSES)
        return [*folded, name.casefold()].index(name.casefold())

    def report(self) -> None:
        if self._left_alone:
            first, *rest = self._left_alone
            images = f"{first} and {len(rest):,} more images have" if rest else f"{first} has"
            log.warning("%s labels already, which are left alone. Add -force to replace them.", images)


def _names_above(labels: Path) -> list[str] | None:
    """Those of the nearest folder that has any, up to the set's own, unless its files disagree."""
    from pydn.data.readers.forms import ultralytics

    for folder in (labels, *list(labels.resolve().parents)[:2]):
        files = list(folder.glob("[!.]*"))
        lists = set(map(tuple, ultralytics.class_lists(files)))
        if lists := lists or {tuple(read_names(path)) for path in files if is_names_file(path)}:
            return list(lists.pop()) if len(lists) == 1 else None
    return None


def _write_names(folder: Path, names: Sequence[str]) -> None:
    with replacing(folder / _CLASSES) as file:
        file.write("".join(f"{name}\n" for name in names).encode())


def _backup_folder(labels: Path) -> Path:
    folder = numbered_folder(labels, "replaced")
    log.warning("The label files that are replaced are kept in %s.", folder)
    return folder
