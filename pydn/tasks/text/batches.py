"""Batches for a text model: streams that each read on through a circular text, and now and then jump."""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Shape, unflatten
from pydn.formats.symbols import Symbols
from pydn.network.team import ALONE, Team
from pydn.training.job import Batch


def one_hot(symbols: Symbols, size: int) -> NDArray[np.float32]:
    """A row for each symbol, in the order of `ravel`."""
    rows = np.zeros((symbols.size, size), np.float32)
    rows[np.arange(symbols.size), symbols.ravel()] = 1
    return rows


@dataclass(frozen=True)
class TextStreams:
    """The streams of a training run."""

    symbols: Symbols
    shape: Shape  # the network's input
    streams: int
    steps: int
    jump_chance: float  # of each stream, before each batch
    team: Team = ALONE

    def batches(self, seed: int, first: int) -> Generator[Batch, None, None]:
        """Give this rank's batches, from the iteration `first` on. `streams` counts those of all ranks."""
        positions = np.zeros(self.streams, np.int64)
        own = self.team.part(self.streams)
        first = (first - 1) // self.team.batches + 1  # from here on, an iteration is an update
        for iteration in count(self._all_jumped_since(seed, first)):
            jumping, targets = self._jumps(seed, iteration)
            positions = np.where(jumping, targets, positions + self.steps)
            if iteration >= first:
                places = positions[own] + np.arange(self.steps + 1)[:, None]
                rows = one_hot(self.symbols[places % len(self.symbols)], self.shape.size)
                inputs = unflatten(rows[: -len(own)], self.shape)
                next_symbols = rows[len(own) :]
                jumping_next, _ = self._jumps(seed, iteration + 1)
                yield Batch(inputs, next_symbols, np.flatnonzero(jumping_next[own]))

    def _jumps(self, seed: int, iteration: int) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        """Which streams jump before this iteration, and where to."""
        rng = np.random.default_rng([seed, iteration])
        jumping = (rng.random(self.streams) < self.jump_chance) | (iteration == 1)
        return jumping, rng.integers(len(self.symbols), size=self.streams)

    def _all_jumped_since(self, seed: int, iteration: int) -> int:
        """How far back a resumed run must look to know where every stream is."""
        jumped = self._jumps(seed, iteration)[0]
        while not jumped.all():
            iteration -= 1
            jumped |= self._jumps(seed, iteration)[0]
        return iteration
