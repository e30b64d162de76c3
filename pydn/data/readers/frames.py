"""From pixels to fractions of the displayed image, when a label file may state another size for it.

The photo may have been scaled since, the tool may have ignored its EXIF turn, or the stated size may just be
wrong. Boxes that fit only one of the two sizes tell which, for their image and for the others like it.
"""

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from pydn.data.label_rows import ROUNDING
from pydn.data.readers.shapes import LabelShape, around

FrameSize = tuple[float, float]

_ORIENTATION = 274


class Drawing(NamedTuple):
    """An image's boxes in pixels, and the size that their file states, if it does."""

    image: Path
    shapes: Sequence[LabelShape]
    stated: FrameSize | None


class _Frame(NamedTuple):
    size: FrameSize  # as displayed
    orientation: object = None


class _Misfit(Enum):
    NONE = auto()
    SCALED = auto()
    SIDEWAYS = auto()
    STRETCHED = auto()


def in_fractions(drawings: Sequence[Drawing]) -> Iterator[tuple[list[LabelShape] | None, str | None]]:
    """For each drawing, its boxes (None if they cannot be placed) and what the user should be told."""
    frames = [_measure(drawing.image) for drawing in drawings]
    doubts = [_doubt(*pair) for pair in zip(drawings, frames, strict=True)]
    votes: Counter[_Misfit] = Counter()
    for misfit, vote in doubts:
        votes[misfit] += vote
    for drawing, frame, (misfit, vote) in zip(drawings, frames, doubts, strict=True):
        yield _place(drawing, frame, misfit, vote or votes[misfit])


def _place(
    drawing: Drawing, frame: _Frame | None, misfit: _Misfit, vote: int
) -> tuple[list[LabelShape] | None, str | None]:
    _, shapes, stated = drawing
    if frame is None:
        return (_divided(shapes, stated), None) if stated else (None, "an unreadable image is left out")
    if stated is None or misfit is _Misfit.NONE:
        return _divided(shapes, frame.size), None
    if vote > 0:
        return _divided(shapes, frame.size), "the labels state a wrong size for an image, so its own is used"
    if misfit is _Misfit.SIDEWAYS and frame.orientation in (5, 6, 7, 8):
        turned = [_turned(shape, frame.orientation) for shape in _divided(shapes, stated)]
        return turned, "a photo was labelled without its EXIF turn, so its boxes are turned with it"
    if misfit is _Misfit.SCALED or (misfit is _Misfit.STRETCHED and vote < 0):
        return _divided(shapes, stated), "an image was resized after labelling, so its boxes are scaled too"
    return None, "an image is left out, since it was turned or cropped after labelling: its size differs"


def _doubt(drawing: Drawing, frame: _Frame | None) -> tuple[_Misfit, int]:
    """How the sizes differ, and 1 if the boxes fit only the image's, or -1 if only the stated one."""
    if frame is None or drawing.stated in (None, frame.size):
        return _Misfit.NONE, 0
    width, height = stated = drawing.stated or frame.size
    vote = fit(drawing.shapes, frame.size) - fit(drawing.shapes, stated)
    for misfit, aspect in ((_Misfit.SCALED, width / height), (_Misfit.SIDEWAYS, height / width)):
        if math.isclose(aspect, frame.size[0] / frame.size[1], rel_tol=ROUNDING):
            return misfit, vote
    return _Misfit.STRETCHED, vote


def fit(shapes: Iterable[LabelShape], size: FrameSize) -> bool:
    """Whether no box reaches past the right or the bottom of an image of this size."""
    return all(max(shape.right / size[0], shape.bottom / size[1]) <= 1 + ROUNDING for shape in shapes)


def _divided(shapes: Iterable[LabelShape], size: FrameSize) -> list[LabelShape]:
    width, height = size
    return [
        LabelShape(name, left / width, top / height, right / width, bottom / height, is_ignored)
        for name, left, top, right, bottom, is_ignored in shapes
    ]


def _turned(shape: LabelShape, orientation: object) -> LabelShape:
    """EXIF's orientations 5 to 8 swap the axes, and then mirror neither, x, both or y."""
    xs = [1 - y if orientation in (6, 7) else y for y in (shape.top, shape.bottom)]
    ys = [1 - x if orientation in (7, 8) else x for x in (shape.left, shape.right)]
    return around(shape.name, xs, ys, shape.is_ignored)


def _measure(path: Path) -> _Frame | None:
    """From the file's header alone. As when pydn decodes it, only EXIF turns a photo, and XMP does not."""
    from PIL import Image

    if path.suffix.lower() in (".heic", ".heif", ".hif"):
        import pillow_heif.HeifImagePlugin  # noqa: F401 (it registers itself)

    size, orientation = None, None
    # What Pillow raises at a bad file may be anything. A photo whose EXIF is damaged still has its size.
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(path) as image:
            size, exif = image.size, Image.Exif()
            exif.load(image.info.get("exif", b""))
            orientation = exif.get(_ORIENTATION)
    if size is None:
        return None
    width, height = size
    return _Frame((height, width) if orientation in (5, 6, 7, 8) else (width, height), orientation)
