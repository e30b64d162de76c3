"""Arrays and arguments as kernels find them in memory."""

import ctypes
import struct
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_DATA_FIELD = object.__basicsize__  # in NumPy's C interface, an array's data pointer follows its header


def address_of(array: NDArray[Any]) -> int:
    """The same as `array.ctypes.data`, which is ten times as slow. A training step needs thousands."""
    return ctypes.c_size_t.from_address(id(array) + _DATA_FIELD).value


def aligned_empty(size: int) -> NDArray[np.float32]:
    """Starting on a cache line, so that no vector straddles two."""
    raw = np.empty(size + 15, np.float32)
    start = -address_of(raw) % 64 // 4
    return raw[start : start + size]


def words_of(record: tuple[Any, ...]) -> NDArray[np.int64]:
    """One word for each field of a named tuple from `arguments`. The caller keeps its arrays alive."""
    layout, fields = _layout(type(record)), list(record)
    for position in layout.nested:
        fields[position : position + 1] = fields[position]
    for position in layout.pointers:
        fields[position] = 0 if fields[position] is None else address_of(fields[position])
    return np.frombuffer(layout.words.pack(*fields), np.int64)


class _Layout(NamedTuple):
    nested: list[int]  # where the tuples within a record are, as they are opened from left to right
    pointers: list[int]
    words: struct.Struct


@cache
def _layout(record: type) -> _Layout:
    nested, kinds, position = [], [record], 0
    while position < len(kinds):
        if hasattr(kinds[position], "_fields"):
            kinds[position : position + 1] = kinds[position].__annotations__.values()
            nested.append(position)
        else:
            position += 1
    pointers = [position for position, kind in enumerate(kinds) if kind not in (int, float)]
    return _Layout(
        nested[1:], pointers, struct.Struct("".join("d" if kind is float else "q" for kind in kinds))
    )
