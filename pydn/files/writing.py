"""Writing files so that nothing is lost.

`replacing` writes every file: whole or not at all, and never over weights, which it first moves to a
numbered folder. Before its work, a command shows its destinations to a `Guard`, which knows its inputs.
"""

import filecmp
import logging
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pydn.errors import PydnError, argument
from pydn.files.kinds import Kind, kind_of
from pydn.files.reading import exists, identity, reading, reason, refuse_nul

log = logging.getLogger(__name__)

_STANDARD_STREAMS = (1, 2)
_PAUSES = (0.05, 0.15, 0.3, 0.5, 1, 1, 2)  # seconds
_LABEL_LINE = re.compile(rb"\W*\d+([ \t]+([01]?\.\d+|[01])){4}[ \t\r]*\n")


class Guard:
    """Keeps a command's outputs off label files and, unless it is forced, off its inputs under any name."""

    def __init__(self, *inputs: Path | None, force: bool = False) -> None:
        self.force = force
        self._inputs: set[tuple[int, int] | None] = set()
        self.protect(*inputs)

    def protect(self, *inputs: Path | None) -> None:
        self._inputs.update(identity(path) for path in inputs if path)

    def check(self, path: Path, *, must_be_new: str | None = None) -> Path:
        """Return `path` if it may be written. If the advice `must_be_new` is given, no file may be there."""
        if (file := identity(path)) and holds_labels(path):
            fix = "Write somewhere else."
            raise PydnError("this is a label file, so it is not overwritten", path=path, fix=fix)
        if file and not self.force:
            if file in self._inputs:
                fix = f"Write somewhere else, or add {argument('force')}."
                raise PydnError("this is one of the inputs, so it is not overwritten", path=path, fix=fix)
            if must_be_new:
                raise PydnError("this file exists already", path=path, fix=must_be_new)
        return path


@contextmanager
def replacing(
    path: Path, *, durable: bool = True, keep_weights: bool = True, suffix: str = ""
) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, creating its folder. A stream is written to as it is.

    The bytes go to a temporary name, which ends in `suffix`, and are renamed on success. `durable` waits for
    the disk first, so that even a power cut leaves the old file or the new one. Other weights at `path` are
    set aside, unless `keep_weights` is off.
    """
    refuse_nul(path)
    with _explaining_failure("write this file", path):
        if is_stream(path):
            # Opening /dev/stdout anew would empty the log that the shell appends it to.
            descriptor = _descriptor(path)
            with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as file:
                yield file
            return
        target = path.resolve() if path.is_symlink() else path
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp{suffix}")
        try:
            with _create_like(target, temporary) as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            if keep_weights and _holds_weights(target) and not filecmp.cmp(target, temporary, shallow=False):
                _set_aside([target])
            patiently(temporary.replace, target)
        finally:
            with suppress(OSError):
                temporary.unlink()


def is_stream(path: Path) -> bool:
    """Tell whether `path` is a device, a pipe, or a file that the process has open, as by `>> run.log`."""
    return exists(path) and not path.is_dir() and (not path.is_file() or _descriptor(path) is not None)


@contextmanager
def replacing_together(paths: Iterable[Path]) -> Iterator[None]:
    """Set a model's old files aside as one before new ones are written, since weights need their cfg."""
    old = [path for path in paths if exists(path) and path.is_file()]
    folder = _set_aside(old) if old else Path()
    yield
    for path in old:
        with suppress(OSError):
            shutil.copymode(folder / path.name, path)


def _set_aside(paths: Sequence[Path]) -> Path:
    folder = numbered_folder(paths[0].parent, "replaced")
    move_into(folder, paths)
    log.warning("What was in %s is kept in %s.", ", ".join(map(str, paths)), folder)
    return folder


def numbered_folder(parent: Path, name: str) -> Path:
    """Make the folder that `next_numbered` names."""
    with _explaining_failure("make a folder here", parent):
        folder = next_numbered(parent, name)
        folder.mkdir(parents=True)
    return folder


def next_numbered(parent: Path, name: str) -> Path:
    """Return `parent`/NAME-1, or the path with the number after the highest there."""
    endings = (path.name.removeprefix(f"{name}-") for path in parent.glob(f"{name}-*"))
    number = max((int(ending) for ending in endings if ending.isdecimal()), default=0) + 1
    return parent / f"{name}-{number}"


def move_into(folder: Path, paths: Iterable[Path]) -> None:
    for path in paths:
        with _explaining_failure(f"move this file to {folder}", path):
            place = numbered_folder(folder, "namesake") if exists(folder / path.name) else folder
            patiently(shutil.move, path, place / path.name)


def patiently(move: Callable[..., object], *paths: Path) -> None:
    """Windows moves or replaces no file that is open, as in a virus scanner or OneDrive, so wait a while."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            move(*paths)
            return
        time.sleep(pause)
    move(*paths)


def make_folder(folder: Path) -> None:
    """Make a folder. A command calls this first, so that it fails on a bad destination before its work."""
    with _explaining_failure("make this folder", folder):
        folder.mkdir(parents=True, exist_ok=True)


def holds_labels(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    with reading(path, "an earlier output") as file:
        return bool(_LABEL_LINE.match(file.read(256) + b"\n"))


def _holds_weights(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0 and kind_of(path) is Kind.WEIGHTS


def _descriptor(path: Path) -> int | None:
    """Return the open descriptor that `path` leads to: stdout, stderr, or the N of /dev/fd/N."""
    named = [int(path.name)] if path.parent.name == "fd" and path.name.isdecimal() else []
    for descriptor in (*named, *_STANDARD_STREAMS):
        with suppress(OSError):
            # Windows gives NUL, a console and a pipe the same number, 0.
            if (status := path.stat()).st_ino and os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _create_like(old: Path, new: Path) -> BinaryIO:
    """Open a new file with the old one's permissions and, if that is allowed, its group and owner."""
    if not old.exists():
        return new.open("xb")
    status = old.stat()
    file = open(new, "xb", opener=partial(os.open, mode=0o600))  # noqa: SIM115 (the caller closes it)
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        new.chmod(stat.S_IMODE(status.st_mode))
    return file


@contextmanager
def _explaining_failure(deed: str, path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PydnError(f"cannot {deed}: {reason(error)}", path=path) from error
