"""How much memory there is, so that work that cannot fit is refused before it allocates."""

import ctypes
import os
import sys
from functools import cache
from pathlib import Path

from pydn.backends.cgroups import memory_limits
from pydn.errors import PydnError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def host_memory() -> int:
    """The least of the machine's memory, its container's limit and the process's, in bytes."""
    if sys.platform == "win32":
        import psutil

        return psutil.virtual_memory().total
    import resource

    limits = [
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        resource.getrlimit(resource.RLIMIT_AS)[0],
        *memory_limits(),
    ]
    return min(limit for limit in limits if limit > 0)


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Training frees its tensors at every step, and new pages are slow."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def require_memory(needed: int, available: int, work: str, fix: str, path: Path | None = None) -> None:
    if needed > available:
        cause = f"{work} needs {needed / 1e9:,.1f} GB of memory, and there is {available / 1e9:,.1f} GB"
        raise PydnError(cause, path=path, fix=fix)
