"""Work done ahead of its consumer by a background thread. OpenCV and the kernels run without the GIL."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")

# Independent random streams from one seed. 1 is the trainer's.
_BATCHES, _EPOCHS = 2, 3


def ahead(
    function: Callable[[Item], Result], items: Iterable[Item], depth: int = 2, threads: int = 1
) -> Generator[tuple[Item, Future[Result]]]:
    """Each item with the future of `function(item)`, which is computed up to `depth` items early."""
    pending: deque[tuple[Item, Future[Result]]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="pydn-reader")
    try:
        for item in items:
            pending.append((item, pool.submit(function, item)))
            if len(pending) > depth:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        pool.shutdown(cancel_futures=True)  # the caller may be about to close what `function` is using


def prefetch(
    make: Callable[[int, "np.random.Generator"], Result],
    seed: int,
    iterations: Iterable[int],
    threads: int = 1,
) -> Generator[Result]:
    """`make(iteration, rng)` for each iteration, in order. An error in `make` is raised here.

    Each `rng` depends only on the seed and the iteration, so a run repeats, and resumes, exactly.
    """

    def batch(iteration: int) -> Result:
        return make(iteration, np.random.default_rng([seed, _BATCHES, iteration]))

    with closing(ahead(batch, iterations, threads + 1, threads)) as batches:
        for _, future in batches:
            yield future.result()


def shuffled(count: int, seed: int, start: int, rows: int) -> list[int]:
    """`rows` indices, from position `start` of an endless run of epochs that each hold all `count` once."""
    positions = (divmod(position, count) for position in range(start, start + rows))
    return [int(_order(count, seed, epoch)[place]) for epoch, place in positions]


@lru_cache(maxsize=4)
def _order(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, _EPOCHS, epoch]).permutation(count)
