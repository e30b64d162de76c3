"""Images as a page shows them: upright, with the levels that training sees, and no larger than needed."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.labelling.photos import WHOLE_IMAGE
from pydn.vision.images import ByteImage, as_image, encode_image, read_image
from pydn.vision.opencv import opencv

_LARGEST = 16_000  # pixels across or down: browsers and JPEG have limits
_LOOK_SIDE = 16
_NOTICEABLE = 16  # levels: more than noise, and less than a small object that moves

REMEMBERED = 256
"""The most images that a new one is compared with."""


def picture(path: Path, side: int, part: Sequence[float] = WHOLE_IMAGE) -> bytes:
    """A JPEG of an image, or of a centred box in it, with at most `side` pixels across or down."""
    side = min(side, _LARGEST)
    image = _cut(read_reduced(path, math.ceil(side / max(part[2:]))), part)
    height, width, _ = image.shape
    scale = side / max(width, height)
    if scale < 1:
        cv2 = opencv()
        size = math.ceil(width * scale), math.ceil(height * scale)
        image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA)
    return encode_image(Path("picture.jpg"), image)


def read_reduced(path: Path, side: int) -> ByteImage:
    """An image whose longer side may be as short as `side`. A JPEG is much quicker to decode at a half."""
    from PIL.JpegImagePlugin import JpegImageFile

    with suppress(SyntaxError, OSError, ValueError, PydnError), JpegImageFile(path) as jpeg:
        scale = side / max(jpeg.size)
        if scale <= 0.5:
            jpeg.draft(None, (math.ceil(jpeg.width * scale), math.ceil(jpeg.height * scale)))
            return as_image(jpeg)
    return read_image(path)  # which also explains what is wrong with a file


def look_of(image: ByteImage) -> ByteImage:
    """A thumbnail by which near copies are told."""
    cv2 = opencv()
    return cv2.resize(image, (_LOOK_SIDE, _LOOK_SIDE), interpolation=cv2.INTER_AREA)


class Looks:
    """The thumbnails of the last few hundred images."""

    def __init__(self, earlier: Iterable[ByteImage] = ()) -> None:
        self._kept = deque(earlier, maxlen=REMEMBERED)

    def add_if_new(self, look: ByteImage) -> bool:
        """Keep a thumbnail if some cell of it differs noticeably from each of the others. Say if it does."""
        cv2 = opencv()
        is_new = all(cv2.norm(look, other, cv2.NORM_INF) > _NOTICEABLE for other in self._kept)
        if is_new:
            self._kept.append(look)
        return is_new


def _cut(image: ByteImage, part: Sequence[float]) -> ByteImage:
    x, y, width, height = part
    rows, columns, _ = image.shape
    return image[_span(y, height, rows), _span(x, width, columns)]


def _span(centre: float, size: float, pixels: int) -> slice:
    """At least one pixel."""
    start = min(max(round((centre - size / 2) * pixels), 0), pixels - 1)
    return slice(start, max(round((centre + size / 2) * pixels), start + 1))
