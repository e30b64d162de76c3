"""Finding and opening files, with the operating system's failures put in the user's terms."""

import os
import re
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BufferedReader
from pathlib import Path

from pydn.errors import PydnError, did_you_mean

PathLike = str | os.PathLike[str]

_SMALL_BYTES = 1 << 16
_NEIGHBOURS = 50  # on each side of a missing name


@contextmanager
def reading(path: Path, kind: str) -> Iterator[BufferedReader]:
    """Open a file that should be `kind`, such as "a cfg file"."""
    refuse_nul(path)
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise missing(path, kind) from None
    except OSError as error:
        if exists(path) and path.is_dir():
            raise PydnError(f"this is a folder, not {kind}", path=path) from None
        raise PydnError(f"cannot read {kind}: {reason(error)}", path=path) from error


def read_at_most(file: BufferedReader, count: int) -> bytes:
    """Read up to `count` bytes. Unlike `file.read`, this does not first allocate them all, which is slow."""
    head = file.read(min(count, _SMALL_BYTES))
    return head + file.read(count - len(head)) if len(head) == _SMALL_BYTES else head


def missing(path: Path, kind: str) -> PydnError:
    """Make the error for a file that is not there. It offers the nearest name in the same folder.

    A list may name thousands of such files, so each is compared only with its neighbours in the alphabet.
    """
    try:
        folder = path.parent.absolute()
        status = folder.stat()
        names = _sorted_names(folder, (status.st_ino, status.st_mtime_ns, status.st_size))
    except (OSError, ValueError):
        names = []
    place = bisect(names, path.name)
    fix = did_you_mean(path.name, names[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS])
    return PydnError(f"no such file (expected {kind})", path=path, fix=fix)


@lru_cache(maxsize=8)
def _sorted_names(folder: Path, version: object) -> list[str]:
    """List a folder once for each `version` of it."""
    return sorted(entry.name for entry in folder.iterdir())


def exists(path: Path) -> bool:
    """Tell whether anything is at `path`. Unlike with `Path.exists`, a name that is too long is absent."""
    return os.path.exists(path)  # noqa: PTH110


def identity(path: Path) -> tuple[int, int] | None:
    """Return what all names of one file have in common, or None if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    # On Windows, some network and cloud drives number every file 0.
    return status.st_dev, status.st_ino or hash(os.path.normcase(os.path.realpath(path)))


def files_under(folder: Path, skips: Callable[[Path], bool] = lambda inner: False) -> list[Path]:
    """List a folder's own files, and then those of each subfolder that it does not `skip`, at any depth.

    Hidden files and folders are left out: macOS leaves a ._photo.jpg, which is no image, beside photo.jpg.
    """
    # os.walk would not notice a link that leads back up, and rglob would not follow a link to a folder.
    files: list[Path] = []
    pending = [folder]
    visited = set()
    while pending:
        current = pending.pop()
        if identity(current) in visited:
            continue
        visited.add(identity(current))
        file_names, folder_names = _names_in(current)
        files += [current / name for name in file_names]
        subfolders = [current / name for name in reversed(folder_names)]
        pending += [inner for inner in subfolders if not skips(inner)]
    return files


def _names_in(folder: Path) -> tuple[list[str], list[str]]:
    """Return the sorted names of a folder's visible files, and those of its visible subfolders."""
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith("."):
                    # Only a link needs another look, and that must not fail if it leads nowhere.
                    is_folder = Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()
                    (folders if is_folder else files).append(entry.name)
    except OSError as error:
        raise PydnError(f"cannot read this folder: {reason(error)}", path=folder) from error
    return sorted(files, key=os.path.normcase), sorted(folders, key=os.path.normcase)


def natural_order(path: str) -> list[str]:
    """Return a key to sort by, with which frame2 comes before frame10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path)]


def locate(written: str, origin: Path | None = None) -> Path:
    """Find the file meant by a path written inside the file `origin`, or typed if there is no origin.

    A relative path is tried against the working directory, as darknet does, then beside `origin`.
    If nothing is found, the result is the path as written, so that the error names what the user wrote.
    """
    paths = spellings(written)
    beside = [origin.parent / path for path in paths] if origin else []
    return next(filter(exists, paths + beside), paths[-1])


def spellings(written: str) -> list[Path]:
    """List what a path may mean, the most literal first. Quotes, `~` and backslashes are understood."""
    text = written.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    texts = dict.fromkeys([written, text, text.replace("\\", "/")])
    return [Path(os.path.expanduser(text)) for text in texts]  # noqa: PTH111 (never raises)


def locate_companion(written: str, origin: Path) -> Path:
    """Find a model's names or tree file as `locate` does, or else by its bare name.

    Such files travel with a model, whose folders are rarely laid out as they were on its author's machine.
    The folder above `origin`'s is tried too: darknet's cfg/ and data/ lie side by side.
    """
    path = locate(written, origin)
    above = origin.absolute().parent.parent
    return next(filter(exists, [path, origin.parent / path.name, above / path, above / path.name]), path)


def refuse_nul(path: Path) -> None:
    if "\0" in str(path):
        raise PydnError("a path cannot hold a NUL character", path=repr(str(path)))


def reason(error: OSError) -> str:
    """Word the operating system's failure as the end of a sentence."""
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "a part of its path is a file, not a folder"
    return (error.strerror or str(error)).lower()
