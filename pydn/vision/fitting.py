"""Fitting an image to a network's input as it is used to, and mapping boxes back.

darknet's resize is bilinear with the corner pixels aligned and no antialiasing. `cv2.resize` aligns the
outer edges instead, and Pillow also antialiases. The wrong one shifts the scores of a trained network.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array, Neighbours
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.vision.boxes import Floats, Indices
from pydn.vision.images import Image

Mode = Literal["stretch", "letterbox", "crop"]
Pixels = NDArray[np.float32]

INTERPOLATIONS = ("darknet", "linear", "antialiased")

_PLAIN = Backend()


class Manner(NamedTuple):
    """How a network is used to having its images fitted."""

    interpolation: str = "darknet"
    grey: float = 127.5  # around a letterboxed image, of 255
    in_corner: bool = False  # a letterboxed image lies at the top left, and not in the middle


DARKNETS_MANNER = Manner()


class Fitted(NamedTuple):
    """A network's (height, width, channels) input, and where the whole image lies, in fractions of it."""

    pixels: Array  # on the backend's device
    extent: tuple[float, float]
    centre: tuple[float, float] = (0.5, 0.5)

    @np.errstate(all="ignore")
    def to_image(self, boxes: Floats) -> Floats:
        """Map (K, 4) centred boxes from fractions of the input to fractions of the image."""
        from_centre = boxes - np.array([*self.centre, 0, 0], boxes.dtype)
        return from_centre / np.array(self.extent * 2, boxes.dtype) + np.array([0.5, 0.5, 0, 0], boxes.dtype)


def fit(
    image: Image,
    width: int,
    height: int,
    channels: int,
    mode: Mode,
    backend: Backend = _PLAIN,
    manner: Manner = DARKNETS_MANNER,
) -> Fitted:
    """Make a network's input of an RGB image: stretched, whole on grey, or its middle alone."""
    if channels not in (1, 3):
        raise PydnError(f"an image has 3 channels or 1, but this network takes {channels}")
    if channels == 1:
        image = _grey(image)
    if mode == "letterbox":
        return _letterbox(image, width, height, backend, manner)
    if mode == "crop":
        return _min_crop(image, width, height, backend, manner.interpolation)
    return Fitted(resize(image, width, height, backend, manner.interpolation), (1, 1))


def resize(
    image: Image, width: int, height: int, backend: Backend = _PLAIN, interpolation: str = "darknet"
) -> Array:
    """Resize an (H, W, C) image. Bytes are scaled to 0..1, and floats keep their range."""
    return _resized_part(image, (width, height), np.arange(width), np.arange(height), backend, interpolation)


def letterboxed_size(columns: int, rows: int, width: int, height: int) -> tuple[int, int]:
    """The width and height that darknet gives an image inside an input, with its proportions kept."""
    return max(1, min(width, columns * height // rows)), max(1, min(height, rows * width // columns))


def _letterbox(image: Image, width: int, height: int, backend: Backend, manner: Manner) -> Fitted:
    """darknet rounds the image's sides down, and takes it to be centred though it lies on whole pixels."""
    rows, columns, channels = image.shape
    is_darknets = manner.interpolation == "darknet"
    if is_darknets:
        inner_width, inner_height = letterboxed_size(columns, rows, width, height)
    else:
        scale = min(width / columns, height / rows)
        inner_width, inner_height = (max(1, round(side * scale)) for side in (columns, rows))
    left, top = (0, 0) if manner.in_corner else ((width - inner_width) // 2, (height - inner_height) // 2)

    inner = resize(image, inner_width, inner_height, backend, manner.interpolation)
    pixels = backend.xp.full((height, width, channels), manner.grey / 255, np.float32)
    pixels[top : top + inner_height, left : left + inner_width] = inner
    extent = (inner_width / width, inner_height / height)
    if is_darknets and not manner.in_corner:
        return Fitted(pixels, extent)
    return Fitted(pixels, extent, ((left + inner_width / 2) / width, (top + inner_height / 2) / height))


def _min_crop(image: Image, width: int, height: int, backend: Backend, interpolation: str) -> Fitted:
    """The short side becomes the network's width. Only the middle of that resized image is ever made."""
    rows, columns, _ = image.shape
    outer_width, outer_height = (side * width // min(rows, columns) for side in (columns, rows))
    halved = int if interpolation == "darknet" else round
    xs = np.arange(width) + halved((outer_width - width) / 2)
    ys = np.arange(height) + halved((outer_height - height) / 2)
    pixels = _resized_part(image, (outer_width, outer_height), xs, ys, backend, interpolation)
    return Fitted(pixels, (outer_width / width, outer_height / height))


def _grey(image: Image) -> Image:
    """Return the luma, with the weights and the rounding of darknet's image loader."""
    red, green, blue = image[..., 0:1], image[..., 1:2], image[..., 2:3]
    luma = np.uint16(77) * red + np.uint16(150) * green + np.uint16(29) * blue
    return (luma // 256).astype(np.uint8) if image.dtype == np.uint8 else luma / 256


def _resized_part(
    image: Image, size: tuple[int, int], xs: Indices, ys: Indices, backend: Backend, interpolation: str
) -> Array:
    """The columns `xs` and the rows `ys` of the image at another size. Past its ends, the edge repeats."""
    width, height = size
    xs, ys = xs.clip(0, width - 1), ys.clip(0, height - 1)
    if interpolation == "antialiased":
        return backend.array(_antialiased(image, size, xs, ys))
    rows = _neighbours(ys, image.shape[0], height, interpolation)
    columns = _neighbours(xs, image.shape[1], width, interpolation)
    return backend.interpolate(image, rows, columns)


def _neighbours(pixels: Indices, side: int, resized: int, interpolation: str) -> Neighbours:
    """Where some pixels of a resized side come from."""
    if interpolation == "darknet":
        positions = pixels * (side - 1) / max(resized - 1, 1)
    else:
        positions = ((pixels + 0.5) * side / resized - 0.5).clip(0, side - 1)
    before = positions.astype(np.intp)
    return Neighbours(before, np.minimum(before + 1, side - 1), (positions - before).astype(np.float32))


def _antialiased(image: Image, size: tuple[int, int], xs: Indices, ys: Indices) -> Pixels:
    """Pillow resizes floats one channel at a time."""
    import PIL.Image

    rows, columns, _ = image.shape
    (left, right), (top, bottom) = ((int(pixels[0]), int(pixels[-1]) + 1) for pixels in (xs, ys))
    width, height = size
    source = (left * columns / width, top * rows / height, right * columns / width, bottom * rows / height)
    planes = [
        PIL.Image.fromarray(plane).resize((right - left, bottom - top), PIL.Image.Resampling.BILINEAR, source)
        for plane in np.moveaxis(image, 2, 0)
    ]
    part = np.stack([np.asarray(plane, np.float32) for plane in planes], 2)[np.ix_(ys - top, xs - left)]
    return part / np.float32(255 if image.dtype == np.uint8 else 1)
