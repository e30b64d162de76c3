"""A kill, or a full disk, at the nth change that this process makes to any file."""

import errno
import os
import sys
from contextlib import contextmanager
from types import SimpleNamespace

_NEEDING_ROOM = {"open", "os.mkdir", "os.link", "os.symlink"}
_CHANGES = {*_NEEDING_ROOM, "os.rename", "os.remove", "os.rmdir", "os.truncate"}

_active = []


class Killed(BaseException):
    """Every later change fails in the same way, so no handler can tidy up, as after `kill -9`."""


def _audit(event, arguments):
    if not _active or event not in _CHANGES:
        return
    is_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
    is_there = event == "os.mkdir" and os.path.isdir(arguments[0])  # noqa: PTH112
    if is_read or is_there or str(arguments[0]).endswith((".lock", ".pyc")):
        return
    fault = _active[0]
    fault.changes += 1
    if fault.changes > fault.after and (fault.kind == "kill" or event in _NEEDING_ROOM):
        fault.has_struck = True
        raise Killed if fault.kind == "kill" else OSError(errno.ENOSPC, "No space left on device")


@contextmanager
def failing(kind, after):
    """Let so many changes pass, and then fail as a "kill" or a "full disk" does."""
    if not hasattr(_audit, "is_installed"):
        _audit.is_installed = True
        sys.addaudithook(_audit)
    _active.append(SimpleNamespace(kind=kind, after=after, changes=0, has_struck=False))
    try:
        yield _active[0]
    finally:
        _active.clear()
