"""The files of a set, which are listed once for all of its readers."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from pydn.data.faults import Faults
from pydn.data.paths import Resolver
from pydn.errors import PydnError
from pydn.files.reading import exists, files_under, spellings
from pydn.vision.images import is_image

LABEL_FOLDER = re.compile(r"ann(os?|ots?|otations?)?|labels?|jsons?|xmls?", re.IGNORECASE)

NOT_UNICODE = re.compile("[\ud800-\udfff]")  # how Python keeps the bytes of a name that it cannot decode


def root_of(file: Path) -> Path:
    """Return the folder of the set that a file describes."""
    folder = file.parent.resolve()
    return folder.parent if LABEL_FOLDER.fullmatch(folder.name) else folder


class Folder:
    """A set's files, by absolute path. Nothing outside it is used if it `is_closed`, as a zip's is."""

    def __init__(
        self,
        root: Path,
        store: Path,
        faults: Faults,
        skips: Callable[[Path], bool] = lambda path: False,
        *,
        is_closed: bool = False,
    ) -> None:
        self.root = root.resolve()
        self.store = store.resolve()
        self.faults = faults
        self.is_closed = is_closed
        self._skips = skips
        self.images: list[Path] = []
        self.others: list[Path] = []  # the files that are not images
        for path in self.files_in(self.root):
            if not is_image(path):
                self.others.append(path)
            elif NOT_UNICODE.search(str(path), len(str(self.root))):
                cause = "this image's path is not Unicode, so no list can name it"
                faults.add_error(PydnError(cause, path=path, fix="Rename it, or its folder."))
            else:
                self.images.append(path)

    @cached_property
    def stems(self) -> set[str]:
        """The names of the images, without their suffixes."""
        return {image.stem for image in self.images}

    def files_in(self, folder: Path) -> list[Path]:
        files = files_under(folder, lambda inner: inner == self.store or self._skips(inner))
        return [path for path in files if not self._skips(path)]

    def holds(self, path: Path) -> bool:
        return path.parts[: len(self.root.parts)] == self.root.parts

    def folders_to(self, file: Path) -> tuple[str, ...]:
        """Return the names of the folders between the root and a file."""
        return file.parts[len(self.root.parts) : -1] if self.holds(file) else ()

    def find_inside(self, lines: Sequence[str], origin: Path, others: Sequence[str] = ()) -> list[Path]:
        """Find the paths of the file `origin` in this folder, as if they were another machine's.

        A file that is not found is where it should be.
        """
        return Resolver(self.root).find_all(list(map(_inner, lines)), origin, map(_inner, others))

    def find_outside(self, written: str, origin: Path) -> Path | None:
        """Find a path of the file `origin` just as it is written, which may be outside this folder."""
        path = as_written(written, origin)
        return None if self.is_closed or not exists(path) else path


def as_written(written: str, origin: Path) -> Path:
    """Return a path that counts from the folder of the file `origin`."""
    return Path(os.path.normpath(origin.parent / spellings(written)[-1]))


def _inner(written: str) -> str:
    """Return a path without the parts that could lead out of a folder."""
    path = PureWindowsPath(spellings(written)[-1])
    return "/".join(part for part in path.parts if part not in ("..", path.anchor))
