"""Label files: for each object in an image, a line of `class cx cy w h`, in fractions of the image."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError
from pydn.formats.faults import Faults
from pydn.formats.files import exists
from pydn.formats.text import excerpt, read_lines

Labels = NDArray[np.float32]
"""(K, 5): class, centre x, centre y, width and height."""

NO_LABELS: Labels = np.zeros((0, 5), np.float32)

_IMAGE_FOLDERS = ("images", "jpegimages", "raw")
_DECIMAL_COMMA = re.compile(r"\s-?\d+,\d+(\s|$)")
_ROUNDING = 0.01  # how far past an edge a box may reach without a notice
_FORMAT = "Write `class cx cy w h` on each line, with spaces between them."

_Box = tuple[float, float, float, float]
_Notify = Callable[[str], None]


def label_path(image: Path) -> Path | None:
    """An image's label file: beside it, or else where a labels folder mirrors an images folder."""
    if not image.name:
        return None
    places = (folder / (image.stem + suffix) for folder in _folders(image) for suffix in (".txt", ".TXT"))
    return next(filter(exists, places), None)


def _folders(image: Path) -> Iterator[Path]:
    yield image.parent
    # The images folder may be the working directory, or lie above it.
    for parts in (image.parent.parts, image.parent.absolute().parts):
        for i in reversed(range(len(parts))):
            if parts[i].lower() in _IMAGE_FOLDERS:
                yield from (Path(*parts[:i], name, *parts[i + 1 :]) for name in ("labels", "Labels"))


def read_labels(path: Path, classes: int | None, faults: Faults) -> Labels:
    """The boxes of the sound lines. What is wrong with the others, or was mended, is added to `faults`."""
    rows: list[tuple[float, ...]] = []
    with faults.collecting():
        for number, text in read_lines(path, "a label file"):

            def notify(cause: str, line: int = number) -> None:
                faults.notices.append(PydnError(cause, path=path, line=line))

            try:
                for class_id, *coordinates in _records(text):
                    _check_class(class_id, classes)
                    if box := _box(coordinates, notify):
                        rows.append((class_id, *box))
            except PydnError as error:
                faults.errors.append(PydnError(error.cause, path=path, line=number, fix=error.fix))
    if len(set(rows)) < len(rows):
        faults.notices.append(PydnError("this file holds the same box twice", path=path))
    return np.array(rows, np.float32).reshape(-1, 5)


def _records(line: str) -> list[list[float]]:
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

    is_polygon = len(words) >= 7 and len(words) % 2 == 1
    only_classes_are_whole = all(word.isdecimal() == (i % 5 == 0) for i, word in enumerate(words))
    if len(words) == 5 or (len(words) % 5 == 0 and only_classes_are_whole):
        return [numbers[start : start + 5] for start in range(0, len(numbers), 5)]
    if is_polygon:
        return [numbers]
    raise PydnError(f"expected five numbers, but found {len(words)}", fix=_FORMAT)


def _check_class(class_id: float, classes: int | None) -> None:
    if not class_id.is_integer():
        raise PydnError(f"the class must be a whole number, not {class_id:g}", fix=_FORMAT)
    if class_id < 0 or (classes is not None and class_id >= classes):
        fix = "Classes count from 0." if classes is None else f"Classes run from 0 to {classes - 1}."
        raise PydnError(f"class {class_id:g} is out of range", fix=fix)


def _box(coordinates: list[float], notify: _Notify) -> _Box | None:
    farthest = max(coordinates, key=abs)
    if abs(farthest) >= 2:
        fix = "Coordinates run from 0 to 1: divide them by the image's width and height."
        raise PydnError(f"{farthest:g} looks like pixels", fix=fix)
    if len(coordinates) > 4:
        notify("a polygon is read as the box around it")
        xs, ys = coordinates[0::2], coordinates[1::2]
        coordinates = list(_between(min(xs), min(ys), max(xs), max(ys)))

    x, y, width, height = coordinates
    if min(width, height) < 0:
        raise PydnError("this box has a negative size", fix="The last two numbers are its width and height.")
    left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    inside = _between(max(left, 0), max(top, 0), min(right, 1), min(bottom, 1))
    if np.float32(min(inside[2:])) <= 0:
        notify("a box with no area inside the image is left out")
        return None
    if min(left, top) < -_ROUNDING or max(right, bottom) > 1 + _ROUNDING:
        notify("a box reaches past the image's edge (cx and cy are its centre, not a corner)")
    # darknet scores against a box as it is written, so one is cut only if its numbers are out of range.
    return (x, y, width, height) if min(x, y) > 0 and max(coordinates) <= 1 else inside


def _between(left: float, top: float, right: float, bottom: float) -> _Box:
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
