"""A labelled object, as the upright box around whatever was drawn."""

import cmath
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from pydn.errors import PydnError, printable


class LabelShape(NamedTuple):
    """An object's name and edges, in its file's units: pixels, or fractions of the image."""

    name: str
    left: float
    top: float
    right: float
    bottom: float
    is_ignored: bool = False


def around(name: str, xs: Sequence[float], ys: Sequence[float], is_ignored: bool = False) -> LabelShape:
    """The box around some points, such as a polygon's, or a rectangle's corners in any order."""
    if not all(map(math.isfinite, (*xs, *ys))):
        raise PydnError("a box has a coordinate that is not a finite number")
    if not (name := class_name(name)):
        raise PydnError("a box has no class")
    return LabelShape(name, min(xs), min(ys), max(xs), max(ys), is_ignored)


def rotated(shape: LabelShape, degrees: float) -> LabelShape:
    """The box around one that is turned about its centre."""
    if not degrees:
        return shape
    centre = complex(shape.left + shape.right, shape.top + shape.bottom) / 2
    turn = cmath.rect(1, math.radians(degrees % 360))
    corners = (complex(x, y) for x in (shape.left, shape.right) for y in (shape.top, shape.bottom))
    points = [centre + (corner - centre) * turn for corner in corners]
    return around(shape.name, [p.real for p in points], [p.imag for p in points], shape.is_ignored)


def class_name(text: str) -> str:
    """As one line of a names file, with each accent spelt one way."""
    return printable(" ".join(unicodedata.normalize("NFC", text).replace("\0", "").split()))


def likeness(name: str) -> str:
    """What a name has in common with its slips of the pen: Cat, cat. and ｃａｔ."""
    return re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", name).casefold())
