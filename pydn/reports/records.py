"""Writing what a model makes of each image or frame, as JSON or as CSV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from pydn.files.records import record_file
from pydn.files.suffixes import checked_suffix, format_suffix
from pydn.formats.results import json_array
from pydn.reports.spreadsheets import BYTE_ORDER_MARK, Row, csv_text

SUFFIXES = (".json", ".csv")


class Place(NamedTuple):
    """Which image or frame a record is about. An image has a file, and a frame has a time."""

    frame_id: int  # from 1
    filename: str | None = None
    seconds: float | None = None

    def fields(self) -> dict[str, str | float]:
        """The fields that a record starts with."""
        fields: dict[str, str | float] = {"frame_id": self.frame_id}
        if self.filename is not None:
            fields["filename"] = self.filename
        if self.seconds is not None:
            fields["seconds"] = round(self.seconds, 3)
        return fields


class Record(Protocol):
    """What a model makes of one image or frame."""

    @property
    def place(self) -> Place: ...

    def json(self) -> str:
        """The record as a JSON object, with the fields of its place."""

    def headings(self) -> list[str]:
        """The names of the cells in its `rows`."""

    def rows(self) -> list[Row]:
        """A row for each result, without the fields of its place."""


def results_suffix(path: Path) -> str:
    """The format of a file of results. A name that asks for none, such as /dev/stdout, gets JSON."""
    return checked_suffix(path, SUFFIXES, "End the name with .json or .csv.") or ".json"


def names_results(path: Path) -> bool:
    """Whether a name asks for results, and not for a picture or a video."""
    return format_suffix(path) in SUFFIXES


@contextmanager
def recording(path: Path | None) -> Iterator[Callable[[Record], None]]:
    """Give a function that adds a record to the file at `path`, or that does nothing without one."""
    if path is None:
        yield lambda record: None
    elif results_suffix(path) == ".json":
        with json_array(path) as array:
            yield lambda record: array.add(record.json())
    else:
        with record_file(path, BYTE_ORDER_MARK) as table:
            yield lambda record: table.add(_as_csv(record, with_headings=table.count == 0))


def _as_csv(record: Record, *, with_headings: bool) -> str:
    place = record.place.fields()
    rows: list[Row] = [[*place, *record.headings()]] if with_headings else []
    rows += [[*place.values(), *row] for row in record.rows()]
    return csv_text(rows)
