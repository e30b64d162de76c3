"""Moving and filtering (H, W, 3) arrays of floats."""

import math
from collections.abc import Sequence

import numpy as np

from pydn.vision.fitting import Pixels
from pydn.vision.opencv import opencv


def window(image: Pixels, left: int, top: int, width: int, height: int) -> Pixels:
    """Return a copy of a rectangle. Outside the image, its edge repeats."""
    rows = image.take(np.arange(top, top + height), axis=0, mode="clip")
    return rows.take(np.arange(left, left + width), axis=1, mode="clip")


def rotated(image: Pixels, radians: float) -> Pixels:
    """Return the image turned anticlockwise about its centre, on black."""
    cv2 = opencv()
    height, width, _ = image.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), math.degrees(radians), 1)
    return cv2.warpAffine(image, turn, (width, height))


def neighbour_pull(image: Pixels, radius: int) -> Pixels:
    """Return Σ(neighbour − pixel) over a square of this radius around each pixel."""
    cv2 = opencv()
    side = 2 * radius + 1

    def summed(values: Pixels) -> Pixels:
        return cv2.boxFilter(values, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)

    return summed(image) - image * summed(np.ones(image.shape[:2], np.float32))[..., None]


def balanced(image: Pixels, strengths: Sequence[float]) -> Pixels:
    """Scale the bands of an image's Laplacian pyramid to these strengths, finest first, and the whole to 1.

    A network's gradient lies mostly in the finest band, which on its own looks like noise.
    """
    return _with_strength(_with_bands(image, strengths), 1)


def _with_bands(image: Pixels, strengths: Sequence[float]) -> Pixels:
    if len(strengths) == 1:
        return _with_strength(image, strengths[0])
    cv2 = opencv()
    size = image.shape[1], image.shape[0]
    coarse = cv2.pyrDown(image)
    detail = _with_strength(image - cv2.pyrUp(coarse, dstsize=size), strengths[0])
    return detail + cv2.pyrUp(_with_bands(coarse, strengths[1:]), dstsize=size)


def _with_strength(values: Pixels, strength: float) -> Pixels:
    """Scale the values so that their root mean square is `strength`."""
    root_mean_square = opencv().norm(values) / math.sqrt(values.size)
    return values / root_mean_square * strength if root_mean_square else values
