"""The rounds of a still picture: dreaming on it, or rebuilding it from a layer's output."""

import logging
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from pydn.errors import argument
from pydn.network.network import Network
from pydn.tasks.nightmare.ascent import Ascent, OnIteration, unreported
from pydn.tasks.nightmare.features import Features
from pydn.tasks.nightmare.pixels import as_bytes, as_floats, grey, with_change
from pydn.tasks.nightmare.settings import Dream
from pydn.vision.filters import balanced, neighbour_pull, rotated, window
from pydn.vision.fitting import Pixels, resize
from pydn.vision.images import ByteImage

log = logging.getLogger(__name__)

_NOISE = 0.1
_RECONSTRUCTION_BANDS = (1.0, 1.0, 1.0, 1.0, 1.0)
_RECONSTRUCTION_STEP = 0.25


def rounds(
    network: Network,
    image: ByteImage,
    settings: Dream,
    rng: np.random.Generator,
    on_iteration: OnIteration = unreported,
) -> Iterator[ByteImage]:
    """Dream or reconstruct, and give the picture after each round."""
    make = _reconstruct if settings.reconstruct else _dream
    return make(network, image, settings, rng, on_iteration)


def _dream(
    network: Network, image: ByteImage, settings: Dream, rng: np.random.Generator, on_iteration: OnIteration
) -> Iterator[ByteImage]:
    ascent = Ascent(network, settings)
    picture = as_floats(image)
    for number in range(settings.rounds):
        if number:
            picture = _moved(picture, settings)
        change = ascent.change(ascent.sketch(picture), rng, on_iteration)
        if not number and settings.iters and not settings.sheet and not change.any():
            message = "The picture did not change. Try another layer, or a lower %s."
            log.warning(message, argument("thresh", None))
        picture = with_change(picture, change)
        yield as_bytes(picture)


def _reconstruct(
    network: Network, image: ByteImage, settings: Dream, rng: np.random.Generator, on_iteration: OnIteration
) -> Iterator[ByteImage]:
    """Descend on ½‖f(image) − f(picture)‖², starting from noise."""
    features = Features(network, settings.layer)
    # A picture of many tiles has too many features to keep.
    target = lru_cache(maxsize=1)(partial(features.of, as_floats(image)))
    height, width, _ = image.shape
    picture = grey(width, height, _NOISE, rng)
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
        yield as_bytes(picture)


def _moved(picture: Pixels, settings: Dream) -> Pixels:
    """Turn the picture and enlarge its middle, as between two rounds."""
    height, width, _ = picture.shape
    zoom = settings.zoom
    if settings.rotate:
        picture = rotated(picture, settings.rotate)
    left, top = int(width * (1 - zoom) / 2), int(height * (1 - zoom) / 2)
    middle = window(picture, left, top, max(int(width * zoom), 1), max(int(height * zoom), 1))
    return resize(middle, width, height)
