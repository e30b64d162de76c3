"""Pictures as a dream holds them: floats from 0 to 1, and often on a smaller sketch."""

import numpy as np

from pydn.vision.fitting import Pixels, resize
from pydn.vision.images import ByteImage, Image

_SMALL_AREA = 200 * 200


def as_floats(image: Image) -> Pixels:
    return np.divide(image, 255 if image.dtype == np.uint8 else 1, dtype=np.float32)


def as_bytes(picture: Pixels) -> ByteImage:
    return (255 * picture).round().astype(np.uint8)


def grey(width: int, height: int, noise: float, rng: np.random.Generator) -> Pixels:
    """A grey picture with noise of this deviation."""
    return (0.5 + noise * rng.standard_normal((height, width, 3), np.float32)).clip(0, 1)


def scaled(picture: Pixels, scale: float, interpolation: str = "darknet") -> Pixels:
    height, width, _ = picture.shape
    sides = max(int(width * scale), 1), max(int(height * scale), 1)
    return resize(picture, *sides, interpolation=interpolation)


def sketch_of(picture: Pixels) -> Pixels:
    """A copy whose area is the geometric mean of the picture's and a small one's.

    The creatures of a dream have a fixed size in pixels, and would be specks on a whole photo.
    """
    height, width, _ = picture.shape
    return scaled(picture, min((_SMALL_AREA / (width * height)) ** 0.25, 1), "antialiased")


def with_change(picture: Pixels, change: Pixels) -> Pixels:
    """The picture with a change that was made to its sketch."""
    height, width, _ = picture.shape
    return (picture + resize(change, width, height)).clip(0, 1)
