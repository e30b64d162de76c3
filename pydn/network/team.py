"""The processes that share one job. Each has the whole network, and a part of the data."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydn.backends.geometry import Array
from pydn.backends.reference import Backend

Item = TypeVar("Item")


class Team:
    """A process on its own. In a larger team, every rank must make the same exchanges in the same order."""

    rank = 0
    size = 1
    local_rank = 0  # among those on its host
    threads: int | None = None  # its share of the cores, if not all
    # The cfg's batches in each update, which counts as so many iterations, at so many times the rate.
    batches = 1

    @property
    def leads(self) -> bool:
        """Only the leader prints and saves."""
        return self.rank == 0

    def part(self, count: int) -> range:
        """This rank's run of so many things."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        part = self.part(len(items))
        return items[part.start : part.stop]

    # Exchanges

    def gather(self, item: Item) -> list[Item]:
        """Each rank's item, for all."""
        return [item]

    def to_leader(self, item: Item) -> list[Item]:
        """Each rank's item for the leader, and none for the others."""
        return [item]

    def from_leader(self, item: object) -> Any:
        """The leader's item, for all."""
        return item

    def add_up(self, backend: Backend, arrays: Sequence[Array]) -> Sequence[Array]:
        """The sums of each rank's arrays, the same to the bit for all."""
        return arrays


ALONE = Team()
