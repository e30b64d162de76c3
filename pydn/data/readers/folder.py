"""An export's files, and finding an image among them by a path that was written on another machine."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from pydn.data.readers.splits import split_in, split_of
from pydn.files.reading import exists, files_under, spellings

LABEL_FOLDER = re.compile(r"ann(os?|ots?|otations?)?|labels?|jsons?|xmls?", re.IGNORECASE)

_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)(?=.)")  # Label Studio adds one at each upload


class Match(NamedTuple):
    """The images that a path may mean, and how many clues speak for them."""

    images: list[Path]
    strength: int = 0


class Folder:
    """An export's files, by absolute path. Nothing outside is used if it `is_closed`, as a zip's is."""

    def __init__(
        self,
        root: Path,
        store: Path,
        is_image: Callable[[Path], bool],
        skips: Callable[[Path], bool] = lambda path: False,
        *,
        is_closed: bool = False,
    ) -> None:
        self.root, self.store = root.resolve(), store.resolve()
        self.is_image, self.is_closed = is_image, is_closed
        self._skips = skips
        self.files = self.files_in(self.root)
        self.images = list(filter(is_image, self.files))

    def files_in(self, folder: Path) -> list[Path]:
        files = files_under(folder, lambda inner: inner == self.store or self._skips(inner))
        return [path for path in files if not self._skips(path)]

    def holds(self, path: Path) -> bool:
        return path.parts[: len(self.root.parts)] == self.root.parts

    def folders_to(self, file: Path) -> tuple[str, ...]:
        """The names of the folders between the root and a file."""
        return file.parts[len(self.root.parts) : -1] if self.holds(file) else ()

    def as_written(self, written: str, start: Path) -> Path | None:
        """What is at a path that counts from the folder `start`, if anything is."""
        paths = (Path(os.path.normpath(start / path)) for path in spellings(written))
        allowed = (path for path in paths if self.holds(path) or not self.is_closed)
        return next(filter(exists, allowed), None)

    def find(self, written: str, origin: Path) -> Match:
        """The image that the file `origin` means, whatever has become of its folders, case and suffix.

        One in this folder comes before one elsewhere, so that a copy never borrows from the original.
        """
        *folders, name = PureWindowsPath(written.strip()).parts or ("",)
        for spelling in self._spellings(name):
            if (match := self._best(spelling, folders, origin)).images:
                return match
        path = self.as_written(written, origin.parent)
        return Match([path] if path and self.is_image(path) else [])

    def _spellings(self, name: str) -> Iterator[str]:
        yield name
        yield (name := unquote(name))
        while prefix := _UPLOAD_PREFIX.match(name):
            yield (name := name[prefix.end() :])

    def _best(self, name: str, folders: list[str], origin: Path) -> Match:
        """Each clue in turn narrows down the images of that name, unless it would leave none."""
        stem = _plain(Path(name).stem if self.is_image(Path(name)) else name)
        candidates = self._index.get((stem, ("name", _plain(name)))) or self._index.get((stem, None))
        if not candidates:
            return Match([])
        around = self.folders_to(origin)
        split = split_in(origin.stem) if _plain(origin.stem) != stem else None
        split = split or split_of(around)
        # With images in cam1/ or train/, a namesake elsewhere cannot stand in for one that is missing there.
        homes = folders or (around if _plain(origin.stem) == stem else ())
        if homes and not LABEL_FOLDER.fullmatch(homes[-1]) and self._lacks(stem, _plain(homes[-1])):
            return Match([])
        if split and not folders and self._lacks(stem, ("split", split)):
            return Match([])
        words = [*reversed(folders), *reversed(around), *re.split(r"[_.-]", origin.stem)]
        clues = [
            Path(os.path.normpath(origin.parent.joinpath(*folders))),
            *map(_plain, words),
            ("split", split),
            *("jpegimages", "images"),  # as opposed to masks and previews
            ("name", name),
        ]
        strength = 0
        for clue in clues:
            if narrowed := candidates & self._index.get((stem, clue), set()):
                candidates, strength = narrowed, strength + 1
        return Match([self.images[position] for position in sorted(candidates)], strength)

    def _lacks(self, stem: str, clue: Hashable) -> bool:
        """Whether some images have this clue, but none of this stem."""
        return clue in self._clues and (stem, clue) not in self._index

    @cached_property
    def _index(self) -> dict[tuple[str, Hashable], set[int]]:
        """For a stem and a clue, the images that have both. Every image has the clue None."""
        index: defaultdict[tuple[str, Hashable], set[int]] = defaultdict(set)
        for position, image in enumerate(self.images):
            folders, stem = self.folders_to(image), _plain(image.stem)
            names = ("name", image.name), ("name", _plain(image.name))
            for clue in (None, image.parent, *names, *map(_plain, folders), ("split", split_of(folders))):
                index[stem, clue].add(position)
        return dict(index)

    @cached_property
    def _clues(self) -> set[Hashable]:
        return {clue for _, clue in self._index}


def _plain(name: str) -> str:
    """Windows ignores case, and macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).casefold()
