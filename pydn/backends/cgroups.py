"""The limits that Linux puts on a container, a service or a cluster's job, in either version of cgroups."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def cpu_quotas() -> Iterator[float]:
    """Yield the number of cores that each group around the process allows it."""
    for folder in _folders("cpu"):
        match _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                yield quota / period


def memory_limits() -> Iterator[int]:
    """Yield the bytes that each group around the process allows it."""
    for folder in _folders("memory"):
        yield from _numbers(folder, "memory.max", "memory.limit_in_bytes")


def _folders(controller: str) -> Iterator[Path]:
    """Yield the folders of the process's group and those above it. A container may only see the top one."""
    try:
        lines = _MEMBERSHIP.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        # Version 2 has one tree, and names no controller. Version 1 has a tree for each.
        if not controllers or controller in controllers.split(","):
            top = _MOUNT / controller if controllers else _MOUNT
            own = Path(group.lstrip("/"))
            yield from (top / inner for inner in (own, *own.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """Return the numbers in those of these files that exist and set a limit."""
    numbers = []
    for name in names:
        with suppress(OSError, ValueError):
            numbers += [int(word) for word in (folder / name).read_text().split()]
    return numbers
