"""The cells of a table of boxes, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydn.data.readers.columns import Columns, columns_of
from pydn.data.readers.documents import MAX_BYTES
from pydn.data.readers.numbers import PROGRAMS, UNKNOWN, Notation, notation_of
from pydn.errors import OnError, PydnError
from pydn.files.text import read_text

_DELIMITERS = ",;\t|"
# makesense.ai used to write these columns without their headings.
_MAKESENSE_HEADER = "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height"
_MAKESENSE_ROW = re.compile(r"[^,]+(,-?\d+){4},[^,]+\.[A-Za-z]+,\d+,\d+\s*")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Header(NamedTuple):
    text: str
    delimiter: str
    columns: Columns


@dataclass
class Table:
    path: Path
    headings: Row
    columns: Columns
    rows: list[Row]  # each with at least as many cells as there are headings
    notation: Notation

    def cell(self, row: Row, key: str) -> str:
        """Return what a row has in the column of this key, if the table has one."""
        return row.cells[self.columns.named[key]] if key in self.columns.named else ""


def header_at(line: str) -> Header | None:
    """Return the header of the table of boxes that starts with this line, if one does."""
    text = _MAKESENSE_HEADER if _MAKESENSE_ROW.fullmatch(line) else line
    delimiter = max(_DELIMITERS, key=text.count)
    try:
        columns = columns_of(next(rows_of([text], delimiter)).cells)
    except PydnError:
        return None
    return Header(text, delimiter, columns) if columns else None


def read_table(path: Path, on_notice: OnError) -> Table:
    """Read a table. It may have a title above its header, and repeat the header, as joined files do."""
    lines = io.StringIO(read_text(path, "a table of boxes", MAX_BYTES, on_notice), newline=None)
    for number, line in enumerate(lines, start=1):
        if header := header_at(line):
            return _table(path, header, rows_of(chain([line], lines), header.delimiter, number), number)
    raise PydnError("this table has no header", fix="Begin it with `filename,class,xmin,ymin,xmax,ymax`.")


def _table(path: Path, header: Header, all_rows: Iterable[Row], first_line: int) -> Table:
    columns = header.columns
    if "image" not in columns.named:
        raise PydnError("there is no column of images", line=first_line, fix="Head that column `filename`.")
    headings = next(rows_of([header.text], header.delimiter, first_line))
    rows = [row for row in all_rows if any(row.cells) and row.cells != headings.cells]
    for row in rows:
        row.cells.extend([""] * (len(headings.cells) - len(row.cells)))

    sizes = [columns.named[key] for key in ("width", "height") if key in columns.named]
    numbers = {row.cells[position] for row in rows for position in (*columns.box, *sizes)}
    # Where commas part the cells, a point marks decimals. Elsewhere, only the numbers can show what does.
    notation = notation_of(numbers, default=PROGRAMS if header.delimiter == "," else UNKNOWN)
    return Table(path, headings, columns, rows, notation)


def rows_of(lines: Iterable[str], delimiter: str, first_line: int = 1) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = first_line + reader.line_num
    except csv.Error as error:
        raise PydnError(f"this is not a row of a table: {error}", line=line) from None
