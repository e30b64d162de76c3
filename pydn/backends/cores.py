"""How many threads are worth starting."""

import math
import os
import sys

from pydn.backends.cgroups import cpu_quotas
from pydn.errors import PydnError

MAX_THREADS = 256


def usable_cores() -> int:
    """Return `PYDN_THREADS`, or else the cores that the process may run on, within its container's quota."""
    if asked := os.environ.get("PYDN_THREADS"):
        if not asked.isdecimal() or not 1 <= int(asked) <= MAX_THREADS:
            raise PydnError(f"PYDN_THREADS must be a whole number from 1 to {MAX_THREADS}, not {asked}")
        return int(asked)
    return math.ceil(min(_allowed_cores(), MAX_THREADS, *cpu_quotas()))


def _allowed_cores() -> int:
    if sys.platform == "win32":
        import psutil

        return len(psutil.Process().cpu_affinity())
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
