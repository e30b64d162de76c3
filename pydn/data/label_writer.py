"""Adding a model's drafts to a data set, without losing or hiding any label that a person has made."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydn.data.drafts import as_draft, is_draft
from pydn.data.labels import label_files, label_folder, label_path, label_text
from pydn.data.partners import partners_by_name
from pydn.errors import PydnError, argument
from pydn.files.reading import exists, identity
from pydn.files.text import read_lines
from pydn.files.writing import holds_labels, move_into, numbered_folder, replacing
from pydn.formats.lists import is_names_file, read_names

log = logging.getLogger(__name__)

_CLASSES = "classes.txt"

NamedBox = tuple[str, Sequence[float]]
"""A class's name, and `cx cy w h` in fractions of the image."""


class LabelWriter:
    """A writer of drafts, where the set keeps its labels. Classes are numbered as in the set's own names.

    A set without names gets a classes.txt of `names`. If it has labels already, that would rename their
    classes, so it is refused outside the folders that are known to be `numbered_alike`. An earlier draft is
    drafted again. With `replace` a person's labels are too, and go to a backup folder.
    """

    def __init__(self, names: Sequence[str], *, replace: bool, numbered_alike: Sequence[Path] = ()) -> None:
        self._names, self._replace, self._numbered_alike = names, replace, numbered_alike
        self._names_in = cache(self._first_names)
        self._folder_for = cache(label_folder)
        self._backup_in = cache(_backup_folder)
        self._written: dict[tuple[int, int] | None, Path] = {}  # the image of each new file
        self._left_alone: list[Path] = []
        self._empty: list[Path] = []

    def write(self, image: Path, boxes: Sequence[NamedBox]) -> None:
        """Draft an image's labels. With no box it gets no file, since an empty one says that it has none."""
        path = label_path(image)
        if path and (twin := self._written.get(identity(path))):
            if identity(twin) == identity(image):
                return
            raise PydnError(f"this image and {twin} would share {path}", path=image, fix="Rename one.")
        is_a_persons = path is not None and not _holds_draft(path)
        if is_a_persons and not self._replace:
            self._left_alone.append(image)
            return
        if not boxes:
            self._empty.append(image)
            for old in [] if is_a_persons else label_files(image):
                old.unlink()
            return

        path = path or self._folder_for(image.parent) / f"{image.stem}.txt"
        if path.name.lower() == _CLASSES:
            raise PydnError("this image's labels would be taken for the names", path=image, fix="Rename it.")
        text = as_draft(label_text((self._number(name, path.parent), box) for name, box in boxes))
        for old in label_files(image):
            if is_a_persons or old != path:
                move_into(self._backup_in(old.parent), [old])
        with replacing(path, durable=False) as file:
            file.write(text.encode())
        if not self._written:
            log.info("Drafts go to %s. None is scored until you have checked and saved it.", path.parent)
        self._written[identity(path)] = image

    def report(self) -> None:
        """Say which images got no draft."""
        if self._left_alone:
            message = "%s labels already, which are left alone. Add %s to replace them."
            log.warning(message, _some(self._left_alone, "has", "have"), argument("force"))
        if self._empty:
            log.warning("%s no draft, since nothing was found there.", _some(self._empty, "gets", "get"))

    def _first_names(self, folder: Path) -> list[str]:
        """The names that a folder's labels go by, which its classes.txt is made to say."""
        if exists(folder / _CLASSES):
            return read_names(folder / _CLASSES)
        labels_root = next((above for above in (folder, folder.parent) if above.name == "labels"), None)
        files = labels_root.rglob("[!.]*") if labels_root else folder.glob("[!.]*")
        labelled = list(filter(holds_labels, files))
        has_labels = not all(map(_holds_draft, labelled))
        own = _names_above(folder) if labelled or labels_root else None
        is_known = any(folder.resolve().is_relative_to(other) for other in self._numbered_alike)
        if has_labels and not (own or is_known):
            cause = "this set has labels but no class names, so it is unclear how to number the drafts"
            raise PydnError(
                cause, path=folder, fix=f"Write its classes into a {_CLASSES} there, one on each line."
            )
        names = list(own or self._names)
        _write_names(folder, names)
        return names

    def _number(self, name: str, folder: Path) -> int:
        """A class that the folder does not have yet goes at the end, as labelImg would put it."""
        names = self._names_in(folder)
        (number,) = partners_by_name([name], names)
        if number is not None:
            return number
        names.append(name)
        _write_names(folder, names)
        log.warning("%s is added to %s.", name, folder / _CLASSES)
        return len(names) - 1


def _holds_draft(path: Path) -> bool:
    return is_draft([line.text for line in read_lines(path, "a label file")])


def _some(images: Sequence[Path], verb: str, plural_verb: str) -> str:
    first, *rest = images
    return f"{first} and {len(rest):,} more images {plural_verb}" if rest else f"{first} {verb}"


def _names_above(labels: Path) -> list[str] | None:
    """The names of the nearest folder that has any, up to the set's own, unless its files disagree."""
    from pydn.data.readers.forms import ultralytics

    for folder in (labels, *list(labels.resolve().parents)[:2]):
        files = list(folder.glob("[!.]*"))
        lists = set(map(tuple, ultralytics.class_lists(files)))
        lists = lists or {tuple(read_names(path)) for path in files if is_names_file(path)}
        if lists:
            return list(lists.pop()) if len(lists) == 1 else None
    return None


def _write_names(folder: Path, names: Sequence[str]) -> None:
    with replacing(folder / _CLASSES) as file:
        file.write("".join(f"{name}\n" for name in names).encode())


def _backup_folder(labels: Path) -> Path:
    folder = numbered_folder(labels, "replaced")
    log.warning("The label files that are replaced are kept in %s.", folder)
    return folder
