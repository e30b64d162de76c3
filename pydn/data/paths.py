"""The one resolver of the paths that are written in lists and .data files.

Paths are resolved a folder at a time, so a file that is missing from its folder stays missing: no namesake
from a folder with another path stands in for it.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from pydn.files.reading import exists, identity, spellings

_Folders = dict[Path, list[str]]
"""The names of some files, under their folder as it is written."""


@dataclass(frozen=True)
class Resolver:
    """Finds the files that written paths mean.

    A folder is looked for from `start`, and then beside the file that names it. If it is in neither place, it
    may be a folder of another machine, which is known here by the end of its path.
    """

    start: Path = Path()  # the working directory, as in darknet, or else the folder of a project or a set
    links: Mapping[str, str] = field(default_factory=dict)  # for each link made for darknet, what it means
    outer_starts: Sequence[Path] = ()  # for a project that has moved, where its paths with .. may count from

    def find(self, written: str, origin: Path) -> Path:
        """The file meant by a path in the file `origin`. If there is none, it is where it should be.

        One name alone is too little to know a folder by, unless its path is plainly another machine's.
        """
        if is_foreign(written):
            return self.find_all([written], origin)[0]
        path = self._spelt(written, origin)
        start = self._outer_start(_by_folder([path]))
        places = self._places(path.parent, [path.name], start, origin) or self._from_above(path)
        return (places or [self._joined(path.parent, start)])[0] / path.name

    def find_all(self, lines: Sequence[str], origin: Path, others: Iterable[str] = ()) -> list[Path]:
        """The files meant by the lines of `origin`.

        `others` are the lines of the set's other lists. They are only read if a folder is not found, so that
        a folder which they name is not taken for it.
        """
        paths = [self._spelt(line, origin) for line in lines]
        folders = _by_folder(paths)
        start = self._outer_start(folders)
        places = {folder: self._places(folder, names, start, origin) for folder, names in folders.items()}
        if not all(places.values()):
            folders = _by_folder(self._spelt(line, origin) for line in others) | folders
            places = {folder: self._places(folder, names, start, origin) for folder, names in folders.items()}
            places |= {folder: [place] for folder, place in self._relocated(folders, places, origin).items()}
        found = {folder: own or [self._joined(folder, start)] for folder, own in places.items()}
        return [_in_first(found[path.parent], path.name) for path in paths]

    def outer_start(self, lines: Iterable[str]) -> Path | None:
        """Where these paths count from if they lead out of a project."""
        return self._outer_start(_by_folder(map(Path, lines)))

    def _spelt(self, line: str, origin: Path) -> Path:
        """A line as a path. Its quotes and backslashes are taken literally only if there is such a file."""
        *literal, usual = spellings(line)
        for path in literal:
            if exists(self.start / path) or exists(origin.parent / path):
                return path
        return usual

    def _outer_start(self, folders: _Folders) -> Path | None:
        """Where the paths with .. count from. It is one place for all, so a copy of a set never borrows."""
        outer = {folder: names for folder, names in folders.items() if ".." in self._unlinked(folder).parts}
        for start in self.outer_starts:
            if any(_has_any(self._joined(folder, start), names) for folder, names in outer.items()):
                return start
        return self.outer_starts[0] if self.outer_starts else None

    def _places(self, folder: Path, names: list[str], outer_start: Path | None, origin: Path) -> list[Path]:
        """The folder as it is written, from the start and from the file, where it has any of its files."""
        places = [self._joined(folder, outer_start)]
        if not (outer_start and ".." in self._unlinked(folder).parts):
            places.append(origin.parent / folder)
        return [place for place in dict.fromkeys(places) if _has_any(place, names)]

    def _from_above(self, path: Path) -> list[Path]:
        """The folder of a path that was written for darknet to run further up: data/a.txt, in data itself."""
        parts, own = path.parent.parts, self.start.resolve().parts
        depths = (depth for depth in range(1, len(parts) + 1) if parts[:depth] == own[-depth:])
        places = (self.start.joinpath(*parts[depth:]) for depth in depths)
        return [place for place in places if exists(place / path.name)]

    def _joined(self, folder: Path, outer_start: Path | None) -> Path:
        """A folder counted from the start. In a project, it loses any .., which would hide its labels/."""
        folder = self._unlinked(folder)
        if ".." in folder.parts and (outer_start or self.start != Path()):
            return Path(os.path.normpath((outer_start or self.start.resolve()) / folder))
        return self.start / folder

    def _unlinked(self, folder: Path) -> Path:
        """Links are lost in many a copy, and on Windows, so what they mean is used in their place."""
        for link, target in self.links.items():
            if folder.is_relative_to(link):
                return target / folder.relative_to(link)
        return folder

    def _relocated(
        self, folders: _Folders, places: Mapping[Path, list[Path]], origin: Path
    ) -> dict[Path, Path]:
        """The folders of another machine, each with the one place here that fits it and no other."""
        bases = [origin.parent] if self.start == Path() else [origin.parent, self.start]
        fitting: dict[Path, Path] = {}
        for folder, names in folders.items():
            is_own = self.outer_starts and ".." in self._unlinked(folder).parts
            if places[folder] or is_own or (folder.is_absolute() and exists(folder)):
                continue
            ends = [end for base in bases for end in _ends(folder, base) if _has_any(end, names)]
            # A set that is one folder may have had another name. It must have every file, to be sure.
            flat = [base for base in bases if len(folders) == 1 and _has_any(base, names)]
            if len({identity(place) for place in (*ends, *flat)}) != 1:
                continue
            if ends or all(exists(flat[0] / name) for name in names):
                fitting[folder] = (ends or flat)[0]
        found = (own[0] for own in places.values() if own)
        uses = Counter(identity(place) for place in (*found, *fitting.values()))
        return {folder: place for folder, place in fitting.items() if uses[identity(place)] == 1}


def is_foreign(written: str) -> bool:
    """Whether this is a full path, of any system, into a folder that is not on this machine."""
    path = spellings(written)[-1]
    return bool(PureWindowsPath(path).anchor) and not exists(path.parent)


def relative(path: Path, start: Path) -> str:
    """An absolute path as counted from another. It stays in full only if it is on another drive."""
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def shortened(path: Path) -> Path:
    """An absolute path for a message: from the working directory on, if it lies in that."""
    return path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path


def _by_folder(paths: Iterable[Path]) -> _Folders:
    folders = defaultdict(list)
    for path in paths:
        folders[path.parent].append(path.name)
    return folders


def _in_first(folders: Sequence[Path], name: str) -> Path:
    """The file of this name in the first of the folders that has one, or else where it should be."""
    files = [folder / name for folder in folders]
    return files[0] if len(files) == 1 else next(filter(exists, files), files[0])


def _has_any(folder: Path, names: Collection[str]) -> bool:
    return exists(folder) and any(exists(folder / name) for name in names)


def _ends(folder: Path, base: Path) -> Iterator[Path]:
    """The places in `base` whose paths end as the folder's does. That may be `base` itself."""
    parts = [part for part in folder.parts[bool(PureWindowsPath(folder).anchor) :] if part != ".."]
    for first in range(len(parts)):
        yield base.joinpath(*parts[first:])
    if folder.name == base.resolve().name:
        yield base
