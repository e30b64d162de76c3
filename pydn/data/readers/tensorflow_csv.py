"""The CSV of TensorFlow's object detection tutorials: a row of `filename, class, xmin, ...` for each box."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.documents import MAX_BYTES, marks_in, number
from pydn.data.readers.frames import FrameSize
from pydn.data.readers.shapes import LabelShape, around
from pydn.data.readers.splits import split_in
from pydn.errors import PydnError
from pydn.files.text import read_lines

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_HEADINGS = {  # in lower-case letters alone, the likeliest first
    "filename": "filename imagepath filepath imagename image path file imageid frame",
    "class": "class classname label labelname category name classid",
    **{corner: corner for corner in _CORNERS},
    "width": "imagewidth width",
    "height": "imageheight height",
    "split": "split set subset",
}
_REQUIRED = ("filename", "class", *_CORNERS)
_DELIMITERS = ",;\t|"


def describes(path: Path) -> bool:
    return marks_in(path, (".csv", ".tsv"), rb"(?i)x[ _-]?min", rb"(?i)y[ _-]?max") == 2


def read(files: Sequence[Path], found: Collector) -> None:
    for path in files:
        with found.reading(path):
            _read_file(path, found)


def _read_file(path: Path, found: Collector) -> None:
    images: defaultdict[tuple[str, str | None], list[LabelShape]] = defaultdict(list)
    sizes: dict[str, set[FrameSize]] = defaultdict(set)
    for line, row in _rows(path):
        with found.reading(path, line):
            if not (name := row["filename"]):
                raise PydnError("this row names no image")
            shapes = images[name, split_in(row.get("split", "")) or split_in(path.stem)]
            if not any(row[corner] for corner in _CORNERS):  # an image without objects
                continue
            left, top, right, bottom = (number(row[corner], corner) for corner in _CORNERS)
            shapes.append(around(row["class"], (left, right), (top, bottom)))
            width, height = (number(row.get(key) or "0", key) for key in ("width", "height"))
            # Some tables give the box's size under these headings.
            if abs(width - (right - left)) > 1 or abs(height - (bottom - top)) > 1:
                sizes[name].add((width, height))
    for (name, split), shapes in images.items():
        found.add(name, Entry(path, shapes, min(sizes[name]) if len(sizes[name]) == 1 else None, split))


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Those below the header, each after its line's number. Joined files repeat the header."""
    header: list[str] = []
    for line, text in read_lines(path, "a table of boxes", MAX_BYTES):
        if not header:
            delimiter = max(_DELIMITERS, key=text.count)
        try:
            cells = list(map(str.strip, next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))))
        except csv.Error as error:
            raise PydnError(f"this is not a row of a table: {error}", line=line) from None
        if not header:
            if "xmin" in (columns := _columns(cells)):
                header = cells
                if lacking := [key for key in _REQUIRED if key not in columns]:
                    fix = f"The header should have {', '.join(_REQUIRED)}."
                    raise PydnError(f"there is no column {lacking[0]}", line=line, fix=fix)
        elif any(cells[len(header) :]):
            fix = f"Put quotes around a cell that holds {delimiter!r}."
            cause = f"this row has {len(cells)} cells, and the header {len(header)}"
            raise PydnError(cause, line=line, fix=fix)
        elif any(cells) and cells != header:
            cells += [""] * (len(header) - len(cells))
            yield line, {key: cells[position] for key, position in columns.items()}
    if not header:
        raise PydnError("this table has no header", fix=f"Begin it with `{','.join(_REQUIRED)}`.")


def _columns(cells: Sequence[str]) -> dict[str, int]:
    headings = [re.sub(r"[^a-z]", "", cell.lower()) for cell in cells]
    known = {key: [name for name in names.split() if name in headings] for key, names in _HEADINGS.items()}
    return {key: headings.index(names[0]) for key, names in known.items() if names}
