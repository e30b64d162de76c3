"""Changing a picture so that it excites a layer (a dream), or until it has another picture's features."""

import logging
import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial

import numpy as np

from pydn.backends.geometry import Array
from pydn.errors import argument
from pydn.network.network import Network
from pydn.tasks.nightmare.features import Features, Tile
from pydn.tasks.nightmare.settings import Dream
from pydn.vision.filters import balanced, neighbour_pull, rotated, window
from pydn.vision.fitting import Pixels, resize
from pydn.vision.images import ByteImage

log = logging.getLogger(__name__)

OnIteration = Callable[[int], None]
"""Called before each iteration, with its number in the round."""

_OCTAVE = 4 / 3
_JITTER = 8
_SMALL_AREA = 200 * 200
# The strength of each band of detail in a step, finest first.
_DREAM_BANDS = (0.8, 1.0, 0.8, 0.5)
_RECONSTRUCTION_BANDS = (1.0, 1.0, 1.0, 1.0, 1.0)
_COLOURFULNESS = 0.3  # the share of a step's colour that is kept
_NOISE = 0.1
_RECONSTRUCTION_STEP = 0.25


def pictures(
    network: Network,
    image: ByteImage,
    settings: Dream,
    seed: int | None,
    on_iteration: OnIteration = lambda number: None,
) -> Iterator[ByteImage]:
    """Dream or reconstruct, and give the picture after each round."""
    make = reconstruct if settings.reconstruct else dream
    return make(network, image, settings, np.random.default_rng(seed), on_iteration)


def dream(
    network: Network, image: ByteImage, settings: Dream, rng: np.random.Generator, on_iteration: OnIteration
) -> Iterator[ByteImage]:
    """The picture after each round of gradient ascent, each step at a random layer and scale."""
    features = cache(partial(Features, network))
    features(settings.layer)  # a layer that is not there is an error, though the range around it is clipped
    picture = _as_floats(image)
    for number in range(settings.rounds):
        if number:
            picture = _moved(picture, settings)
        start = sketch = _sketch(picture) if settings.polished else picture
        for iteration in range(settings.iters):
            on_iteration(iteration)
            layer = settings.layer + int(rng.integers(settings.range)) - settings.range // 2
            layer = min(max(layer, 0), len(network.graph.layers) - 1)
            sketch = _ascended(sketch, features(layer), settings, rng)
        if settings.polished:
            sketch = (picture + resize(sketch - start, image.shape[1], image.shape[0])).clip(0, 1)
        if not number and settings.iters and np.array_equal(sketch, picture):
            message = "The picture did not change. Try another layer, or a lower %s."
            log.warning(message, argument("thresh", None))
        picture = sketch
        yield _as_bytes(picture)


def reconstruct(
    network: Network, image: ByteImage, settings: Dream, rng: np.random.Generator, on_iteration: OnIteration
) -> Iterator[ByteImage]:
    """The picture after each round of descent on ½‖f(image) − f(picture)‖², starting from noise."""
    features = Features(network, settings.layer)
    # A picture of many tiles has too many features to keep.
    target = lru_cache(maxsize=1)(partial(features.of, _as_floats(image)))
    picture = (0.5 + _NOISE * rng.standard_normal(image.shape, np.float32)).clip(0, 1)
    velocity = np.zeros_like(picture)
    for number in range(settings.rounds):
        if number:
            picture = _moved(picture, settings)
        for iteration in range(settings.iters):
            on_iteration(iteration)
            gradient = features.gradient(picture, lambda tile, y: target(tile) - y)
            if settings.norm:
                # A step of fixed length suits every network, but must shrink for the picture to settle.
                remaining = 1 - (number + iteration / settings.iters) / settings.rounds
                gradient = _RECONSTRUCTION_STEP * remaining * balanced(gradient, _RECONSTRUCTION_BANDS)
            velocity += gradient + settings.lambda_ * neighbour_pull(picture, settings.smooth)
            picture = (picture + settings.rate * velocity).clip(0, 1)
            velocity *= settings.momentum
        yield _as_bytes(picture)


def _ascended(picture: Pixels, features: Features, settings: Dream, rng: np.random.Generator) -> Pixels:
    """Take one step. The network sees the picture shifted, shrunk and perhaps mirrored, so no grid shows."""
    height, width, _ = picture.shape
    scale = _OCTAVE ** -int(rng.integers(settings.octaves))
    dx, dy = rng.integers(-_JITTER, _JITTER, 2)
    mirror = np.s_[:, :: rng.choice([1, -1])]

    seen = _scaled(window(picture, dx, dy, width, height), scale)[mirror]
    gradient = _excitement(features, seen, settings.thresh)[mirror]
    if settings.polished:
        grey = gradient.mean(-1, keepdims=True)
        gradient = balanced(grey + _COLOURFULNESS * (gradient - grey), _DREAM_BANDS)
    gradient = window(resize(gradient, width, height), -dx, -dy, width, height)

    if settings.fades:
        gradient += 0.1 * (0.5 - picture)
    if settings.norm:
        gradient = (gradient - gradient.mean()) / (gradient.std() or 1)
    return (picture + settings.rate * gradient).clip(0, 1)


def _excitement(features: Features, picture: Pixels, thresh: float) -> Pixels:
    """The gradient of ½‖y‖² over the features y that exceed μ + thresh·σ."""
    tiles = features.tiles(picture)
    overall = [_moments(features.of(picture, tile)) for tile in tiles] if len(tiles) > 1 else None

    def strongest(tile: Tile, y: Array) -> Array:
        mean, mean_square = np.mean(overall or [_moments(y)], axis=0).tolist()
        return y * (y > mean + thresh * math.sqrt(max(mean_square - mean**2, 0)))

    return features.gradient(picture, strongest)


def _moments(y: Array) -> tuple[float, float]:
    return float(y.mean()), float((y * y).mean())


def _sketch(picture: Pixels) -> Pixels:
    """A copy whose area is the geometric mean of the picture's and a small one's.

    The creatures of a dream have a fixed size in pixels, and would be specks on a whole photo.
    """
    height, width, _ = picture.shape
    return _scaled(picture, min((_SMALL_AREA / (width * height)) ** 0.25, 1))


def _scaled(picture: Pixels, scale: float) -> Pixels:
    height, width, _ = picture.shape
    return resize(picture, max(int(width * scale), 1), max(int(height * scale), 1))


def _moved(picture: Pixels, settings: Dream) -> Pixels:
    """Turn the picture and enlarge its middle, as between two rounds."""
    height, width, _ = picture.shape
    zoom = settings.zoom
    if settings.rotate:
        picture = rotated(picture, settings.rotate)
    left, top = int(width * (1 - zoom) / 2), int(height * (1 - zoom) / 2)
    middle = window(picture, left, top, max(int(width * zoom), 1), max(int(height * zoom), 1))
    return resize(middle, width, height)


def _as_floats(image: ByteImage) -> Pixels:
    return np.divide(image, 255, dtype=np.float32)


def _as_bytes(picture: Pixels) -> ByteImage:
    return (255 * picture).round().astype(np.uint8)
