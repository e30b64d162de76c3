"""What a label row of more than five numbers means: a box with more columns, or a polygon.

After `class cx cy w h`, tools write a score, a track id, both, or key points as `x y` or `x y visibility`.
Others write `class x y x y x y ...`. No file says which, so its numbers must.
"""

from collections.abc import Iterable, Sequence
from enum import Flag, auto

PIXELS = 2  # a coordinate so large is no fraction of the image
ROUNDING = 0.01  # how far past an edge a tool's arithmetic may put a point


class Meaning(Flag):
    BOX = auto()
    POLYGON = auto()
    EITHER = BOX | POLYGON


def meanings(coordinates: Sequence[float]) -> Meaning:
    """What the numbers after a row's class could be, which may be nothing."""
    if len(coordinates) < 6:
        return Meaning.BOX if len(coordinates) >= 4 else Meaning(0)
    is_paired = len(coordinates) % 2 == 0
    if not _could_be_box(*coordinates):
        return Meaning.POLYGON if is_paired else Meaning(0)
    return Meaning.EITHER if is_paired and max(coordinates) < PIXELS else Meaning.BOX


def meaning_in_file(rows: Iterable[Sequence[float]]) -> Meaning:
    """That of a file's long rows, if those that can be only one thing agree. One tool wrote them all."""
    certain = {meanings(row) for row in rows if len(row) >= 6} & {Meaning.BOX, Meaning.POLYGON}
    return certain.pop() if len(certain) == 1 else Meaning.EITHER


def _could_be_box(x: float, y: float, width: float, height: float, *rest: float) -> bool:
    def holds(point: Sequence[float]) -> bool:
        return abs(point[0] - x) <= width / 2 + ROUNDING and abs(point[1] - y) <= height / 2 + ROUNDING

    def are_key_points(step: int) -> bool:
        points = [point for start in range(0, len(rest), step) if any(point := rest[start : start + 2])]
        if len(rest) % step or not all(map(holds, points)):
            return False
        # A small polygon lies inside the box that its first two corners spell, but with its second corner,
        # and not all round its first.
        return not holds((width, height)) or len({(px < x, py < y) for px, py in points}) == 4

    is_outline = len(rest) > 2 and len(rest) % 2 == 0
    if min(width, height) <= 0 or (is_outline and rest[-2:] == (x, y)):
        return False
    if len(rest) == 2 and any(value.is_integer() for value in rest):  # a score and a track id
        return True
    if len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}:  # visibilities
        return True
    if not (are_key_points(2) or are_key_points(3)):
        return False
    return not (is_outline and _is_convex((x, y, width, height, *rest)))


def _is_convex(outline: Sequence[float]) -> bool:
    """Whether it turns the same way at every corner."""
    corners = [complex(*corner) for corner in zip(outline[::2], outline[1::2], strict=True)]
    sides = [corner - corners[i - 1] for i, corner in enumerate(corners)]
    turns = [(side * sides[i - 1].conjugate()).imag for i, side in enumerate(sides)]
    return len({turn > 0 for turn in turns if abs(turn) > 1e-9}) == 1
