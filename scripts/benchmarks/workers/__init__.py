"""Each engine's side of the benchmark. These run in the engine's environment, where pydn may be absent."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__
from numpy.typing import ArrayLike

SATURATES = __cpu_features__["AVX2"] and not __cpu_features__["AVX512VNNI"]
"""Whether sums of int8 can overflow 16 bits, unless a peer is told to keep its weights to 7."""


class Task(NamedTuple):
    step: Callable[[], object]  # what is timed
    outputs: Mapping[str, ArrayLike]  # before any step, in darknet's order, to compare with pydn's


def numbered(outputs: Iterable[ArrayLike], name: str = "output") -> dict[str, ArrayLike]:
    return {f"{name} {number}": values for number, values in enumerate(outputs)}
