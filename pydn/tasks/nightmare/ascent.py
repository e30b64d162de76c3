"""Gradient ascent on a picture, as darknet does it and as pydn does."""

from collections.abc import Callable

import numpy as np

from pydn.network.network import Network
from pydn.tasks.nightmare.aims import aims_of
from pydn.tasks.nightmare.pixels import scaled, sketch_of
from pydn.tasks.nightmare.settings import Dream
from pydn.vision.filters import balanced, window
from pydn.vision.fitting import Pixels, resize

OnIteration = Callable[[int], None]
"""Called before each iteration, with its number in the round."""

_OCTAVE = 4 / 3
_JITTER = 8

# Of pydn's algorithm
_BANDS = (0.7, 1.0, 1.0, 0.8, 0.6)  # the strength of each band of detail in a step, finest first
_COLOUR = 0.12  # the share of a step's colour that is kept
_INERTIA = 0.6  # the share of a step that is the step before it
_FORGETTING = 0.035  # the share of the change so far that each step takes back
_STRONGEST = 4  # in steps: the most that the change's root mean square may be


def unreported(iteration: int) -> None:
    """The `OnIteration` of work that shows its progress in some other way."""


class Ascent:
    """Finds the change to a picture that excites a network.

    A raw gradient is mostly fine, coloured noise, and darknet adds it up as it is. pydn's algorithm works on
    a smaller sketch, balances each step's bands and mutes its colour, averages it with the steps before, and
    slowly forgets the change, so that only what many steps agree on remains.
    """

    def __init__(self, network: Network, settings: Dream) -> None:
        self._settings = settings
        self._aims = aims_of(network, settings)
        self._is_darknets = settings.algorithm == "darknet"

    def sketch(self, picture: Pixels) -> Pixels:
        """The picture at the size at which it is dreamt on."""
        return picture if self._is_darknets else sketch_of(picture)

    def change(
        self,
        sketch: Pixels,
        rng: np.random.Generator,
        on_iteration: OnIteration = unreported,
        head_start: Pixels | float = 0,
    ) -> Pixels:
        """What one round adds to a sketch. It goes on from the change `head_start`."""
        picture = (sketch + head_start).clip(0, 1)
        step = None
        for iteration in range(self._settings.iters):
            on_iteration(iteration)
            direction = self._direction(picture, rng)
            if step is None or self._is_darknets:
                step = direction
            else:
                step = _INERTIA * step + (1 - _INERTIA) * direction
                picture = sketch + self._remembered(picture - sketch)
            picture = (picture + self._settings.rate * step).clip(0, 1)
        return picture - sketch

    def _remembered(self, change: Pixels) -> Pixels:
        """The steps of an early layer all agree, so without a limit they would burn the picture out."""
        strength = float(np.sqrt(np.mean(change**2)))
        limit = _STRONGEST * abs(self._settings.rate)
        if strength > limit:
            change = change * (limit / strength)
        return (1 - _FORGETTING) * change

    def _direction(self, picture: Pixels, rng: np.random.Generator) -> Pixels:
        """The network sees the picture shifted, shrunk and perhaps mirrored, so that no grid shows."""
        settings = self._settings
        height, width, _ = picture.shape
        aim = self._aims(rng)
        scale = _OCTAVE ** -int(rng.integers(settings.octaves))
        dx, dy = rng.integers(-_JITTER, _JITTER, 2)
        mirror = np.s_[:, :: rng.choice([1, -1])]

        seen = scaled(window(picture, dx, dy, width, height), scale)[mirror]
        gradient = aim(seen)[mirror]
        if not self._is_darknets:
            grey = gradient.mean(-1, keepdims=True)
            gradient = balanced(grey + _COLOUR * (gradient - grey), _BANDS)
        gradient = window(resize(gradient, width, height), -dx, -dy, width, height)

        if settings.fades:
            gradient += 0.1 * (0.5 - picture)
        if settings.norm:
            gradient = (gradient - gradient.mean()) / (gradient.std() or 1)
        return gradient
