"""Finding an export's images by the names that its labels give them, which are seldom usable paths."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from pydn.data.readers.folder import LABEL_FOLDER, Folder
from pydn.data.readers.splits import side_in, side_of
from pydn.vision.images import is_image

_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)(?=.)")  # Label Studio adds one at each upload
_LOCAL_FILE = "?d="  # in Label Studio's address of a local file, before its path

_Namesakes = Mapping[Hashable, set[Path]]
"""Of the images with one stem, those that have each clue. All have the clue None."""


class Match(NamedTuple):
    """The images that a name may mean, and how many clues speak for them."""

    images: list[Path]
    strength: int = 0


class ImageIndex:
    """A folder's images by name. Namesakes are told apart by clues, such as their folders and their sides."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._namesakes: dict[str, _Namesakes] = {}

    def find(self, written: str, origin: Path) -> Match:
        """Find the image that the file `origin` means, whatever has become of its folders, case and suffix.

        One in the set's folder comes before one elsewhere, so that a copy never borrows from the original.
        """
        for folders, name in _spellings(written):
            match = self._best(name, folders, origin)
            if match.images:
                return match
        path = self._folder.find_outside(written, origin)
        return Match([path] if path and is_image(path) else [])

    def _best(self, name: str, folders: Sequence[str], origin: Path) -> Match:
        """Each clue in turn narrows down the images of that name, unless it would leave none."""
        stem = _plain(Path(name).stem if is_image(Path(name)) else name)
        if stem not in self._by_stem:
            return Match([])
        having = self._namesakes_of(stem)
        around = self._folder.folders_to(origin)
        is_own_file = _plain(origin.stem) == stem
        side = (None if is_own_file else side_in(origin.stem)) or side_of(around)

        # With images in cam1/ or train/, a namesake elsewhere cannot stand in for one that is missing there.
        homes = folders or (around if is_own_file else ())
        needed: list[Hashable] = []
        if homes and not LABEL_FOLDER.fullmatch(homes[-1]):
            needed.append(_plain(homes[-1]))
        if side and not folders:
            needed.append(("side", side))
        if any(clue in self._all_clues and clue not in having for clue in needed):
            return Match([])

        words = [*reversed(folders), *reversed(around), *re.split(r"[_.-]", origin.stem)]
        clues = [
            Path(os.path.normpath(origin.parent.joinpath(*folders))),
            *map(_plain, words),
            ("side", side),
            *("jpegimages", "images"),  # as opposed to masks and previews
            ("beside", origin.parent.parent),
            ("name", name),
        ]
        candidates = having.get(("name", _plain(name))) or having[None]
        strength = 0
        for clue in clues:
            if narrowed := candidates & having.get(clue, set()):
                candidates = narrowed
                strength += 1
        return Match(sorted(candidates), strength)

    def _namesakes_of(self, stem: str) -> _Namesakes:
        if stem in self._namesakes:
            return self._namesakes[stem]
        having = defaultdict(set)
        for image in self._by_stem[stem]:
            names = ("name", image.name), ("name", _plain(image.name))
            for clue in (None, *names, *self._folder_clues[image.parent]):
                having[clue].add(image)
        if len(self._by_stem[stem]) > 1:  # only these are asked for again and again
            self._namesakes[stem] = having
        return having

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        images = defaultdict(list)
        for image in self._folder.images:
            images[_plain(image.stem)].append(image)
        return dict(images)

    @cached_property
    def _folder_clues(self) -> dict[Path, list[Hashable]]:
        """The clues that all images of a folder share."""
        clues: dict[Path, list[Hashable]] = {}
        for parent, image in {image.parent: image for image in self._folder.images}.items():
            names = self._folder.folders_to(image)
            clues[parent] = [parent, ("beside", parent.parent), ("side", side_of(names)), *map(_plain, names)]
        return clues

    @cached_property
    def _all_clues(self) -> set[Hashable]:
        return {clue for clues in self._folder_clues.values() for clue in clues}


def _spellings(written: str) -> Iterator[tuple[list[str], str]]:
    """Yield the folders and the name of a path: as it stands, as a web address, and as it was uploaded."""
    address = written.rpartition(_LOCAL_FILE)[2].partition("?")[0]
    for text in dict.fromkeys([written, unquote(address)]):
        *folders, name = PureWindowsPath(text.strip()).parts or ("",)
        yield folders, name
    while prefix := _UPLOAD_PREFIX.match(name):
        name = name[prefix.end() :]
        yield folders, name


def _plain(name: str) -> str:
    """Windows ignores case, and macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).casefold()
