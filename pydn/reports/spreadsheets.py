"""Writing CSV that a spreadsheet opens rightly, and in which the user's text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydn.files.writing import replacing
from pydn.reports.text import inert

Row = Sequence[str | float | None]

BYTE_ORDER_MARK = "\ufeff"
"""This tells Excel that a file is in UTF-8."""


def csv_text(rows: Iterable[Row]) -> str:
    """Rows as lines of CSV. Every text is in quotes, and None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow([inert(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Row]) -> None:
    """Write a whole table."""
    text = BYTE_ORDER_MARK + csv_text([headings, *rows])
    with replacing(path, durable=False) as file:
        file.write(text.encode())
