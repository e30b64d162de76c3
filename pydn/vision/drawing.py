"""Drawing detections on an image."""

import colorsys
import logging
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pydn.errors import argument
from pydn.vision.boxes import Box, Detection, pixel_span
from pydn.vision.fonts import Font, Fonts
from pydn.vision.images import ByteImage
from pydn.vision.opencv import opencv

log = logging.getLogger(__name__)

Colour = tuple[int, int, int]
PixelSpan = tuple[slice, slice]  # rows and columns

_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_SMALLEST_TEXT = 11


class Painter:
    """Draws boxes with captions. One serves a whole run, so that each name's font is sought once."""

    def __init__(self, font: Path | None = None) -> None:
        self._fonts = Fonts(font)
        self._font_of: dict[str, Font | None] = {}

    def draw(
        self, image: ByteImage, detections: Iterable[Detection], ids: Mapping[Detection, int] | None = None
    ) -> ByteImage:
        """Return a copy of the image with the detections on it. The best caption gets the best place."""
        canvas = image.copy()
        height, width, _ = canvas.shape
        side = math.sqrt(width * height)
        text_size = max(_SMALLEST_TEXT, round(side / 40))
        thickness = math.ceil(side / 250)
        spans = ((pixel_span(box, width, height), sharing) for box, sharing in _by_box(detections).items())
        visible = [(span, sharing) for span, sharing in spans if span]
        for span, sharing in reversed(visible):
            _outline(canvas[span], class_colour(sharing[0].class_id), thickness)
        taken = np.zeros((height, width), bool)
        for span, sharing in visible:
            lines = [self._caption_line(one, ids[one] if ids else None, text_size, width) for one in sharing]
            _paste_caption(canvas, taken, lines, span)
        return canvas

    def write(self, image: ByteImage, labels: Iterable[tuple[int, str, float]]) -> ByteImage:
        """Return a copy of the image with classes, their names and their scores in its corner."""
        height, width, _ = image.shape
        return self.draw(image, [Detection(*label, Box(0, 0, width, height)) for label in labels])

    def _caption_line(self, detection: Detection, track: int | None, size: int, max_width: int) -> ByteImage:
        font, label = self._label(detection)
        if track:
            label += f" #{track}"
        ink = font.render(f"{label} {detection.confidence:.0%}", size)
        if ink.shape[1] > max_width:
            cv2 = opencv()
            ink = cv2.resize(ink, (max_width, len(ink)), interpolation=cv2.INTER_AREA)
        background = class_colour(detection.class_id)
        shades = np.linspace(background, _contrasting(background), 256).round().astype(np.uint8)
        return shades.take(ink, axis=0)

    def _label(self, detection: Detection) -> tuple[Font, str]:
        """Return the class's name and a font for it, or else the class's number."""
        name = " ".join(detection.name.split())
        if name not in self._font_of:
            font = self._fonts.covering(name)
            if font is None and None not in self._font_of.values():
                self._explain_numbers(name)
            self._font_of[name] = font
        font = self._font_of[name]
        return (font, name) if font else (self._fonts.built_in, f"#{detection.class_id}")

    def _explain_numbers(self, name: str) -> None:
        fix = f"Give a font that has this script with {argument('font', None)}"
        if not self._fonts.can_load_files:
            fix += ", which needs OpenCV 5"
        log.warning("No font here can draw %r, so such captions show the class number. %s.", name, fix)


def class_colour(class_id: int) -> Colour:
    """Return a class's colour. Hues step by the golden angle, so that close numbers look far apart."""
    hue = (0.58 + class_id * _GOLDEN_RATIO) % 1
    saturation, value = ((0.85, 0.95), (0.65, 1.0), (0.9, 0.75))[class_id % 3]
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, value))
    return red, green, blue


def _contrasting(background: Colour) -> Colour:
    """Return black or white, whichever has the higher WCAG contrast ratio."""
    red, green, blue = ((part / 255) ** 2.2 for part in background)
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return _BLACK if (luminance + 0.05) / 0.05 > 1.05 / (luminance + 0.05) else _WHITE


def _by_box(detections: Iterable[Detection]) -> dict[Box, list[Detection]]:
    """Group the detections that share a box. Boxes, and the detections of a box, come best first."""
    sharing: dict[Box, list[Detection]] = {}
    for detection in sorted(detections, key=lambda detection: -detection.confidence):
        sharing.setdefault(detection.box, []).append(detection)
    return sharing


def _outline(region: ByteImage, colour: Colour, thickness: int) -> None:
    region[:thickness] = region[-thickness:] = region[:, :thickness] = region[:, -thickness:] = colour


def _paste_caption(
    canvas: ByteImage, taken: NDArray[np.bool_], lines: list[ByteImage], box: PixelSpan
) -> None:
    """Stack the lines by the box. Pixels that are `taken` by a better caption stay as they are."""
    top, left = _freest_place(taken, box, sum(map(len, lines)), max(line.shape[1] for line in lines))
    for line in lines:
        line = line[: len(canvas) - top]
        place = np.s_[top : top + len(line), left : left + line.shape[1]]
        np.copyto(canvas[place], line, where=~taken[place][..., None])
        taken[place] = True
        top += len(line)


def _freest_place(taken: NDArray[np.bool_], box: PixelSpan, height: int, width: int) -> tuple[int, int]:
    """Return a caption's top and left: the freest of the box's corners, moved to lie in the image."""
    rows, columns = box
    lowest, rightmost = max(taken.shape[0] - height, 0), taken.shape[1] - width
    places = [
        (min(max(top, 0), lowest), min(max(left, 0), rightmost))
        for top in (rows.start - height, rows.start, rows.stop - height, rows.stop)
        for left in (columns.start, columns.stop - width)
    ]
    return min(places, key=lambda place: np.count_nonzero(taken[place[0] :, place[1] :][:height, :width]))
