"""The pretended hardware, for tests to set and to read."""

import threading
from dataclasses import dataclass, field


@dataclass
class Machine:
    cards: int = 2
    capability: tuple = (8, 0)
    libraries: tuple = ("cublas", "cudart", "cudnn")
    memory: int = 16 << 30  # what a card says that it has
    taken: int = 0  # by other programs. As on Windows, using more than the rest is no error
    free: float = float("inf")  # what can really be had
    limit: int = 0  # of CuPy's pool, if not 0
    fault: Exception | None = None  # what the next wait for the card raises
    used: int = 0
    uploads: list = field(default_factory=list)  # the dtype and the size of each
    downloads: list = field(default_factory=list)
    launches: list = field(default_factory=list)  # the name of each kernel, "graph", or cuDNN's operation


class Current(threading.local):
    """As in CUDA, each thread starts on card 0 and the default stream."""

    card = 0
    stream = None
    allocator = None  # that of the default pool


machine, current = Machine(), Current()


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def is_capturing():
    return bool(current.stream and current.stream.is_captured)


def forbid_capture(what):
    if is_capturing():
        raise RuntimeError(f"{what} during stream capture")
