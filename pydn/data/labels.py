"""Label files: for each object in an image, a line of `class cx cy w h`, in fractions of the image."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pydn.data.faults import Faults
from pydn.data.label_rows import PIXELS, ROUNDING, Meaning, meaning_in_file, meanings
from pydn.errors import PydnError
from pydn.files.reading import exists, identity
from pydn.files.text import excerpt, read_lines

Labels = NDArray[np.float32]
"""(K, 5): class, centre x, centre y, width and height."""

NO_LABELS: Labels = np.zeros((0, 5), np.float32)

IMAGE_FOLDERS = ("images", "jpegimages", "raw")  # those that a labels folder may mirror

_DECIMAL_COMMA = re.compile(r"\s-?\d+,\d+(\s|$)")
_KIND = "a label file"
_FORMAT = "Write `class cx cy w h` on each line, with spaces between them."

_Box = tuple[float, float, float, float]
_Notify = Callable[[str], None]


class NextClassError(PydnError):
    """A label has the class after the last, which may be a new one."""


def label_path(image: Path) -> Path | None:
    """An image's label file: beside it, or where a labels folder mirrors an images folder."""
    if not (files := label_files(image)):
        return None
    first, *others = files
    for other in others:
        if _words(other) != _words(first):
            cause = f"this image has two label files that differ, {first} and {other}"
            raise PydnError(cause, path=image, fix="Keep the right one, and move the other away.")
    return first


def label_files(image: Path) -> list[Path]:
    """All that an image has."""
    files: dict[tuple[int, int], Path] = {}
    for folder in (image.parent, *(root / below for root, below in _mirrors(image.parent))):
        for suffix in (".txt", ".TXT") if image.name else ():
            if file := identity(path := folder / (image.stem + suffix)):
                files.setdefault(file, path)
    return list(files.values())


def label_folder(images: Path) -> Path:
    """Where the set keeps the labels of a folder's images: with those that it has, or else in its labels/."""
    mirrors = [root / below for root, below in _mirrors(images)]
    names = {path.stem for path in images.glob("*") if path.suffix.lower() != ".txt"}
    for folder in (*mirrors, images):
        if any(path.stem in names for path in folder.glob("*.[tT][xX][tT]")):
            return folder
    return mirrors[0] if mirrors else images


def _mirrors(images: Path) -> Iterator[tuple[Path, Path]]:
    """Each labels folder beside an images folder on this path, with the rest of the path."""
    # The images folder may be the working directory, or lie above it.
    for parts in dict.fromkeys((images.parts, images.absolute().parts)):
        for i in reversed(range(len(parts))):
            if parts[i].lower() in IMAGE_FOLDERS:
                roots = (Path(*parts[:i], name) for name in ("labels", "Labels"))
                yield from ((root, Path(*parts[i + 1 :])) for root in roots if exists(root) and root.is_dir())


def _words(path: Path) -> list[list[str]]:
    return sorted(line.text.split() for line in read_lines(path, _KIND))


def label_text(boxes: Iterable[tuple[int, Sequence[float]]]) -> str:
    """Each box is a class, and `cx cy w h`."""
    return "".join(f"{class_id} {' '.join(f'{value:.6f}' for value in box)}\n" for class_id, box in boxes)


def read_labels(path: Path, classes: int | None, faults: Faults) -> Labels:
    """The boxes of the sound lines. What is wrong with the others, or was mended, is added to `faults`."""
    records: list[tuple[int, list[float]]] = []
    errors: list[tuple[int, PydnError]] = []
    with faults.collecting():
        for number, text in read_lines(path, _KIND):
            try:
                records += [(number, record) for record in row_numbers(text)]
            except PydnError as error:
                errors.append((number, error))

    rows: list[tuple[float, ...]] = []
    usual = meaning_in_file(record[1:] for _, record in records)
    for number, (class_id, *coordinates) in records:

        def notify(cause: str, line: int = number) -> None:
            faults.notices.append(PydnError(cause, path=path, line=line))

        try:
            coordinates = meant(coordinates, usual, notify)
            _check_class(class_id, classes)
            if box := _inside(box_of(coordinates, notify), notify):
                rows.append((class_id, *box))
        except PydnError as error:
            errors.append((number, error))
    for number, fault in sorted(errors, key=lambda pair: pair[0]):
        faults.errors.append(type(fault)(fault.cause, path=path, line=number, fix=fault.fix))
    if len(set(rows)) < len(rows):
        faults.notices.append(PydnError("this file holds the same box twice", path=path))
    return np.array(rows, np.float32).reshape(-1, 5)


def row_numbers(line: str) -> list[list[float]]:
    """Each is a class and its coordinates. As in darknet, several boxes may share a line."""
    words = line.partition("#")[0].split()
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        if _DECIMAL_COMMA.search(line):
            raise PydnError(f"{excerpt(line)} has decimal commas", fix="Write 0.5, not 0,5.") from None
        raise PydnError(f"expected five numbers, but found {excerpt(line)}", fix=_FORMAT) from None
    if not all(map(math.isfinite, numbers)):
        raise PydnError(f"{excerpt(line)} holds a value that is not a finite number", fix=_FORMAT)
    if len(words) % 5 == 0 and all(word.isdecimal() == (i % 5 == 0) for i, word in enumerate(words)):
        return [numbers[start : start + 5] for start in range(0, len(numbers), 5)]
    return [numbers]


def meant(numbers: list[float], usual: Meaning, notify: _Notify) -> list[float]:
    """A box's four, or all of a polygon's. `usual` is what the file's other rows are."""
    own = meanings(numbers)
    meaning = own & usual or own
    if not meaning:
        raise PydnError(f"expected five numbers, but found {len(numbers) + 1}", fix=_FORMAT)
    if meaning is Meaning.EITHER:
        fix = "Keep only a box's first five numbers, or end a polygon with its first point again."
        raise PydnError("this row could be a box with more columns, or a polygon", fix=fix)
    if meaning is Meaning.POLYGON:
        return numbers
    if len(numbers) > 4:
        notify("what follows a box, such as a score, a track id or key points, is not used")
    return numbers[:4]


def _check_class(class_id: float, classes: int | None) -> None:
    if not class_id.is_integer():
        raise PydnError(f"the class must be a whole number, not {class_id:g}", fix=_FORMAT)
    if class_id < 0 or (classes is not None and class_id >= classes):
        fix = "Classes count from 0." if classes is None else f"Classes run from 0 to {classes - 1}."
        kind = NextClassError if class_id == classes else PydnError
        raise kind(f"class {class_id:g} is out of range", fix=fix)


def box_of(coordinates: list[float], notify: _Notify) -> _Box:
    """From a box's four, or a polygon's."""
    farthest = max(coordinates, key=abs)
    if abs(farthest) >= PIXELS:
        fix = "Coordinates run from 0 to 1: divide them by the image's width and height."
        raise PydnError(f"{farthest:g} looks like pixels", fix=fix)
    if len(coordinates) > 4:
        notify("a polygon is read as the box around it")
        xs, ys = coordinates[0::2], coordinates[1::2]
        coordinates = list(_between(min(xs), min(ys), max(xs), max(ys)))

    x, y, width, height = coordinates
    if min(width, height) < 0:
        raise PydnError("this box has a negative size", fix="The last two numbers are its width and height.")
    return x, y, width, height


def _inside(box: _Box, notify: _Notify) -> _Box | None:
    x, y, width, height = box
    left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    inside = _between(max(left, 0), max(top, 0), min(right, 1), min(bottom, 1))
    if np.float32(min(inside[2:])) <= 0:
        notify("a box with no area inside the image is left out")
        return None
    if min(left, top) < -ROUNDING or max(right, bottom) > 1 + ROUNDING:
        notify("a box reaches past the image's edge (cx and cy are its centre, not a corner)")
    # darknet scores against a box as it is written, so one is cut only if its numbers are out of range.
    return box if min(x, y) > 0 and max(box) <= 1 else inside


def _between(left: float, top: float, right: float, bottom: float) -> _Box:
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
