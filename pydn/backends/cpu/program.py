"""Running kernels, one after another and each on all threads, without coming back to Python in between."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.cpu.arguments import COUNTER_SPACING, Run
from pydn.backends.cpu.layout import address_of, aligned_empty, words_of
from pydn.backends.cpu.library import kernel_address, kernel_function
from pydn.backends.cpu.pool import POOL, yield_core


class Launch(NamedTuple):
    kernel: str  # module.function in `kernels`
    arguments: tuple[Any, ...]
    items: int
    scratch: int = 0  # values that each thread needs


class Program:
    """For one caller at a time."""

    def __init__(self, launches: Sequence[Launch], threads: int) -> None:
        self._launches = launches  # they keep the arrays alive
        self._arguments = [words_of(launch.arguments) for launch in launches]
        steps = zip(launches, self._arguments, strict=True)
        self._table = np.array(
            [(kernel_address(step.kernel), address_of(words), step.items) for step, words in steps]
        )
        self._threads = min(threads, max(launch.items for launch in launches))
        self._scratch = -(-max(launch.scratch for launch in launches) // 16) * 16
        self._counters = np.empty((len(launches), self._threads + 1, COUNTER_SPACING), np.int64)

    def __call__(self) -> None:
        self._counters.fill(0)
        scratches, runner = _scratches(self._threads * self._scratch), kernel_function("runner.run")
        steps, threads = len(self._table), self._threads
        words = words_of(
            Run(
                self._table,
                steps,
                self._counters,
                threads,
                scratches,
                self._scratch,
                POOL.mailboxes,
                yield_core(),
            )
        )
        address = address_of(words)
        try:
            POOL.post(address, threads)
        finally:  # even after Ctrl-C, no helper may be left with memory that is about to be freed
            runner(address, address, 0)


def run(threads: int, *launches: Launch) -> None:
    """Once."""
    Program(launches, threads)()


_local = threading.local()


def _scratches(size: int) -> NDArray[np.float32]:
    """Scratch memory for the programs that this thread calls. It only grows."""
    if len(getattr(_local, "array", ())) <= size:
        _local.array = aligned_empty(size + 1)
        _local.array[:] = 0  # kernels compute on stale scratch and discard it; subnormals would slow them
    return _local.array
