"""From pixels to fractions of the upright image, whose size may not be the one that its labels state.

The rule is that boxes are in the frame that their file states. That frame is the image at any scale, or the
image before its EXIF turn. Any other frame is an error, and so is one that its own boxes belie.
"""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydn.data.faults import Faults
from pydn.data.label_rows import ROUNDING
from pydn.data.readers.shapes import FrameSize, LabelShape, around, divided
from pydn.errors import PydnError
from pydn.progress import tracked
from pydn.vision.decoders import Header
from pydn.vision.images import read_header

_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap the axes
_FIX = (
    "If the boxes were drawn on the image as it is, correct the stated size, or make it 0."
    " If not, put back the image that they were drawn on."
)


class Drawing(NamedTuple):
    """An image's boxes in pixels, and the size that their file states, if it does."""

    image: Path
    origin: Path
    shapes: Sequence[LabelShape]
    stated: FrameSize | None


def in_fractions(drawings: Sequence[Drawing], faults: Faults) -> dict[Path, list[LabelShape]]:
    """Return the boxes of each image on which they can be placed."""
    placed = {}
    measured = []
    for drawing in tracked(drawings, "image", "measuring"):
        try:
            measured.append((drawing, read_header(drawing.image)))
        except PydnError as error:
            if drawing.stated:  # whoever needs the image will report it
                placed[drawing.image] = divided(drawing.shapes, drawing.stated)
            else:
                faults.add_error(error)

    # A size that is wrong for one image is not believed of another that is like it.
    belied = {
        (drawing.stated, _size(header))
        for drawing, header in measured
        if drawing.stated and fit(drawing.shapes, _size(header)) and not fit(drawing.shapes, drawing.stated)
    }
    for drawing, header in measured:
        with faults.collecting(drawing.origin):
            if (drawing.stated, _size(header)) in belied:
                raise _misfit(drawing, header, "and not all boxes fit the stated size")
            placed[drawing.image] = _place(drawing, header, faults)
    return placed


def _place(drawing: Drawing, header: Header, faults: Faults) -> list[LabelShape]:
    image, _, shapes, stated = drawing
    if stated is None or stated == _size(header):
        return divided(shapes, _size(header))
    if _is_scaled(stated, _size(header)):
        faults.note("an image was resized after labelling, so its boxes are scaled too", image)
        return divided(shapes, stated)
    if header.orientation in _SIDEWAYS and _is_scaled(stated, (header.height, header.width)):
        faults.note("a photo was labelled without its EXIF turn, so its boxes are turned with it", image)
        return [_turned(shape, header.orientation) for shape in divided(shapes, stated)]
    raise _misfit(drawing, header, "so it may have been turned, cropped or stretched")


def _misfit(drawing: Drawing, header: Header, remark: str) -> PydnError:
    width, height = drawing.stated or (0, 0)
    sizes = f"{width:g}x{height:g}, but it is {header.width}x{header.height}"
    return PydnError(f"the labels say that {drawing.image.name} is {sizes}, {remark}", fix=_FIX)


def _size(header: Header) -> FrameSize:
    return header.width, header.height


def _is_scaled(one: FrameSize, other: FrameSize) -> bool:
    return math.isclose(one[0] / one[1], other[0] / other[1], rel_tol=ROUNDING)


def fit(shapes: Iterable[LabelShape], size: FrameSize) -> bool:
    """Tell whether no box reaches past the right or the bottom of an image of this size."""
    return all(max(shape.right / size[0], shape.bottom / size[1]) <= 1 + ROUNDING for shape in shapes)


def is_size(size: FrameSize | None) -> bool:
    """Tell whether a file really states a size. labelImg writes 0 by 0 when it cannot tell."""
    return size is not None and all(1 <= length < math.inf for length in size)


def _turned(shape: LabelShape, orientation: object) -> LabelShape:
    """EXIF's orientations 5 to 8 swap the axes, and then mirror neither, x, both or y."""
    xs = [1 - y if orientation in (6, 7) else y for y in (shape.top, shape.bottom)]
    ys = [1 - x if orientation in (7, 8) else x for x in (shape.left, shape.right)]
    return around(shape.name, xs, ys, shape.is_ignored)
