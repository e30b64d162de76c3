"""A labelled object, as the upright box around whatever was drawn."""

import cmath
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydn.errors import PydnError, printable

FrameSize = tuple[float, float]
"""An image's width and height."""

_NO_CHARACTER = re.compile("[\0\ud800-\udfff]")  # JSON may hold half of an emoji that was cut short


class LabelShape(NamedTuple):
    """An object's name and edges, in its file's units: pixels, or fractions of the image."""

    name: str
    left: float
    top: float
    right: float
    bottom: float
    is_ignored: bool = False


def around(name: str, xs: Sequence[float], ys: Sequence[float], is_ignored: bool = False) -> LabelShape:
    """Return the box around some points, such as a polygon's, or a rectangle's corners in any order."""
    if not all(map(math.isfinite, (*xs, *ys))):
        raise PydnError("a box has a coordinate that is not a finite number")
    name = class_name(name)
    if not name:
        raise PydnError("a box has no class")
    return LabelShape(name, min(xs), min(ys), max(xs), max(ys), is_ignored)


def centred(
    name: str, x: float, y: float, width: float, height: float, is_ignored: bool = False
) -> LabelShape:
    """Return the box that has this centre and this size."""
    return around(name, (x - width / 2, x + width / 2), (y - height / 2, y + height / 2), is_ignored)


def ellipse(name: str, x: float, y: float, radius_x: float, radius_y: float, degrees: float) -> LabelShape:
    """Return the box around an ellipse that is turned about its centre."""
    turn = _turn(degrees)
    width = 2 * math.hypot(radius_x * turn.real, radius_y * turn.imag)
    height = 2 * math.hypot(radius_x * turn.imag, radius_y * turn.real)
    return centred(name, x, y, width, height)


def rotated(shape: LabelShape, degrees: float, pivot: complex | None = None) -> LabelShape:
    """Return the box around one that is turned clockwise about a point, which defaults to its centre."""
    if not degrees:
        return shape
    if pivot is None:
        pivot = complex(shape.left + shape.right, shape.top + shape.bottom) / 2
    corners = (complex(x, y) for x in (shape.left, shape.right) for y in (shape.top, shape.bottom))
    points = [pivot + (corner - pivot) * _turn(degrees) for corner in corners]
    return around(shape.name, [p.real for p in points], [p.imag for p in points], shape.is_ignored)


def _turn(degrees: float) -> complex:
    return cmath.rect(1, math.radians(degrees % 360))


def divided(shapes: Iterable[LabelShape], size: FrameSize) -> list[LabelShape]:
    """Turn boxes from the pixels of an image of this size into fractions of it."""
    width, height = size
    return [
        LabelShape(name, left / width, top / height, right / width, bottom / height, is_ignored)
        for name, left, top, right, bottom, is_ignored in shapes
    ]


@lru_cache(maxsize=4096)
def class_name(text: str) -> str:
    """Return a name as one line of a names file, with each accent spelt one way."""
    text = unicodedata.normalize("NFC", _NO_CHARACTER.sub("", text))
    return printable(" ".join(text.split()))


def likeness(name: str) -> str:
    """Return what a name has in common with its slips of the pen: Cat, cat. and ｃａｔ."""
    return re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", name).casefold())
