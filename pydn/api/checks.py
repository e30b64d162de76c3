"""Checking the arguments of the Python interface, and changing arrays from darknet's order."""

import math
import numbers
import os
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pydn.backends.cores import MAX_THREADS
from pydn.backends.geometry import Shape, unflatten
from pydn.backends.precision import Rounding
from pydn.data.dataset import SIDES, Side
from pydn.errors import PydnError
from pydn.network.graph import Size
from pydn.tasks.devices import Hardware


def is_whole(value: Any, least: int, most: int = 2**63 - 1) -> bool:
    """Whether a value is a whole number within these limits. A bool is none."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and least <= int(value) <= most


def whole(value: Any, name: str, least: int) -> int:
    """The value of the argument `name`, which must be a whole number."""
    if not is_whole(value, least):
        raise PydnError(f"{name} must be a whole number from {least}, not {value!r}")
    return int(value)


def whole_or_none(value: Any, name: str, least: int) -> int | None:
    """The value of an optional argument that must be a whole number."""
    return None if value is None else whole(value, name, least)


def number(value: Any, name: str, least: float = 0, most: float = 1) -> float:
    """The value of the argument `name`, which must be a finite number within these limits."""
    if not isinstance(value, numbers.Real) or not (least <= float(value) <= most and math.isfinite(value)):
        limit = f" to {most:g}" if math.isfinite(most) else ""
        raise PydnError(f"{name} must be a number from {least:g}{limit}, not {value!r}")
    return float(value)


def path(value: Any, name: str) -> str:
    """The value of the argument `name`, which must be a path."""
    if not isinstance(value, str | os.PathLike):
        raise PydnError(f"{name} must be a path, not {type(value).__name__}")
    return os.fsdecode(value)


def path_or_none(value: Any, name: str) -> Path | None:
    """The value of an optional argument that is a path."""
    return None if value is None else Path(path(value, name))


def side(value: Any) -> Side | None:
    """The value of `list`, which names one of a data set's lists."""
    if value is not None and value not in SIDES:
        raise PydnError(f"list must be 'train', 'valid' or 'test', not {value!r}")
    return cast("Side | None", value)


def size(value: Any) -> Size | None:
    """The value of `size`, which is a width and a height or None."""
    if value is not None and not (np.shape(value) == (2,) and all(is_whole(side, 1) for side in value)):
        raise PydnError(f"size must be a (width, height) of positive whole numbers, not {value!r}")
    return None if value is None else (int(value[0]), int(value[1]))


def hardware(device: str, half: bool, threads: int | None, int8: bool = False) -> Hardware:
    """Where and how to compute, from the arguments that say so."""
    if threads is not None and not is_whole(threads, 1, MAX_THREADS):
        raise PydnError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
    return Hardware(device, rounding=Rounding.of(half, int8), threads=threads and int(threads))


def tensor(x: ArrayLike, shape: Shape) -> NDArray[np.float32]:
    """An input in darknet's order as a channels-last array, for a network whose input has this shape."""
    try:
        values = np.asarray(x, np.float32)
    except (TypeError, ValueError):
        raise PydnError("the input must be an array of numbers") from None
    if values.size and values.ndim == 2 and values.shape[1] == shape.size:
        return unflatten(values, shape)
    has_planes = values.size and values.ndim == 4 and values.shape[1] == shape.channels
    if has_planes and (shape.is_image or values[0].size == shape.size):
        return values.transpose(0, 2, 3, 1)
    expected = f"{shape.channels}, {shape.height}, {shape.width}" if shape.is_image else shape.size
    raise PydnError(f"the input must have the shape (N, {expected}), not {values.shape}")
