"""The rows of a label file, and what one of more than five numbers means.

After `class cx cy w h`, tools write a score, a track id, both, or key points as `x y` or `x y visibility`.
Others write a polygon, as `class x y x y x y ...`. The two are told apart by counting, and never by shape:
a polygon is pairs of fractions, and a box is followed by as many numbers in one row as in the next.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Flag, auto
from functools import lru_cache
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.text import excerpt, ignore_notice, read_lines, read_text

KIND = "a label file"
FORMAT = "Write `class cx cy w h` on each line, with spaces between them."
PIXELS = 2  # a coordinate so large is no fraction of the image
ROUNDING = 0.01  # how far past an edge a tool's arithmetic may put a point

_DECIMAL_COMMA = re.compile(r"\s-?\d+,\d+(\s|$)")
_VISIBILITIES = {0, 1, 2}
_KEY_POINTS = re.compile(r"^kpt_shape\s*:", re.MULTILINE)
_LEVELS_TO_THE_SET = 3  # as from labels/train/


class Meaning(Flag):
    NEITHER = 0
    BOX = auto()
    POLYGON = auto()
    EITHER = BOX | POLYGON


def rows_in(line: str) -> list[list[float]]:
    """Return a line's rows, each a class and its coordinates. As in darknet, boxes may share a line."""
    words = line.partition("#")[0].split()
    try:
        numbers = list(map(float, words))
    except ValueError:
        if _DECIMAL_COMMA.search(line):
            raise PydnError(f"{excerpt(line)} has decimal commas", fix="Write 0.5, not 0,5.") from None
        raise PydnError(f"expected five numbers, but found {excerpt(line)}", fix=FORMAT) from None
    if not all(map(math.isfinite, numbers)):
        raise PydnError(f"{excerpt(line)} holds a value that is not a finite number", fix=FORMAT)
    if len(words) != 5 and _are_whole_boxes(words):
        return [numbers[start : start + 5] for start in range(0, len(numbers), 5)]
    return [numbers]


def _are_whole_boxes(words: Sequence[str]) -> bool:
    """Tell whether every fifth word is a class's number, and no other word is a whole number."""
    return len(words) % 5 == 0 and all(word.isdecimal() == (i % 5 == 0) for i, word in enumerate(words))


def meaning_of_row(coordinates: Sequence[float]) -> Meaning:
    """Return what the numbers after a row's class could be, taken alone."""
    if len(coordinates) < 6:
        return Meaning.BOX if len(coordinates) >= 4 else Meaning.NEITHER
    rest = coordinates[4:]
    if len(rest) % 2 == 0:
        return Meaning.EITHER if max(coordinates) < PIXELS else Meaning.BOX
    has_visibilities = len(rest) % 3 == 0 and set(rest[2::3]) <= _VISIBILITIES
    return Meaning.BOX if has_visibilities else Meaning.NEITHER


def meaning_of_rows(rows: Iterable[Sequence[float]]) -> Meaning:
    """Return what one tool meant by its long rows, which are given without their classes.

    They are polygons if two that could be differ in length, and boxes if one can be nothing else.
    """
    lengths = set()
    for row in rows:
        if len(row) < 6 or max(row[:4]) >= PIXELS:
            continue
        meaning = meaning_of_row(row)
        if meaning is Meaning.BOX:
            return Meaning.BOX
        if meaning is Meaning.EITHER:
            lengths.add(len(row))
        if len(lengths) > 1:
            return Meaning.POLYGON
    return Meaning.EITHER


def meaning_in_folder(folder: Path) -> Meaning:
    """Return what the long rows of a folder's label files mean.

    The set's data.yaml says so, by having `kpt_shape` or not. Without one, files are read until they tell.
    """
    folder = folder.absolute()
    for above in (folder, *folder.parents)[:_LEVELS_TO_THE_SET]:
        if (above / "data.yaml").is_file():
            text = read_text(above / "data.yaml", "a data set's YAML file", on_notice=ignore_notice)
            return Meaning.BOX if _KEY_POINTS.search(text) else Meaning.POLYGON
    return _meaning_in_folder(folder, folder.stat().st_mtime_ns)


@lru_cache(maxsize=1024)
def _meaning_in_folder(folder: Path, changed_at: int) -> Meaning:
    return meaning_of_rows(_rows_in_folder(folder))


def _rows_in_folder(folder: Path) -> Iterator[list[float]]:
    for path in sorted(folder.glob("[!.]*.[tT][xX][tT]")):
        with suppress(PydnError):  # whoever needs that file will report it
            for line in read_lines(path, KIND, on_notice=ignore_notice):
                yield from (row[1:] for row in rows_in(line.text))
