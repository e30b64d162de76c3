"""darknet's other ways to validate a classifier: several views of each image, whose scores are averaged."""

from collections.abc import Callable

import numpy as np

from pydn.backends.geometry import Shape
from pydn.formats.conventions import Conventions
from pydn.vision.fitting import Pixels, fit
from pydn.vision.images import Image

Views = Callable[[Image, Shape, Conventions], list[Pixels]]
"""From an image and the network's input shape to batches of inputs, each of one size."""

_SHIFT = 32


def ten_crops(image: Image, shape: Shape, conventions: Conventions) -> list[Pixels]:
    """Five crops of a slightly larger image, and of its mirror image. Past its edges, the edge repeats."""
    larger = _stretched(image, shape.width + _SHIFT, shape.height + _SHIFT, shape)
    rows, columns = np.arange(shape.height), np.arange(shape.width)
    crops = [
        side[np.ix_((rows + down * _SHIFT).clip(0), (columns + right * _SHIFT).clip(0))]
        for side in (larger, larger[:, ::-1])
        for right, down in ((-1, -1), (1, -1), (0, 0), (-1, 1), (1, 1))
    ]
    return [np.stack(crops)]


def several_scales(image: Image, shape: Shape, conventions: Conventions) -> list[Pixels]:
    """The whole image and its mirror image, at each of the fork's sizes."""
    side = (max if conventions.scales_long_side else min)(image.shape[:2])
    scaled = (_scaled(image, size, side, shape) for size in conventions.classifier_scales)
    return [np.stack([pixels, pixels[:, ::-1]]) for pixels in scaled]


def whole(image: Image, shape: Shape, conventions: Conventions) -> list[Pixels]:
    """The whole image in proportion, with the network's width as its short side."""
    return [_scaled(image, shape.width, min(image.shape[:2]), shape)[None]]


def _scaled(image: Image, size: int, side: int, shape: Shape) -> Pixels:
    height, width = (max(length * size // side, 1) for length in image.shape[:2])
    return _stretched(image, width, height, shape)


def _stretched(image: Image, width: int, height: int, shape: Shape) -> Pixels:
    pixels: Pixels = fit(image, width, height, shape.channels, "stretch").pixels
    return pixels
