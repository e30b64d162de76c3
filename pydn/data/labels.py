"""Label files: for each object in an image, a line of `class cx cy w h`, in fractions of the image."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.data.drafts import is_draft
from pydn.data.faults import Faults
from pydn.data.label_rows import (
    FORMAT,
    KIND,
    PIXELS,
    ROUNDING,
    Meaning,
    meaning_in_folder,
    meaning_of_row,
    meaning_of_rows,
    rows_in,
)
from pydn.errors import PydnError
from pydn.files.reading import exists, identity
from pydn.files.text import read_lines

Labels = NDArray[np.float32]
"""(K, 5): class, centre x, centre y, width and height."""

NO_LABELS: Labels = np.zeros((0, 5), np.float32)

IMAGE_FOLDERS = ("images", "jpegimages", "raw")  # those that a labels folder may mirror

_SMALLEST = float(np.finfo(np.float32).tiny)
_HOW_TO_SAY = (
    "Keep only a box's first five numbers. Or say which in a data.yaml at the top of the set: give it"
    " `nc` and `names` for polygons, and `kpt_shape` as well for boxes."
)

_Box = tuple[float, float, float, float]
_Notify = Callable[[str], None]


class NextClassError(PydnError):
    """A label has the class after the last, which may be a new one."""


class LabelFile(NamedTuple):
    labels: Labels
    is_draft: bool  # a model wrote it, and no person has touched it


class Row(NamedTuple):
    """A sound row of a label file."""

    line: int
    class_id: float
    box: _Box


def label_path(image: Path) -> Path | None:
    """Find an image's label file: beside it, or where a labels folder mirrors an images folder."""
    files = label_files(image)
    if not files:
        return None
    first, *others = files
    for other in others:
        if _words(other) != _words(first):
            cause = f"this image has two label files that differ, {first} and {other}"
            raise PydnError(cause, path=image, fix="Keep the right one, and move the other away.")
    return first


def label_files(image: Path) -> list[Path]:
    """Find all of an image's label files."""
    if not image.name:
        return []
    files: dict[tuple[int, int], Path] = {}
    for folder in (image.parent, *_mirrors(image.parent)):
        for suffix in (".txt", ".TXT"):
            path = folder / (image.stem + suffix)
            if file := identity(path):
                files.setdefault(file, path)
    return list(files.values())


class LabelFinder:
    """Gives the `label_path` of many images, from one listing of each folder."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[tuple[Path, str]]]] = {}

    def find(self, image: Path) -> Path | None:
        folder, stem = image.parent, image.stem
        if folder not in self._listings:
            self._listings[folder] = _texts_for(folder)
        candidates = self._listings[folder].get(_loosely(stem + ".txt"))
        if not candidates:
            return None
        place, name = candidates[0]
        if len(candidates) == 1 and name == stem + ".txt":
            return place / name
        return label_path(image)  # only the file system knows whether it minds case and accents


def _texts_for(images: Path) -> dict[str, list[tuple[Path, str]]]:
    """List the folder and the name of each text file that could label an image of this folder."""
    texts: dict[str, list[tuple[Path, str]]] = {}
    for folder in dict.fromkeys((images, *_mirrors(images))):
        with suppress(OSError, ValueError):
            for name in os.listdir(folder):  # noqa: PTH208 (a Path for each would take most of the time)
                if name[-4:].lower() == ".txt":
                    texts.setdefault(_loosely(name), []).append((folder, name))
    return texts


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def label_folder(images: Path) -> Path:
    """Return where the labels of a folder's images go: with those that it has, or else in its labels/."""
    mirrors = list(_mirrors(images))
    names = {path.stem for path in images.glob("*") if path.suffix.lower() != ".txt"}
    for folder in (*mirrors, images):
        if any(path.stem in names for path in folder.glob("*.[tT][xX][tT]")):
            return folder
    return mirrors[0] if mirrors else images


def _mirrors(images: Path) -> Iterator[Path]:
    """Yield this folder's twin under each labels folder that lies beside an images folder on its path."""
    # The images folder may be the working directory, or lie above it.
    for parts in dict.fromkeys((images.parts, images.absolute().parts)):
        for depth in reversed(range(len(parts))):
            if parts[depth].lower() not in IMAGE_FOLDERS:
                continue
            for name in ("labels", "Labels"):
                labels = Path(*parts[:depth], name)
                if exists(labels) and labels.is_dir():
                    yield labels.joinpath(*parts[depth + 1 :])


def _words(path: Path) -> list[list[str]]:
    return sorted(line.text.split() for line in read_lines(path, KIND))


def label_text(boxes: Iterable[tuple[int, Sequence[float]]]) -> str:
    """Return the text of a label file. Each box is a class, and `cx cy w h`."""
    return "".join(f"{class_id} {' '.join(f'{value:.6f}' for value in box)}\n" for class_id, box in boxes)


def read_labels(path: Path, classes: int | None, faults: Faults) -> Labels:
    """Return the boxes of a label file's sound rows, whoever wrote them."""
    return read_label_file(path, classes, faults).labels


def read_label_file(path: Path, classes: int | None, faults: Faults) -> LabelFile:
    """Read the sound rows of a label file. What is wrong with the others, or was mended, joins `faults`."""
    rows, is_a_draft = read_rows(path, faults)
    labels = []
    for line, class_id, written in rows:
        if error := _class_error(class_id, classes):
            error.path, error.line = path, line
            faults.errors.append(error)
        elif box := _inside(written, faults.noting(path, line)):
            labels.append((class_id, *box))
    if len(set(labels)) < len(labels):
        faults.note("this file holds the same box twice", path)
    return LabelFile(np.array(labels, np.float32) if labels else NO_LABELS, is_a_draft)


def read_rows(path: Path, faults: Faults, stated: Meaning | None = None) -> tuple[list[Row], bool]:
    """Return a label file's sound rows, and whether it is a draft.

    An export has `stated` what its long rows are, and may have decimal commas, since darknet never reads it.
    """
    lines = []
    try:
        lines = read_lines(path, KIND, on_notice=faults.notices.append)
    except PydnError as error:
        faults.add_error(error)

    numbered = []
    for line, text in lines:
        try:
            numbered += [(line, row) for row in rows_in(text.replace(",", ".") if stated else text)]
        except PydnError as error:
            faults.add_error(error, path, line)

    long_rows = Meaning.EITHER
    try:
        long_rows = _meaning_of_long_rows([row[1:] for _, row in numbered if len(row) > 6], path, stated)
    except PydnError as error:
        faults.add_error(error)
    rows = []
    for line, (class_id, *coordinates) in numbered:
        try:
            rows.append(Row(line, class_id, _box(coordinates, long_rows, stated, faults.noting(path, line))))
        except PydnError as error:
            faults.add_error(error, path, line)
    return rows, is_draft([line.text for line in lines])


def _meaning_of_long_rows(rows: Sequence[Sequence[float]], path: Path, stated: Meaning | None) -> Meaning:
    """Ask the file's own rows. If they do not tell, ask its export or else the other files of its folder."""
    if not rows or stated is Meaning.BOX:
        return Meaning.BOX
    meaning = meaning_of_rows(rows)
    if meaning is Meaning.EITHER:
        return stated or meaning_in_folder(path.parent)
    return meaning


def _box(coordinates: list[float], long_rows: Meaning, stated: Meaning | None, notify: _Notify) -> _Box:
    """Return the box that the numbers after a row's class stand for."""
    if len(coordinates) != 4:
        coordinates = _without_extras(coordinates, long_rows, stated, notify)
    farthest = max(coordinates, key=abs)
    if abs(farthest) >= PIXELS:
        fix = "Coordinates run from 0 to 1: divide them by the image's width and height."
        raise PydnError(f"{farthest:g} looks like pixels", fix=fix)
    if len(coordinates) > 4:
        notify("a polygon is read as the box around it")
        xs, ys = coordinates[0::2], coordinates[1::2]
        return _between(min(xs), min(ys), max(xs), max(ys))
    x, y, width, height = coordinates
    if min(width, height) < 0:
        raise PydnError("this box has a negative size", fix="The last two numbers are its width and height.")
    return x, y, width, height


def _without_extras(
    numbers: list[float], long_rows: Meaning, stated: Meaning | None, notify: _Notify
) -> list[float]:
    """Return a box's four numbers, or all of a polygon's."""
    meaning = Meaning.BOX if stated is Meaning.BOX and len(numbers) > 4 else meaning_of_row(numbers)
    if meaning is Meaning.EITHER:
        meaning = long_rows
    if meaning is Meaning.EITHER:
        raise PydnError("this row could be a box with more columns, or a polygon", fix=_HOW_TO_SAY)
    if meaning is Meaning.POLYGON:
        return numbers
    if meaning is Meaning.BOX:
        notify("what follows a box, such as a score, a track id or key points, is not used")
        return numbers[:4]
    if stated and len(numbers) > 6 and numbers[-1].is_integer():  # a polygon, and its track's id
        return numbers[:-1]
    raise PydnError(f"expected five numbers, but found {len(numbers) + 1}", fix=FORMAT)


def _class_error(class_id: float, classes: int | None) -> PydnError | None:
    if not class_id.is_integer():
        return PydnError(f"the class must be a whole number, not {class_id:g}", fix=FORMAT)
    if class_id < 0 or (classes is not None and class_id >= classes):
        fix = "Classes count from 0." if classes is None else f"Classes run from 0 to {classes - 1}."
        kind = NextClassError if class_id == classes else PydnError
        return kind(f"class {class_id:g} is out of range", fix=fix)
    return None


def _inside(box: _Box, notify: _Notify) -> _Box | None:
    """Return a box as it is trained on, or None if no part of it is in the image."""
    x, y, width, height = box
    left, right = x - width / 2, x + width / 2
    top, bottom = y - height / 2, y + height / 2
    inside = _between(max(left, 0), max(top, 0), min(right, 1), min(bottom, 1))
    if min(inside[2:]) < _SMALLEST:
        notify("a box with no area inside the image is left out")
        return None
    if min(left, top) < -ROUNDING or max(right, bottom) > 1 + ROUNDING:
        notify("a box reaches past the image's edge (cx and cy are its centre, not a corner)")
    # darknet scores against a box as it is written, so one is cut only if its numbers are out of range.
    return box if min(x, y) > 0 and max(box) <= 1 else inside


def _between(left: float, top: float, right: float, bottom: float) -> _Box:
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
