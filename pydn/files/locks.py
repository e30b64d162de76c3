"""Having a folder to one process at a time. The system lets go of a lock however its process ends."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydn.errors import PydnError

log = logging.getLogger(__name__)

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)


@contextmanager
def locked(path: Path, busy: PydnError | None) -> Iterator[None]:
    """Hold the lock file `path`. If another process has it, raise `busy`, or wait if that is None.

    Some network and cloud drives have no locks. There the work goes on without one. A file that cannot be
    made at all is an `OSError`, for the caller to explain.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        _try_flock(path.parent)
        lock.acquire(blocking=busy is None)
    except Timeout as error:
        raise busy or error from None
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        log.warning("%s: this file system has no locks, so run only one command at a time here.", path.parent)
    try:
        yield
    finally:
        lock.release()


def _try_flock(folder: Path) -> None:
    """Fail here if there is no flock. filelock would then take any old lock file for a running process."""
    if sys.platform != "win32":
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        finally:
            os.close(descriptor)
