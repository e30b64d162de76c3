"""A project's folder as the place that its paths count from, and the record that `pydn new` keeps there."""

import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.reading import exists, reading, spellings

RECORD = "pydn.json"
STAMP = "filled in by `pydn new`"
"""In the first line of a project's cfg. It is all that marks a project without a record."""


@dataclass(frozen=True)
class Record:
    """What `pydn new` knows of a project that darknet's files cannot say."""

    data: str  # the name of the .data file
    made_in: str = ""  # the project's folder then, in full
    lists: dict[str, int] = field(default_factory=dict)  # the `checksum` of each list that it wrote
    links: dict[str, str] = field(default_factory=dict)  # for a link made for darknet, the folder it means
    source: str = ""  # the folder, zip or file that it was made of
    folder: str = ""  # the darknet set that this is, or became
    names: list[str] = field(default_factory=list)  # the classes that the cfg was made for
    start_is_trained: bool = False  # its starting weights are the last round's best

    def text(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


def checksum(text: bytes) -> int:
    """Of a file's lines, however they end."""
    return zlib.crc32(b"\n".join(text.splitlines()))


def read_record(folder: Path) -> Record | None:
    """None unless `pydn new` made a project in this folder."""
    if not exists(path := folder / RECORD):
        stamped = (data for data in sorted(folder.glob("*.data")) if _is_stamped(data.with_suffix(".cfg")))
        return next((Record(data.name) for data in stamped), None)
    with reading(path, "a project's record") as file:
        try:
            keys = json.load(file)
            links = {link: os.fspath(target) for link, target in keys["links"].items()}
            record = Record(os.fspath(keys["data"]), os.fspath(keys["made_in"]), dict(keys["lists"]), links)
            places = {key: os.fspath(keys.get(key, "")) for key in ("source", "folder")}
            names, is_trained = list(map(str, keys.get("names", []))), bool(keys.get("start_is_trained"))
            return replace(record, names=names, start_is_trained=is_trained, **places)
        except (ValueError, TypeError, KeyError, AttributeError):
            fix = "Correct it, or delete it."
            raise PydnError("this is not a record as `pydn new` writes one", path=path, fix=fix) from None


def _is_stamped(cfg: Path) -> bool:
    if not cfg.is_file():
        return False
    with reading(cfg, "a cfg file") as file:
        return STAMP.encode() in file.read(4096)


class Home:
    """A project's folder, which takes the place of darknet's working directory."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._root = folder, folder.resolve()
        self.record = read_record(folder)

    @classmethod
    def around(cls, file: Path) -> "Home | None":
        """That of the project which `pydn new` made in this file's folder, if any."""
        return home if (home := cls(file.parent)).record else None

    def locate(self, written: str, origin: Path) -> Path:
        """The file meant by a path in `origin`. If there is none, it is where the file should have been."""
        paths = [self._unlinked(path) for path in spellings(written)]
        tried = (place for path in paths for place in self._places(path, origin))
        return next(filter(exists, tried), None) or self._joined(paths[-1])

    def locate_all(self, lines: Sequence[str], origin: Path) -> list[Path]:
        """The files of a list. If the project was moved without them, they are where they always were.

        That is decided for the whole list, so that a copy of a data set never borrows from the original.
        """
        here = [self.locate(line, origin) for line in lines]
        if not (self.record and self.record.made_in) or any(map(exists, here)):
            return here
        paths = (self._unlinked(spellings(line)[-1]) for line in lines)
        there = [_normal(self.record.made_in / path) if ".." in path.parts else path for path in paths]
        return there if all(map(Path.is_absolute, there)) and any(map(exists, there)) else here

    def _unlinked(self, path: Path) -> Path:
        """Links are lost in many a copy, and on Windows, so the record is followed in their place."""
        for link, target in self.record.links.items() if self.record else ():
            if path.is_relative_to(link):
                return target / path.relative_to(link)
        return path

    def _places(self, path: Path, origin: Path) -> list[Path]:
        # As written for darknet, run from further up: data/obj/a.jpg, in a project called data.
        from_above = [
            self.folder.joinpath(*path.parts[depth:])
            for depth in range(1, len(path.parts))
            if path.parts[:depth] == self._root.parts[-depth:]
        ]
        return [self._joined(path), origin.parent / path, *from_above]

    def _joined(self, path: Path) -> Path:
        return _normal(self._root / path) if ".." in path.parts else self.folder / path


def _normal(path: Path) -> Path:
    """Without `..`, which would hide the folders that say where an image's labels are."""
    return Path(os.path.normpath(path))
