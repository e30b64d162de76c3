"""A table with a row for each box, as from TensorFlow's tutorials, makesense.ai, Kaggle or Open Images."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydn.data.dataset import Side
from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.columns import Columns, Layout, columns_of
from pydn.data.readers.documents import MAX_BYTES, File
from pydn.data.readers.numbers import PROGRAMS, UNKNOWN, Notation, notation_of, number
from pydn.data.readers.shapes import FrameSize, LabelShape, around, centred
from pydn.data.readers.splits import side_in
from pydn.errors import PydnError
from pydn.files.text import excerpt, read_text

ONLY_CLASS = "object"

_KIND = "a table of boxes"
_DELIMITERS = ",;\t|"
_HEAD_BYTES = 1 << 13  # the header lies within these
_EMPTY = ("", "nan", "na", "n/a", "null", "none", "[]")
_YES = ("1", "1.0", "true", "yes")
_NUMERIC = re.compile(r"[-+\d.,eE]*")
_IN_A_LIST = re.compile(r"[^\s,;\[\]()]+")


class _Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass
class _Table:
    header: _Row
    columns: Columns
    rows: list[_Row]
    notation: Notation

    def cell(self, row: _Row, key: str) -> str:
        """Return what a row has in the column of this key, if the table has one."""
        return row.cells[self.columns.named[key]] if key in self.columns.named else ""


def describes(file: File) -> bool:
    """A competition's sample submission is a table of boxes that mean nothing."""
    if file.suffix not in (".csv", ".tsv") or "submission" in file.path.name.lower():
        return False
    head = file.contents[:_HEAD_BYTES].splitlines()
    return any(_as_header(line.decode("ascii", "ignore")) for line in head)


def _as_header(line: str) -> tuple[Columns, str] | None:
    """If a line is a header, return its columns and its delimiter."""
    delimiter = max(_DELIMITERS, key=line.count)
    columns = columns_of(line.split(delimiter))
    return (columns, delimiter) if columns else None


def read(files: Sequence[Path], found: Collector) -> None:
    display_names = _display_names(found)
    for path in files:
        with found.reading(path):
            _read_file(path, display_names, found)


def _read_file(path: Path, display_names: Mapping[str, str], found: Collector) -> None:
    table = _load(path, found)
    scores = (table.cell(row, "score") for row in table.rows)
    if any(score and number(score, "the score", table.notation) not in (0, 1) for score in scores):
        found.note("a table with scores holds a model's results, and is not read", path)
        return
    if "class" not in table.columns.named:
        _refuse_unnamed_classes(table)
        found.note(f"this table has no column of classes, so its one class is called {ONLY_CLASS}", path)

    images: defaultdict[tuple[str, Side | None], list[_Row]] = defaultdict(list)
    for row in table.rows:
        if name := table.cell(row, "image"):
            images[name, side_in(table.cell(row, "side")) or side_in(path.stem)].append(row)
        else:
            found.faults.add_error(PydnError("this row names no image"), path, row.line)
    for (name, side), rows in images.items():
        _add_image(name, side, rows, table, display_names, path, found)


def _load(path: Path, found: Collector) -> _Table:
    """Read the rows below the header. Joined files repeat the header."""
    text = read_text(path, _KIND, MAX_BYTES, found.on_notice)
    lines = io.StringIO(text, newline=None)
    start, heading = next(((n, line) for n, line in enumerate(lines, 1) if _as_header(line)), (0, ""))
    found_header = _as_header(heading)
    if not found_header:
        raise PydnError("this table has no header", fix="Begin it with `filename,class,xmin,ymin,xmax,ymax`.")
    delimiter = found_header[1]
    header, *rows = _rows(chain([heading], lines), delimiter, start)
    columns = columns_of(header.cells) or found_header[0]
    if "image" not in columns.named:
        raise PydnError("there is no column of images", line=start, fix="Head that column `filename`.")

    rows = [row for row in rows if any(row.cells) and row.cells != header.cells]
    for row in rows:
        row.cells.extend([""] * (len(header.cells) - len(row.cells)))
    numeric = [*columns.box, *(columns.named[key] for key in ("width", "height") if key in columns.named)]
    texts = {row.cells[position] for row in rows for position in numeric}
    # Where commas part the cells, a point marks decimals. Elsewhere, only the numbers can show what does.
    return _Table(header, columns, rows, notation_of(texts, PROGRAMS if delimiter == "," else UNKNOWN))


def _rows(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            yield _Row(line, [cell.strip() for cell in cells])
            line = first_line + reader.line_num
    except csv.Error as error:
        raise PydnError(f"this is not a row of a table: {error}", line=line) from None


def _refuse_unnamed_classes(table: _Table) -> None:
    """A column of words under a heading that pydn does not know may be the classes."""
    for position in table.columns.unknown:
        values = {row.cells[position] for row in table.rows} - {""}
        if len(values) > 1 and not all(map(_NUMERIC.fullmatch, values)):
            cause = f"there is no column of classes, unless it is {excerpt(table.header.cells[position])}"
            raise PydnError(cause, line=table.header.line, fix="Head that column `class`, or remove it.")


def _add_image(
    name: str,
    side: Side | None,
    rows: Sequence[_Row],
    table: _Table,
    display_names: Mapping[str, str],
    path: Path,
    found: Collector,
) -> None:
    """Add an image, unless one of its rows is bad. A row without numbers marks one that has no objects."""
    errors_before = len(found.faults.errors)
    shapes = []
    sizes = set()
    for row in rows:
        with found.faults.collecting(path, row.line):
            if shape := _shape(row, table, display_names):
                shapes.append(shape)
                sizes.add(_stated_size(row, table, shape))
                if shape.is_ignored:
                    found.has_crowds |= table.cell(row, "crowd").lower() in _YES
                    found.note("a crowd, or a box marked `difficult`, is left out", path)
    sizes.discard(None)
    if len(found.faults.errors) == errors_before:
        size = sizes.pop() if len(sizes) == 1 else None
        found.add(name, Entry(path, shapes, size, side, doubt=table.columns.doubt))


def _shape(row: _Row, table: _Table, display_names: Mapping[str, str]) -> LabelShape | None:
    columns, headings = table.columns, table.header.cells
    if any(row.cells[len(headings) :]):
        cause = f"this row has {len(row.cells)} cells, and the header {len(headings)}"
        raise PydnError(cause, fix="Put quotes around a cell that holds the mark between cells.")
    if all(row.cells[position].lower() in _EMPTY for position in columns.box):
        return None

    if len(columns.box) > 1:
        numbers = [
            number(row.cells[position], headings[position], table.notation) for position in columns.box
        ]
    else:
        numbers = [number(word, "a box's number") for word in _IN_A_LIST.findall(row.cells[columns.box[0]])]
        if len(numbers) != 4:
            raise PydnError(f"this box has {len(numbers)} numbers", fix="Write one box of four in each row.")

    name = table.cell(row, "class") if "class" in columns.named else ONLY_CLASS
    name = display_names.get(name, name)
    is_ignored = any(table.cell(row, key).lower() in _YES for key in ("crowd", "difficult"))
    if columns.layout is Layout.POINTS:
        return around(name, numbers[0::2], numbers[1::2], is_ignored)
    x, y, width, height = numbers
    if columns.layout is Layout.CENTRE_AND_SIZE:
        return centred(name, x, y, width, height, is_ignored)
    return around(name, (x, x + width), (y, y + height), is_ignored)


def _stated_size(row: _Row, table: _Table, shape: LabelShape) -> FrameSize | None:
    """Return the image's size. Some tables give the box's own under those headings."""
    width = number(table.cell(row, "width") or "0", "width", table.notation)
    height = number(table.cell(row, "height") or "0", "height", table.notation)
    is_the_boxs = (
        abs(width - (shape.right - shape.left)) <= 1 and abs(height - (shape.bottom - shape.top)) <= 1
    )
    return None if is_the_boxs else (width, height)


def _display_names(found: Collector) -> dict[str, str]:
    """Return the name for each of Open Images' codes, such as /m/01yrx, if its file of them is there."""
    names: dict[str, str] = {}
    for path in found.folder.others:
        if "class-descriptions" in path.name:
            text = read_text(path, "a table of classes", on_notice=found.on_notice)
            names |= {
                row.cells[0]: row.cells[1] for row in _rows(text.splitlines(), ",", 1) if len(row.cells) > 1
            }
    return names


FORM = Form("CSV", describes, read)
