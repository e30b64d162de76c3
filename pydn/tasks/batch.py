"""Working through many items: a bad one is reported, and the rest are done."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import TypeVar

from pydn.ahead import ahead
from pydn.errors import OnError, PydnError
from pydn.network.team import ALONE, Team
from pydn.progress import tracked

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")
Result = TypeVar("Result")


def each(
    items: Sequence[Item],
    prepare: Callable[[Item], Prepared],
    work: Callable[[Item, Prepared], Result],
    on_error: OnError,
    team: Team = ALONE,
) -> Iterator[tuple[Item, Result]]:
    """Give each item with its result, in order. `prepare` runs ahead, on another thread.

    The ranks of a team take the items in turn. Only the leader gets results and errors, and it gets those of
    all.
    """

    def outcomes() -> Generator[list[tuple[Item, Result | PydnError]]]:
        for item, prepared in ahead(prepare, items[team.rank :: team.size]):
            try:
                yield [(item, work(item, prepared.result()))]
            except PydnError as error:
                yield [(item, error)]

    with closing(outcomes()) as own:
        for _ in tracked(range(0, len(items), team.size), "image"):
            for item, outcome in chain(*team.to_leader(next(own, []))):
                if isinstance(outcome, PydnError):
                    on_error(outcome)
                else:
                    yield item, outcome
