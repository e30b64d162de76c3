"""Changing many files of a folder at once, so that a kill or a full disk leaves the old folder or the new.

All new files are first written into a hidden folder, with a journal of the files that are to move. Renaming
that hidden folder commits the change. What is left is to move files into place, which needs no more room and
can be repeated, so whoever opens the folder next finishes it.
"""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.locks import locked
from pydn.files.reading import exists, reason
from pydn.files.writing import patiently

log = logging.getLogger(__name__)

LOCK = ".pydn-change.lock"

_STAGED, _COMMITTED = ".pydn-staged", ".pydn-committed"
_FILES, _SPARE, _JOURNAL = "files", "spare", "moves.json"  # in either of those
_NUMBERED = re.compile(r".+-\d+")


class Change:
    """The files to write, move and remove in a folder. None of it shows before `commit`.

    Paths are absolute. Moves and removals come first, so a file may move away and be written anew.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_committed = False
        self.notices: list[str] = []  # what the user is told once it is made
        self._stage = folder / _STAGED
        self._moves: list[tuple[Path, Path]] = []
        self._folders: set[Path] = set()  # that have been made

    def staged(self, path: Path) -> Path:
        """Where the caller may write what is to become a file of the folder."""
        place = self._stage / _FILES / path.relative_to(self.folder)
        if place.parent not in self._folders:
            place.parent.mkdir(parents=True, exist_ok=True)
            self._folders.add(place.parent)
        return place

    def write(self, path: Path, content: bytes, *, durable: bool = True) -> Path:
        """Stage a file, and return where it waits. It keeps the permissions of the one that it replaces."""
        place = self.staged(path)
        with place.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(path, place)
        return place

    def link(self, path: Path, original: Path) -> None:
        """Stage a hard link to a file, or a copy where the file system allows no link."""
        place = self.staged(path)
        try:
            place.hardlink_to(original.resolve() if original.is_symlink() else original)
        except OSError:  # another drive, another user's file, or FAT
            shutil.copyfile(original, place)

    def keep(self, path: Path, content: bytes) -> None:
        """Write a file into a numbered folder of things that are set aside, which may lie anywhere."""
        spare = self._spare()
        spare.write_bytes(content)
        self.move(spare, path)

    def move(self, path: Path, target: Path) -> None:
        """Move a file to a new place in this folder, or in a numbered folder of things that are set aside."""
        self._moves.append((path, target))

    def remove(self, path: Path) -> None:
        self.move(path, self._spare())

    def commit(self) -> None:
        """Make the change, which from its first step on cannot be lost."""
        self._stage.mkdir(exist_ok=True)
        moves = [[self._as_committed(path) for path in move] for move in self._moves]
        with (self._stage / _JOURNAL).open("w") as file:
            json.dump(moves, file)
            file.flush()
            os.fsync(file.fileno())
        patiently(self._stage.rename, self.folder / _COMMITTED)
        self.is_committed = True
        _carry_out(self.folder)
        for notice in self.notices:
            log.warning("%s", notice)

    def _spare(self) -> Path:
        (self._stage / _SPARE).mkdir(parents=True, exist_ok=True)
        return self._stage / _SPARE / str(len(self._moves))

    def _as_committed(self, path: Path) -> str:
        """A path for the journal. It counts from the folder, which may be moved before it is next opened."""
        if path.is_relative_to(self._stage):
            return str(_COMMITTED / path.relative_to(self._stage))
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)


@contextmanager
def changing(folder: Path) -> Iterator[Change]:
    """Have an existing folder to this process alone, for a change that is dropped unless it is committed."""
    busy = PydnError("another command is changing this project", path=folder, fix="Wait for it to end.")
    root = folder.resolve()
    with _explaining_failure(folder), locked(root / LOCK, busy):
        if exists(root / _COMMITTED):
            _carry_out(root)
        shutil.rmtree(root / _STAGED, ignore_errors=True)
        try:
            yield Change(root)
        finally:
            shutil.rmtree(root / _STAGED, ignore_errors=True)


def finish_change(folder: Path) -> None:
    """Carry out a change that was committed but cut short. Call this before reading the folder's files."""
    if exists(folder / _COMMITTED):
        with _explaining_failure(folder), locked(folder / LOCK, busy=None):
            if exists(folder / _COMMITTED):
                _carry_out(folder.resolve())


def _carry_out(folder: Path) -> None:
    """Every step is harmless to repeat, and the journal goes before any moved file's place is taken."""
    stage = folder / _COMMITTED
    if exists(stage / _JOURNAL):
        for path, target in _read_journal(stage / _JOURNAL, folder):
            if os.path.lexists(path):
                target.parent.mkdir(parents=True, exist_ok=True)
                patiently(shutil.move, path, target)
        (stage / _JOURNAL).unlink()
    if exists(stage / _FILES):
        _merge(stage / _FILES, folder)
    shutil.rmtree(stage)


def _read_journal(journal: Path, folder: Path) -> list[tuple[Path, Path]]:
    """The moves. A folder may come from anyone, so only those that `Change.move` allows are taken."""

    def is_allowed(path: Path, target: Path) -> bool:
        if path.is_relative_to(folder) and target.is_relative_to(folder):
            return True
        homes = [place.parent for place in target.parents if _NUMBERED.fullmatch(place.name)]
        return bool(homes) and (path.is_relative_to(folder) or path.parent in homes)

    with suppress(ValueError, TypeError):
        written = json.loads(journal.read_bytes())
        moves = [(_normal(folder / path), _normal(folder / target)) for path, target in written]
        if all(is_allowed(path, target) for path, target in moves):
            return moves
    raise PydnError("this is not a journal as pydn writes one", path=journal, fix="Delete its folder.")


def _merge(staged: Path, folder: Path) -> None:
    for path in list(staged.iterdir()):
        target = folder / path.name
        if path.is_dir() and not path.is_symlink() and target.is_dir():
            _merge(path, target)
        else:
            patiently(path.replace, target)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


@contextmanager
def _explaining_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_committed = exists(folder / _COMMITTED)
        fix = "The next command will finish the change." if is_committed else "Nothing has been changed."
        raise PydnError(f"cannot write in this folder: {reason(error)}", path=folder, fix=fix) from error
