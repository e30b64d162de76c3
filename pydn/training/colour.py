"""Augmentation that moves no pixel: colour, blur and noise, on (H, W, 3) RGB bytes. Inputs are left alone."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pydn.network.settings import Augmentation
from pydn.vision.images import ByteImage
from pydn.vision.opencv import opencv

_LEVELS = np.arange(256)
_HUES = 180  # OpenCV's colour circle, in bytes
_MAX_NOISE = 127


def random_scale(limit: float, rng: np.random.Generator) -> float:
    """Draw darknet's random factor: from 1 to `limit`, inverted half of the time. A limit of 0 means 1."""
    scale = 1 + rng.random() * (max(limit, 1 / limit) - 1) if limit else 1.0
    return scale if rng.random() < 0.5 else 1 / scale


def distort(image: ByteImage, keys: Augmentation, rng: np.random.Generator) -> ByteImage:
    """Change the colours at random, within the cfg's `hue`, `saturation` and `exposure`."""
    hue = rng.uniform(-keys.hue, keys.hue)
    return shift_hsv(image, hue, random_scale(keys.saturation, rng), random_scale(keys.exposure, rng))


def shift_hsv(image: ByteImage, hue: float, saturation: float, exposure: float) -> ByteImage:
    """Turn the hue by a share of the colour circle, and scale the saturation and the value."""
    if (hue, saturation, exposure) == (0, 1, 1):
        return image
    cv2 = opencv()
    # The hue wraps, as in pjreddie's darknet. AlexeyAB's clamps it at red.
    curves = [(_LEVELS + round(hue * _HUES)) % _HUES, _LEVELS * saturation, _LEVELS * exposure]
    table = np.dstack(curves).round().clip(0, 255).astype(np.uint8)
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    return cv2.cvtColor(cv2.LUT(hsv, table, dst=hsv), cv2.COLOR_HSV2RGB, dst=hsv)


def blur(image: ByteImage, size: int) -> ByteImage:
    """Apply a Gaussian blur. An even kernel size is rounded up."""
    return opencv().GaussianBlur(image, (size | 1, size | 1), 0)


def add_noise(image: ByteImage, sigma: float, rng: np.random.Generator) -> ByteImage:
    """Add Gaussian noise of `sigma`, in byte units."""
    cv2 = opencv()
    noise = np.empty(image.size, np.int16)
    cv2.setRNGSeed(int(rng.integers(1 << 31)))  # OpenCV has a generator for each thread
    cv2.randn(noise, 0, min(sigma, _MAX_NOISE))
    return cv2.add(image, noise.reshape(image.shape), dtype=cv2.CV_8U)


def stacked(images: Iterable[ByteImage], channels: int) -> NDArray[np.uint8]:
    """Make a batch, in grey for a network with one channel. It stays in bytes, which reach a GPU sooner."""
    if channels != 3:
        images = (opencv().cvtColor(image, opencv().COLOR_RGB2GRAY)[..., None] for image in images)
    return np.stack(list(images))
