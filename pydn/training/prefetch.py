"""Drawing training batches ahead of the loop, in an order that depends only on the seed."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pydn.ahead import ahead
from pydn.backends.cores import usable_cores
from pydn.backends.reference import Backend
from pydn.network.team import Team

Result = TypeVar("Result")

# Independent random streams from one seed. 1 is the trainer's.
_BATCHES, _EPOCHS = 2, 3
_MOST_LOADERS = 8


def prefetch(
    make: Callable[[int, "np.random.Generator"], Result],
    seed: int,
    iterations: Iterable[int],
    threads: int = 1,
) -> Generator[Result]:
    """Yield `make(iteration, rng)` for each iteration, in order. An error in `make` is raised here.

    Each `rng` depends only on the seed and the iteration, so a run repeats, and resumes, exactly.
    """

    def batch(iteration: int) -> Result:
        return make(iteration, np.random.default_rng([seed, _BATCHES, iteration]))

    with closing(ahead(batch, iterations, threads + 1, threads)) as batches:
        for _, future in batches:
            yield future.result()


def loaders_for(backend: Backend) -> int:
    """How many threads make batches. One keeps up with a CPU, while a GPU needs several."""
    return 1 if backend.xp is np else min(usable_cores(), _MOST_LOADERS)


def drawn(
    count: int, seed: int, iteration: int, rows: int, rng: "np.random.Generator", team: Team
) -> Iterator[tuple[int, "np.random.Generator"]]:
    """Choose which of `count` samples this rank trains on in an update that begins with `iteration`.

    Each comes with a generator of its own, so that it looks the same however many ranks share the batch.
    """
    part = team.part(rows * team.batches)
    key = int(rng.integers(2**63))
    chosen = shuffled(count, seed, (iteration - 1) * rows + part.start, len(part))
    return ((index, np.random.default_rng([key, place])) for index, place in zip(chosen, part, strict=True))


def shuffled(count: int, seed: int, start: int, rows: int) -> list[int]:
    """Take `rows` indices from position `start` of an endless run of epochs, each with all `count` once."""
    positions = (divmod(position, count) for position in range(start, start + rows))
    return [int(_order(count, seed, epoch)[place]) for epoch, place in positions]


@lru_cache(maxsize=4)
def _order(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, _EPOCHS, epoch]).permutation(count)
