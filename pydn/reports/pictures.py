"""Photos for a page: small JPEGs inside it, with boxes that the browser lays over them."""

import base64
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.ahead import ahead
from pydn.errors import reporting
from pydn.progress import tracked
from pydn.vision.boxes import Box, Floats, intersection, pixel_span
from pydn.vision.images import ByteImage, read_image
from pydn.vision.opencv import opencv

log = logging.getLogger(__name__)

# With the number of pictures, these bound a page's size, whatever the photos.
_MOST_MARKS = 150
_PIXELS_PER_BYTE = 4
_JPEG_HEADER = 700
_QUALITIES = (80, 65, 50, 30, 15, 5)

# Of a caption, in percent of a large picture's height
_LETTER_WIDTH = 1.8
_LINE_HEIGHT = 3.6


class Mark(NamedTuple):
    """A box to draw."""

    box: Floats  # centre and size, as fractions of the image
    kind: str  # its class in the style sheet
    caption: str = ""
    colour: str = ""  # if not that of its kind


class Shot(NamedTuple):
    """What to show of an image."""

    image: Path
    side: int  # the most pixels across or down
    caption: str = ""
    marks: Sequence[Mark] = ()  # the most important first
    around: Floats | None = None  # a box to crop to
    margin: float = 0  # if any, the crop is a square with this share of the box's size more on each side


class Overlay(NamedTuple):
    """A mark, as it lies over a picture."""

    mark: Mark
    box: Box  # in percent of the picture
    is_crowded: bool  # its caption would cover a more important one
    is_turned: bool  # its caption ends at its right edge, to stay in the picture


class Picture(NamedTuple):
    """A shot as it stands in a page."""

    shot: Shot
    url: str
    width: int
    height: int
    overlays: list[Overlay]  # the most important last, and so on top


def take(shots: Sequence[Shot]) -> list[Picture]:
    """Make a picture of each shot. An image is read once, and one that cannot be gets a notice."""
    places: dict[Path, list[int]] = defaultdict(list)
    for place, shot in enumerate(shots):
        places[shot.image].append(place)

    def pictures_of(path: Path) -> dict[int, Picture]:
        image = read_image(path)
        return {place: _picture(image, shots[place]) for place in places[path]}

    taken: dict[int, Picture] = {}
    for _, some in ahead(pictures_of, tracked(places, "image", "report"), threads=2):
        with reporting(lambda error: log.warning("%s The report leaves it out.", error)):
            taken |= some.result()
    return [taken[place] for place in sorted(taken)]


def _picture(image: ByteImage, shot: Shot) -> Picture:
    size = np.array(image.shape[1::-1])
    rows, columns = pixel_span(_window(shot, size), *size) or np.s_[0 : size[1], 0 : size[0]]
    part = image[rows, columns]
    corner = np.array([columns.start, rows.start])
    extent = np.array(part.shape[1::-1])

    def placed(mark: Mark) -> Box:
        ends = np.reshape(_in_pixels(mark.box, size).xyxy, (2, 2))
        start, end = (100 * (ends - corner) / extent).clip(0, 100)
        return Box(*start.tolist(), *(end - start).tolist())

    boxes = ((mark, placed(mark)) for mark in shot.marks)
    visible = ((mark, box) for mark, box in boxes if box.width > 0 and box.height > 0)
    overlays = list(_overlays(islice(visible, _MOST_MARKS), extent[0] / extent[1]))
    scale = min(shot.side / extent.max(), 1)
    width, height = (extent * scale).round().clip(1).astype(int).tolist()
    return Picture(shot, _jpeg_url(part, width, height), width, height, overlays[::-1])


def _overlays(marks: Iterable[tuple[Mark, Box]], ratio: float) -> Iterator[Overlay]:
    """Place each caption on its box. Its size is a guess, since the browser draws it."""
    captions = np.empty((0, 4))
    for mark, box in marks:
        width = _LETTER_WIDTH / ratio * (len(mark.caption) + 1)
        is_turned = box.left + width > 100
        left = box.left + box.width - width if is_turned else box.left
        caption = np.array([left + width / 2, box.top, width, _LINE_HEIGHT])
        is_crowded = bool(intersection(caption, captions).any())
        if not is_crowded:
            captions = np.vstack([captions, caption])
        yield Overlay(mark, box, is_crowded, is_turned)


def _window(shot: Shot, size: Floats) -> Box:
    if shot.around is None:
        return Box(0, 0, *size)
    centre, sides = shot.around.reshape(2, 2)
    if shot.margin:
        sides = np.minimum((sides * size).max() * (1 + 2 * shot.margin) / size, 1)
        centre = centre.clip(sides / 2, 1 - sides / 2)
    return _in_pixels(np.concatenate([centre, sides]), size)


def _in_pixels(box: Floats, size: Floats) -> Box:
    return Box(*((box[:2] - box[2:] / 2) * size).tolist(), *(box[2:] * size).tolist())


def _jpeg_url(image: ByteImage, width: int, height: int) -> str:
    """A data URL of an image, at the best quality that keeps within its share of bytes."""
    cv2 = opencv()
    small = cv2.cvtColor(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    for quality in _QUALITIES:
        _, data = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality])
        if len(data) <= _JPEG_HEADER + max(width, height) ** 2 / _PIXELS_PER_BYTE:
            break
    return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
