"""A project as it is now: its record, with all that the user has changed in its lists and names since."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from pydn.data.data_file import DIFFICULT_KEYS, DataFile
from pydn.data.dataset import SIDES, Side
from pydn.data.home import Home
from pydn.data.paths import relative
from pydn.data.record import VERSION, Entry, Record, Source
from pydn.files.reading import exists
from pydn.formats.lists import read_names
from pydn.projects.layout import CONVERTED, OwnFiles

LIST_KEYS = (*SIDES, *DIFFICULT_KEYS.values())


@dataclass(frozen=True)
class Contents:
    """What a sync starts from. All paths in strings count from `root`, where the project is now."""

    root: Path
    record: Record
    data: DataFile | None = None  # None for a project that does not exist yet
    entries: list[Entry] = field(default_factory=list)
    lists: dict[str, list[str]] = field(default_factory=dict)  # the images of each list, by its key
    names: list[str] = field(default_factory=list)  # in the names file, which the user may have edited
    is_lost: bool = False  # see `Home.is_lost`

    @property
    def name(self) -> str:
        """The stem of the project's .data file and cfg."""
        return Path(self.record.data).stem

    def place(self, written: str) -> Path:
        return Path(os.path.normpath(self.root / written))

    def written(self, path: Path) -> str:
        """An absolute path as the record and the lists give it."""
        if path.name in self.root.parts and self.root.is_relative_to(path):  # it may get another name
            return relative(path, self.root)
        folder = path.parent
        if folder not in self._written_folders:
            self._written_folders[folder] = relative(folder, self.root)
        written_folder = self._written_folders[folder]
        return path.name if written_folder == "." else f"{written_folder.removesuffix('/')}/{path.name}"

    @cached_property
    def _written_folders(self) -> dict[Path, str]:
        return {}

    @cached_property
    def own_files(self) -> OwnFiles:
        return own_files(self.root, self.record, self.data)


def no_contents(root: Path) -> Contents:
    """What a new project is synced from."""
    # darknet drops the spaces in a .data file, and cuts a cfg's name at its first dot.
    name = re.sub(r"[^\w-]+", "-", root.name).strip("-") or "project"
    return Contents(root, Record(f"{name}.data", version=VERSION))


def read_contents(home: Home, data: DataFile) -> Contents:
    """Read a project. One of an earlier version, or that darknet's user laid out, has no entries yet."""
    record = home.record or Record(data.path.name, version=0)
    contents = Contents(home.root, record, data)

    def rebased(written: str) -> str:
        return relative(home.place(written), home.root) if written.startswith("..") else written

    entries, sources = home.entries, record.sources
    if home.outer_starts[0] != home.root:
        entries = [replace(one, path=rebased(one.path), source=rebased(one.source)) for one in entries]
        sources = [_rebased_source(source, rebased) for source in sources]
    lists = {
        key: [contents.written(home.absolute(image)) for _, image in data.images(key)]
        for key in LIST_KEYS
        if getattr(data, key) and exists(data.locate(getattr(data, key)))
    }
    names_file = names_file_of(data)
    names = read_names(names_file) if names_file and exists(names_file) else record.names
    return Contents(home.root, replace(record, sources=sources), data, entries, lists, names, home.is_lost)


def with_list_edits(entries: list[Entry], lists: dict[str, list[str]]) -> list[Entry]:
    """The entries as the lists have them now, and one more for each image that the user has listed.

    An image that was taken out of its list is struck. If the whole list was deleted, its images lose their
    side, and get one as new images do.
    """
    listed: dict[str, Side] = {file: side for side in reversed(SIDES) for file in lists.get(side, ())}
    edited = []
    for entry in entries:
        if entry.state != "away" and entry.file in listed:
            entry = replace(entry, side=listed.pop(entry.file), state="listed")
        elif entry.state == "listed":
            entry = replace(entry, state="struck") if entry.side in lists else replace(entry, side=None)
        edited.append(entry)
    return edited + [Entry(file, side=side) for file, side in listed.items()]


def names_key(data: DataFile) -> str:
    """The key of the file that names the classes of the labels."""
    return "labels" if data.labels else "names"


def names_file_of(data: DataFile) -> Path | None:
    written = getattr(data, names_key(data))
    return data.companion(written) if written else None


def own_files(root: Path, record: Record, data: DataFile | None) -> OwnFiles:
    """The names file is the project's own, unless it came with a set that shares the folder."""
    if data is None:
        return OwnFiles(root, set())
    names = {CONVERTED, data.path.name, "pydn-images.json"}
    names |= {Path(getattr(data, key)).name for key in LIST_KEYS if getattr(data, key)}
    names_file = names_file_of(data)
    if names_file and names_file.name.startswith(data.path.stem) and names_file.suffix == ".names":
        names |= {names_file.name} - {source.names_file for source in record.sources}
    return OwnFiles(root, names)


def _rebased_source(source: Source, rebased: Callable[[str], str]) -> Source:
    places = {key: rebased(getattr(source, key)) for key in ("path", "folder", "names_file")}
    return replace(source, **places)
