"""Arrays and arguments as kernels find them in memory."""

import ctypes
import struct
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.cpu.target import PANEL
from pydn.backends.geometry import pixel_step

_DATA_FIELD = object.__basicsize__  # in NumPy's C interface, an array's data pointer follows its header


def address_of(array: NDArray[Any]) -> int:
    """The same as `array.ctypes.data`, which is ten times as slow. A training step needs thousands."""
    return ctypes.c_size_t.from_address(id(array) + _DATA_FIELD).value


def aligned_empty(size: int) -> NDArray[np.float32]:
    """Starting on a cache line, so that no vector straddles two."""
    raw = np.empty(size + 15, np.float32)
    start = -address_of(raw) % 64 // 4
    return raw[start : start + size]


def in_panels(values: NDArray[Any]) -> NDArray[Any]:
    """Values of 32 bits, from [filter][...] to [panel][...][PANEL]."""
    filled = np.pad(values.reshape(len(values), -1), [(0, -len(values) % PANEL), (0, 0)])
    panels = filled.reshape(-1, PANEL, filled.shape[1]).swapaxes(1, 2)
    aligned = aligned_empty(panels.size).view(values.dtype).reshape(panels.shape)
    aligned[...] = panels
    return aligned


class Slot(NamedTuple):
    """A place in one of the arrays that a program will be called with."""

    number: int
    offset: int = 0

    def after(self, values: int) -> "Slot":
        return Slot(self.number, self.offset + values)


WORKSPACE = Slot(-1)
"""Memory that lasts for one run of a program."""


class View(NamedTuple):
    """All that a planner knows of an array. Steps are in values."""

    data: Any  # the array, or a `Slot`
    shape: tuple[int, ...]
    steps: tuple[int, ...]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "View":
        return cls(array, array.shape, tuple(stride // array.itemsize for stride in array.strides))

    def part(self, *index: slice) -> "View":
        """Of a view whose data is a `Slot`."""
        whole = [slice(None)] * (len(self.shape) - len(index))
        kept = [range(side)[part] for side, part in zip(self.shape, [*index, *whole], strict=True)]
        pairs = list(zip(kept, self.steps, strict=True))
        start = self.data.after(sum(axis.start * step for axis, step in pairs))
        return View(start, tuple(map(len, kept)), tuple(axis.step * step for axis, step in pairs))

    @property
    def pixel_stride(self) -> int | None:
        return pixel_step(self.shape, self.steps)


def words_of(record: tuple[Any, ...]) -> tuple[NDArray[np.int64], list[tuple[int, Slot]]]:
    """A word for each field of a named tuple from `arguments`, and the slots that are still to be filled in.

    The caller keeps the record's arrays alive.
    """
    layout, fields = _layout(type(record)), list(record)
    for position in layout.nested:
        fields[position : position + 1] = fields[position]
    slots = [(at, fields[at]) for at in layout.pointers if isinstance(fields[at], Slot)]
    for position in layout.pointers:
        fields[position] = address_of(fields[position]) if isinstance(fields[position], np.ndarray) else 0
    return np.frombuffer(layout.words.pack(*fields), np.int64), slots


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
    words = struct.Struct("".join("d" if kind is float else "q" for kind in kinds))
    return _Layout(nested[1:], pointers, words)
