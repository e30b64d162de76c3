"""The pretended hardware, for tests to set and to read."""

import threading
from dataclasses import dataclass, field


@dataclass
class Machine:
    cards: int = 2
    memory: int = 16 << 30  # what a card says that it has
    free: float = float("inf")  # what can really be had
    used: int = 0
    uploads: list = field(default_factory=list)  # the dtype and the size of each
    downloads: list = field(default_factory=list)
    launches: list = field(default_factory=list)  # the name of each kernel, or "graph"


class Current(threading.local):
    """As in CUDA, each thread starts on card 0 and the default stream."""

    card = 0
    stream = None


machine, current = Machine(), Current()


class OutOfMemoryError(MemoryError):
    pass


def forbid_capture(what):
    if current.stream and current.stream.is_captured:
        raise RuntimeError(f"{what} during stream capture")
