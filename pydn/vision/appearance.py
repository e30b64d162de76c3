"""From the samples that an image stores to the picture that a person sees: levels and transparency."""

import logging
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.errors import argument

log = logging.getLogger(__name__)

Samples = NDArray[Any]
"""(H, W, C), of any numeric type."""

_FLAT = 0.25  # of the range, which is all that 14 bits of 16 can reach
_RARE = 10_000  # one sample in so many may be a sensor's stuck pixel
_APART = 0.25  # of the data's span, by which a mark for no data lies outside it
_HUGE = 1e19  # floats beyond this are marks for no data
_NINES = (9999, 99_999, 999_999)  # which are too, above the data
_LIGHT = 0.85  # the brightness of ink that would not show on white
_STRIP_PIXELS = 2**20

_noticed: set[str] = set()


def notice_once(message: str, subject: str | None = None) -> None:
    """Give one notice for each subject, by default the message, since training reads an image many times."""
    if (subject or message) not in _noticed:
        _noticed.add(subject or message)
        log.warning("%s", message)


def strips(samples: Samples) -> Iterator[slice]:
    """Yield an image's rows a few at a time, so that work on a large one needs little memory besides it."""
    height, width = samples.shape[:2]
    rows = max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, rows):
        yield slice(top, min(top + rows, height))


# Levels


def levelled(samples: Samples, name: object, darknet_pixels: bool) -> NDArray[np.uint8]:
    """Return the samples as bytes. Data that would look flat is spread from black to white."""
    is_cut = darknet_pixels and samples.dtype == np.uint16  # darknet cannot read the other types
    span = None if is_cut else _narrow_range(samples)
    if span:
        message = f"{name}: its values, from {span[0]:g} to {span[1]:g}, are spread from black to white"
        message += f", as in all such images. {argument('darknet_pixels')} leaves them."
        notice_once(message, "spreading")
    return to_bytes(samples, span)


def to_bytes(samples: Samples, span: tuple[float, float] | None = None) -> NDArray[np.uint8]:
    """Lay `span`, or else the range of the samples' type, over 0 to 255. NaN is black."""
    if span is None and samples.dtype == np.uint8:
        return samples
    low, high = span or (0, _white(samples))
    levels = np.empty(samples.shape, np.uint8)
    for rows in strips(samples):
        if span is None and samples.dtype.kind == "u":
            levels[rows] = samples[rows] >> 8 * (samples.itemsize - 1)
            continue
        with np.errstate(all="ignore"):
            above = np.subtract(samples[rows], low, dtype=np.result_type(samples, np.float32))
            scaled = above * (255 / (high - low))
        levels[rows] = np.nan_to_num(scaled.clip(0, 255)).round()
    return levels


def _narrow_range(samples: Samples) -> tuple[float, float] | None:
    """Return the lowest and highest values of data that has to be spread to be seen, or else None.

    Pictures are made in bytes, in 16 bits, and in floats from 0 to 1. Data is what spans under a quarter of
    such a range, lies outside it, or has another type.
    """
    if samples.dtype == np.uint8 or (samples.dtype == np.uint16 and _is_widened(samples)):
        return None
    low, high = _extent(_measurements(samples))
    top = _white(samples)
    fills_range = low >= 0 and high <= top and high - low >= _FLAT * top
    is_picture = fills_range and (samples.dtype == np.uint16 or samples.dtype.kind == "f")
    return None if is_picture or low == high else (low, high)


def _white(samples: Samples) -> int:
    return 1 if samples.dtype.kind == "f" else int(np.iinfo(samples.dtype).max)


def _is_widened(samples: Samples) -> bool:
    """Return whether 16 bits were made of 8, by repeating each byte. Such an image is as dark as it looks."""
    return not any((samples[rows] % 257).any() for rows in strips(samples))


def _measurements(samples: Samples) -> NDArray[Any]:
    """Return the values, less the marks for no data.

    NaN and huge floats are marks. So is a lowest value of 0 or less, or a highest one such as 9999 or the
    type's greatest, if it lies well apart from all the others.
    """
    values = samples.ravel()
    high_marks: tuple[int, ...] = _NINES
    if values.dtype.kind == "f":
        values = values[np.abs(values) < min(float(np.finfo(values.dtype).max), _HUGE)]
    else:
        high_marks += (_white(values),)
    if not values.size:
        return values
    least, most = values.min().item(), values.max().item()
    suspects = [least] if least <= 0 else []
    if most in high_marks:
        suspects.append(most)
    if not suspects:
        return values
    low, high = _extent(_without(suspects, values))
    marks = [value for value in suspects if max(low - value, value - high) > _APART * (high - low) > 0]
    return _without(marks, values)


def _without(marks: list[float], values: NDArray[Any]) -> NDArray[Any]:
    for mark in marks:
        values = values[values != mark]
    return values


def _extent(values: NDArray[Any]) -> tuple[float, float]:
    """Return the lowest and highest values, less a sensor's few stuck pixels."""
    if not values.size:
        return 0, 0
    rare = values.size // _RARE + (values.size > 1000)
    low, high = np.partition(values, [rare, -1 - rare])[[rare, -1 - rare]].tolist()
    least, most = float(values.min()), float(values.max())
    reach = high - low or math.inf
    return (least if low - least <= reach else low), (most if most - high <= reach else high)


# Transparency


def flattened(colours: Samples, alpha: Samples, *, doubtful: bool = False) -> Samples:
    """Return colours as they look through their alpha: on white, or light ones on black.

    A fourth channel that holds a measurement, such as infrared or depth, is left out.
    """
    if not _is_transparency(colours, alpha, doubtful):
        return colours
    white = _white(colours)
    background = 0 if _brightness(colours, alpha) > _LIGHT * white else white
    seen = np.empty(colours.shape, colours.dtype)
    for rows in strips(colours):
        opacity = alpha[rows] / np.float32(white)
        blended = colours[rows] * opacity + background * (1 - opacity)
        seen[rows] = blended.round() if colours.dtype == np.uint8 else blended
    return seen


def _is_transparency(colours: Samples, alpha: Samples, doubtful: bool) -> bool:
    """Tell transparency from a measurement: it is mostly clear or opaque, or is all that there is to see.

    A `doubtful` channel must be the former, and have nothing under its clear pixels.
    """
    white = _white(colours)
    if alpha.min() == white or alpha.max() == 0:
        return False
    is_clear = alpha[..., 0] == 0
    is_mask = np.count_nonzero(is_clear) + np.count_nonzero(alpha == white) > alpha.size / 2
    if doubtful:
        return bool(is_mask and is_clear.any()) and _is_one_colour(colours, is_clear)
    return bool(is_mask) or _is_one_colour(colours, ~is_clear)


def _is_one_colour(colours: Samples, where: NDArray[np.bool_]) -> bool:
    first = colours[np.unravel_index(where.argmax(), where.shape)]
    return all((colours[rows][where[rows]] == first).all() for rows in strips(colours))


def _brightness(colours: Samples, alpha: Samples) -> float:
    """Return the mean of the colours, each weighted by its opacity."""
    total = sum(float(np.multiply(colours[rows], alpha[rows], dtype="f4").sum()) for rows in strips(colours))
    return total / colours.shape[2] / float(alpha.sum(dtype=np.float64))
