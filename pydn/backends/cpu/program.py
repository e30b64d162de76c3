"""Running kernels, one after another and each on all threads, without coming back to Python in between."""

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.cpu.arguments import COUNTER_SPACING, Run
from pydn.backends.cpu.library import kernel_address

_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)


class Launch(NamedTuple):
    kernel: str  # module.function in `kernels`
    arguments: tuple[Any, ...]
    items: int
    scratch: int = 0  # values that each thread needs


class Program:
    def __init__(self, launches: Sequence[Launch], threads: int) -> None:
        self._launches = launches  # they keep the arrays alive
        self._arguments = [_words(launch.arguments) for launch in launches]
        steps = zip(launches, self._arguments, strict=True)
        self._table = np.array(
            [(kernel_address(step.kernel), _address(words), step.items) for step, words in steps]
        )
        self._threads = min(threads, max(launch.items for launch in launches))
        self._scratch = max(launch.scratch for launch in launches)

    def __call__(self) -> None:
        # Fresh counters: a thread that comes late to this run may still be reading them during the next.
        counters = np.zeros((len(self._table), self._threads + 1, COUNTER_SPACING), np.int64)
        run = Run(self._table, len(self._table), counters, self._threads, _yield_core())
        words, runner = _words(run), _runner()

        def take_part(thread: int, keep_alive: Run = run) -> None:
            runner(_address(words), thread, _scratch(self._scratch))

        _pool.lend(take_part, self._threads - 1)
        take_part(0)


def run(threads: int, *launches: Launch) -> None:
    """Once."""
    Program(launches, threads)()


def aligned_empty(size: int) -> NDArray[np.float32]:
    """Starting on a cache line, so that no vector straddles two."""
    raw = np.empty(size + 15, np.float32)
    return raw[-_address(raw) % 64 // 4 :][:size]


def _address(array: NDArray[Any]) -> int:
    return array.__array_interface__["data"][0]


def _words(record: tuple[Any, ...]) -> NDArray[np.int64]:
    words: list[int] = []

    def add(fields: tuple[Any, ...]) -> None:
        for field in fields:
            if isinstance(field, int):
                words.append(field)
            elif isinstance(field, tuple):
                add(field)
            elif isinstance(field, float):
                words.append(int.from_bytes(struct.pack("<d", field), "little", signed=True))
            else:
                words.append(0 if field is None else _address(field))

    add(record)
    return np.array(words, np.int64)


@cache
def _runner() -> Callable[[int, int, int], None]:
    return _KERNEL(kernel_address("runner.run"))


@cache
def _yield_core() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


_local = threading.local()


def _scratch(size: int) -> int:
    """The address of this thread's scratch memory. It only grows."""
    if getattr(_local, "size", -1) < size:
        _local.array = aligned_empty(size)
        _local.array[:] = 0  # kernels compute on stale scratch and discard it; subnormals would slow them
        _local.size, _local.address = size, _address(_local.array)
    return _local.address


class _Pool:
    """Threads that sleep until a program wants them. Programs from several callers share them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[int], None], int]] = SimpleQueue()
        self._workers = 0

    def lend(self, job: Callable[[int], None], threads: int) -> None:
        """Have `job(1)` ... `job(threads)` called."""
        while self._workers < threads:
            self._workers += 1
            threading.Thread(target=self._work, name="pydn-kernels", daemon=True).start()
        for thread in range(1, threads + 1):
            self._jobs.put((job, thread))

    def _work(self) -> None:
        while True:
            job, thread = self._jobs.get()
            job(thread)
            del job  # or its arrays would live until the next


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
