"""Having a folder to one process at a time. The system lets go of a lock however its process ends."""

import errno
import logging
import warnings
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
    from filelock import FileLock, SoftFileLock, Timeout

    lock, has_locks = FileLock(path), True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # filelock says in Python's terms that it falls back
            lock.acquire(blocking=False)
    except Timeout:
        # Its fallback goes by the mere file, which an earlier run or a copy of the folder leaves behind.
        has_locks = not isinstance(lock, SoftFileLock)
        if has_locks and busy:
            raise busy from None
        if has_locks:
            lock.acquire()
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _UNSUPPORTED:
            raise
        has_locks = False
    if not has_locks:
        log.warning("%s: this file system has no locks, so run only one command at a time here.", path.parent)
    try:
        yield
    finally:
        lock.release()
