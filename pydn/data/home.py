"""A project's folder, which takes the place of darknet's working directory."""

import os
import zlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydn.data.paths import Resolver
from pydn.files.change import finish_change
from pydn.files.reading import exists, reading

if TYPE_CHECKING:
    from pydn.data.record import Entry, Record

RECORD = "pydn.json"
STAMP = "filled in by `pydn new`"
"""In the first line of a project's cfg. It is all that marks a project without a record."""

_HEAD_BYTES = 1 << 16


class Home:
    """The folder that a project's paths count from. `record` is None unless `pydn new` made it."""

    def __init__(self, folder: Path) -> None:
        finish_change(folder)
        self.folder = folder
        self.root = folder.resolve()
        self.record = record_in(folder)

    @cached_property
    def entries(self) -> list["Entry"]:
        return self.record.entries(self.folder / RECORD) if self.record else []

    @cached_property
    def resolver(self) -> Resolver:
        if self.record is None:
            return Resolver(self.folder)
        return Resolver(self.folder, self.record.links, self.outer_starts)

    @cached_property
    def outer_starts(self) -> list[Path]:
        """Where the paths that lead out of the folder may count from, the likelier place first.

        A project may have been moved with its data, or alone. Its landmarks tell which or, if all of those
        have changed, a source that has stayed behind.
        """
        if not (self.record and self.record.made_in) or Path(self.record.made_in) == self.root:
            return [self.root]
        starts = [self.root, Path(self.record.made_in)]
        for start in starts:
            places = ((_joined(start, path), mark) for path, mark in self.record.landmarks.items())
            if any(place.is_file() and landmark(place) == mark for place, mark in places):
                return [start]
        has_left = not exists(starts[1] / RECORD)
        outer = [source.path for source in self.record.sources if source.path.startswith("..")]
        has_left_data = has_left and any(exists(_joined(starts[1], path)) for path in outer)
        return starts[1:] if has_left_data else starts

    @property
    def is_lost(self) -> bool:
        """Whether the project has moved, and finds none of its landmarks. Its neighbours may be strangers."""
        return bool(self.record and self.record.landmarks) and len(self.outer_starts) > 1

    @property
    def sets_in_place(self) -> list[Path]:
        """The folders of the sources whose label files have the project's own numbers."""
        sources = self.record.sources if self.record else []
        return [self.place(source.folder) for source in sources if source.is_in_place]

    def place(self, written: str) -> Path:
        """The absolute path that a path of the record means."""
        return _joined(self.outer_starts[0] if written.startswith("..") else self.root, written)

    def absolute(self, path: Path) -> Path:
        """A path from the resolver, spelt as `place` would give it."""
        if path.is_absolute() and self.folder == self.root:
            return path
        inside = path.is_relative_to(self.folder) and not (path.is_absolute() and self.folder == Path())
        return _joined(self.root, path.relative_to(self.folder)) if inside else _joined(Path.cwd(), path)


def record_in(folder: Path) -> "Record | None":
    """The record of the project that `pydn new` made in a folder, if it made one."""
    if exists(folder / RECORD):
        from pydn.data.record import read_record

        return read_record(folder / RECORD)
    for data in sorted(folder.glob("*.data")):
        if _is_stamped(data.with_suffix(".cfg")):
            from pydn.data.record import Record

            return Record(data.name, version=0)
    return None


def checksum(text: bytes) -> int:
    """A checksum of a file's lines, however they end."""
    return zlib.crc32(b"\n".join(text.splitlines()))


def landmark(path: Path) -> int:
    """A checksum of a file's first bytes, which tells it from a namesake."""
    with reading(path, "a file of the project's set") as file:
        return zlib.crc32(file.read(_HEAD_BYTES))


def _is_stamped(cfg: Path) -> bool:
    if not cfg.is_file():
        return False
    with reading(cfg, "a cfg file") as file:
        return STAMP.encode() in file.readline()


def _joined(start: Path, path: str | Path) -> Path:
    return Path(os.path.normpath(os.path.join(start, path)))  # noqa: PTH118 (this runs for every image)
