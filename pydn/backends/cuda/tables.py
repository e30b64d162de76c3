"""One launch for many arrays, such as all of a network's parameters: see kernels/tables.cu."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pydn.backends.cuda.launcher import CudaLaunch
from pydn.backends.geometry import Array

_ARRAYS, _TERMS = 4, 5
_ENTRY = np.dtype([("arrays", "u8", _ARRAYS), ("start", "i4"), ("terms", "f4", _TERMS)], align=True)


class Entry(NamedTuple):
    """Dense arrays of one size, of which all but the first may be None, and the numbers that go with them."""

    arrays: Sequence[Array]
    terms: Sequence[float] = ()


def run_table(
    xp: ModuleType, kernel: Callable[..., CudaLaunch], entries: Sequence[Entry], *more: Any
) -> None:
    """Run a kernel with a thread for each value of each entry."""
    if not entries:
        return
    rows, threads = [], 0
    for arrays, terms in entries:
        addresses = [_address(array) for array in arrays]
        rows.append((_filled(addresses, _ARRAYS), threads, _filled(terms, _TERMS)))
        threads += arrays[0].size
    table = xp.asarray(np.array(rows, _ENTRY).view(np.uint8))
    kernel(threads, table, len(rows), *more)()


def _address(array: Array | None) -> int:
    if array is None:
        return 0
    assert array.flags.c_contiguous
    return array.data.ptr


def _filled(values: Sequence[float], length: int) -> tuple[float, ...]:
    return (*values, *[0] * (length - len(values)))
