"""Arrays and arguments as kernels find them in memory."""

import ctypes
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DATA_FIELD = object.__basicsize__  # in NumPy's C interface, an array's data pointer follows its header
_WORD, _FLOAT = struct.Struct("q"), struct.Struct("d")


def address_of(array: NDArray[Any]) -> int:
    """The same as `array.ctypes.data`, which takes so long that it would slow a training step by a tenth."""
    return ctypes.c_size_t.from_address(id(array) + _DATA_FIELD).value


def aligned_empty(size: int) -> NDArray[np.float32]:
    """Starting on a cache line, so that no vector straddles two."""
    raw = np.empty(size + 15, np.float32)
    start = -address_of(raw) % 64 // 4
    return raw[start : start + size]


def words_of(record: tuple[Any, ...]) -> NDArray[np.int64]:
    """One word for each field of a named tuple from `arguments`. The caller keeps its arrays alive."""
    return np.array(_flattened(record, []), np.int64)


def _flattened(record: tuple[Any, ...], words: list[int]) -> list[int]:
    for field in record:
        if isinstance(field, int):
            words.append(field)
        elif isinstance(field, tuple):
            _flattened(field, words)
        elif isinstance(field, np.ndarray):
            words.append(address_of(field))
        else:
            words.append(0 if field is None else _WORD.unpack(_FLOAT.pack(field))[0])
    return words
