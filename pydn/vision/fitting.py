"""Fitting an image to a network's input as darknet does, and mapping boxes back.

darknet's resize is bilinear with the corner pixels aligned and no antialiasing. `cv2.resize` aligns the
outer edges instead, which shifts the scores of a trained network.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array, Neighbours
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.vision.boxes import Floats
from pydn.vision.images import Image

Mode = Literal["stretch", "letterbox", "crop"]
Pixels = NDArray[np.float32]

_PADDING = 0.5
_PLAIN = Backend()


class Fitted(NamedTuple):
    """A network's (height, width, channels) input, and the size of the whole image as a fraction of it."""

    pixels: Array  # on the backend's device
    extent: tuple[float, float]

    @np.errstate(all="ignore")
    def to_image(self, boxes: Floats) -> Floats:
        """Map (K, 4) centred boxes from fractions of the input to fractions of the image.

        Like darknet, this takes the image to be centred exactly, though it lies on whole pixels.
        """
        centre = np.array([0.5, 0.5, 0, 0], boxes.dtype)
        return (boxes - centre) / np.array(self.extent * 2, boxes.dtype) + centre


def fit(
    image: Image, width: int, height: int, channels: int, mode: Mode, backend: Backend = _PLAIN
) -> Fitted:
    """Make a network's input of an RGB image: stretched, whole on grey, or its middle alone."""
    if channels not in (1, 3):
        raise PydnError(f"an image has 3 channels or 1, but this network takes {channels}")
    if channels == 1:
        image = _grey(image)
    if mode == "letterbox":
        return _letterbox(image, width, height, backend)
    if mode == "crop":
        return _min_crop(image, width, height, backend)
    return Fitted(resize(image, width, height, backend), (1, 1))


def resize(image: Image, width: int, height: int, backend: Backend = _PLAIN) -> Array:
    """Resize an (H, W, C) image. Bytes are scaled to 0..1, and floats keep their range."""
    rows, columns, _ = image.shape
    return _sample(image, np.linspace(0, columns - 1, width), np.linspace(0, rows - 1, height), backend)


def letterboxed_size(columns: int, rows: int, width: int, height: int) -> tuple[int, int]:
    """Return the width and height that an image has inside an input, with its proportions kept."""
    return max(1, min(width, columns * height // rows)), max(1, min(height, rows * width // columns))


def _letterbox(image: Image, width: int, height: int, backend: Backend) -> Fitted:
    rows, columns, channels = image.shape
    inner_width, inner_height = letterboxed_size(columns, rows, width, height)
    left, top = (width - inner_width) // 2, (height - inner_height) // 2
    inner = resize(image, inner_width, inner_height, backend)
    pixels = backend.xp.full((height, width, channels), _PADDING, np.float32)
    pixels[top : top + inner_height, left : left + inner_width] = inner
    return Fitted(pixels, (inner_width / width, inner_height / height))


def _min_crop(image: Image, width: int, height: int, backend: Backend) -> Fitted:
    """Resize the short side to the network's width, and return the middle. The rest is never made."""
    rows, columns, _ = image.shape
    outer_width, outer_height = (side * width // min(rows, columns) for side in (columns, rows))
    xs, ys = _middle(columns, outer_width, width), _middle(rows, outer_height, height)
    return Fitted(_sample(image, xs, ys, backend), (outer_width / width, outer_height / height))


def _middle(side: int, resized: int, count: int) -> Floats:
    """Return where the middle `count` pixels of a resized side come from. Past its ends, the edge repeats."""
    pixels = np.arange(count) + int((resized - count) / 2)
    return pixels.clip(0, resized - 1) * (side - 1) / max(resized - 1, 1)


def _grey(image: Image) -> Image:
    """Return the luma, with the weights and the rounding of darknet's image loader."""
    red, green, blue = image[..., 0:1], image[..., 1:2], image[..., 2:3]
    luma = np.uint16(77) * red + np.uint16(150) * green + np.uint16(29) * blue
    return (luma // 256).astype(np.uint8) if image.dtype == np.uint8 else luma / 256


def _sample(image: Image, xs: Floats, ys: Floats, backend: Backend) -> Array:
    """Interpolate the image on the grid of columns `xs` and rows `ys`."""
    return backend.interpolate(image, _neighbours(ys, image.shape[0]), _neighbours(xs, image.shape[1]))


def _neighbours(positions: Floats, side: int) -> Neighbours:
    before = positions.astype(np.intp)
    return Neighbours(before, np.minimum(before + 1, side - 1), (positions - before).astype(np.float32))
