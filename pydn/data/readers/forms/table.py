"""A table with a row for each box, as from TensorFlow's tutorials, makesense.ai, Kaggle or Open Images."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydn.data.dataset import Side
from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.columns import Layout
from pydn.data.readers.documents import File
from pydn.data.readers.numbers import number
from pydn.data.readers.shapes import FrameSize, LabelShape, around, centred
from pydn.data.readers.splits import side_in
from pydn.data.readers.tables import Row, Table, header_at, read_table, rows_of
from pydn.errors import PydnError
from pydn.files.text import excerpt, read_text

ONLY_CLASS = "object"

_HEAD_BYTES = 1 << 13  # the header lies within these
_EMPTY = ("", "nan", "na", "n/a", "null", "none", "[]")
_YES = ("1", "1.0", "true", "yes")
_NUMERIC = re.compile(r"[-+\d.,eE]*")
_IN_A_LIST = re.compile(r"[^\s,;\[\]()]+")


def describes(file: File) -> bool:
    """A competition's sample submission is a table of boxes that mean nothing, so it is not one of these."""
    if file.suffix not in (".csv", ".tsv") or "submission" in file.path.name.lower():
        return False
    head = file.contents[:_HEAD_BYTES].splitlines()
    return any(header_at(line.decode("ascii", "replace")) for line in head)


def read(files: Sequence[Path], found: Collector) -> None:
    display_names = _display_names(found)
    for path in files:
        with found.reading(path):
            table = read_table(path, found.on_notice)
            if _has_scores(table):
                found.note("a table is not read, since its column of scores shows that a model made it", path)
            else:
                _settle_classes(table, display_names, found)
                _add_images(table, found)


def _display_names(found: Collector) -> dict[str, str]:
    """Return the name for each of Open Images' codes, such as /m/01yrx, if its file of them is there."""
    names = {}
    for path in found.folder.others:
        if "class-descriptions" in path.name:
            text = read_text(path, "a table of classes", on_notice=found.on_notice)
            for _, cells in rows_of(text.splitlines(), ","):
                if len(cells) > 1:
                    names[cells[0]] = cells[1]
    return names


def _has_scores(table: Table) -> bool:
    """Open Images gives its labels a confidence too, but that is 1."""
    scores = {table.cell(row, "score") for row in table.rows} - {""}
    return any(_NUMERIC.fullmatch(score) and number(score, "a score") not in (0, 1) for score in scores)


def _settle_classes(table: Table, display_names: Mapping[str, str], found: Collector) -> None:
    """Put names in place of codes. A table without classes has one, unless another column could be them."""
    if "class" in table.columns.named:
        position = table.columns.named["class"]
        for row in table.rows:
            row.cells[position] = display_names.get(row.cells[position], row.cells[position])
        return
    for position in table.columns.unknown:
        values = {row.cells[position] for row in table.rows} - {""}
        if len(values) > 1 and not all(map(_NUMERIC.fullmatch, values)):
            cause = f"there is no column of classes, unless it is {excerpt(table.headings.cells[position])}"
            raise PydnError(cause, line=table.headings.line, fix="Head that column `class`, or remove it.")
    found.note(f"this table has no column of classes, so its one class is called {ONLY_CLASS}", table.path)


def _add_images(table: Table, found: Collector) -> None:
    images: defaultdict[tuple[str, Side | None], list[Row]] = defaultdict(list)
    for row in table.rows:
        if name := table.cell(row, "image"):
            side = side_in(table.cell(row, "side")) or side_in(table.path.stem)
            images[name, side].append(row)
        else:
            found.faults.add_error(PydnError("this row names no image"), table.path, row.line)
    for (name, side), rows in images.items():
        if entry := _entry(rows, table, found):
            found.add(name, entry._replace(side=side))


def _entry(rows: Sequence[Row], table: Table, found: Collector) -> Entry | None:
    """Read an image's rows. Return None if any of them is bad."""
    errors_before = len(found.faults.errors)
    shapes = []
    sizes = set()
    for row in rows:
        with found.faults.collecting(table.path, row.line):
            shape = _shape(row, table)
            if shape is None:
                continue
            shapes.append(shape)
            sizes.add(_stated_size(row, table, shape))
            if shape.is_ignored:
                found.has_crowds |= table.cell(row, "crowd").lower() in _YES
                found.note("a crowd, or a box marked `difficult`, is left out", table.path)
    if len(found.faults.errors) > errors_before:
        return None
    sizes.discard(None)
    size = sizes.pop() if len(sizes) == 1 else None
    return Entry(table.path, shapes, size, doubt=table.columns.doubt)


def _shape(row: Row, table: Table) -> LabelShape | None:
    """Return a row's box. A row without numbers marks an image that has no objects."""
    width_of_header = len(table.headings.cells)
    if any(row.cells[width_of_header:]):
        cause = f"this row has {len(row.cells)} cells, and the header {width_of_header}"
        raise PydnError(cause, fix="Put quotes around a cell that holds the mark between cells.")
    if all(row.cells[position].lower() in _EMPTY for position in table.columns.box):
        return None

    numbers = _box_numbers(row, table)
    name = table.cell(row, "class") if "class" in table.columns.named else ONLY_CLASS
    is_ignored = any(table.cell(row, key).lower() in _YES for key in ("crowd", "difficult"))
    if table.columns.layout is Layout.POINTS:
        return around(name, numbers[0::2], numbers[1::2], is_ignored)
    x, y, width, height = numbers
    if table.columns.layout is Layout.CENTRE_AND_SIZE:
        return centred(name, x, y, width, height, is_ignored)
    return around(name, (x, x + width), (y, y + height), is_ignored)


def _box_numbers(row: Row, table: Table) -> list[float]:
    positions = table.columns.box
    if len(positions) > 1:
        return [number(row.cells[i], table.headings.cells[i], table.notation) for i in positions]
    words = _IN_A_LIST.findall(row.cells[positions[0]])
    if len(words) != 4:
        raise PydnError("this box does not have four numbers", fix="Write one box in each row.")
    return [number(word, "each part of a box") for word in words]


def _stated_size(row: Row, table: Table, shape: LabelShape) -> FrameSize | None:
    """Return the image's size. Some tables give the box's own under those headings."""
    width = number(table.cell(row, "width") or "0", "width", table.notation)
    height = number(table.cell(row, "height") or "0", "height", table.notation)
    gap_to_box = max(abs(shape.right - shape.left - width), abs(shape.bottom - shape.top - height))
    return (width, height) if gap_to_box > 1 else None


FORM = Form("CSV", describes, read)
