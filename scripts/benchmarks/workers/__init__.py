"""Each engine's side of the benchmark. These run in the engine's environment, where pydn may be absent."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from numpy.typing import ArrayLike


class Task(NamedTuple):
    step: Callable[[], object]  # what is timed
    outputs: Mapping[str, ArrayLike]  # before any step, in darknet's order, to compare with pydn's


def numbered(outputs: Iterable[ArrayLike], name: str = "output") -> dict[str, ArrayLike]:
    return {f"{name} {number}": values for number, values in enumerate(outputs)}
