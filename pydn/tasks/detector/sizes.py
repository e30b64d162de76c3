"""How much a detector sees in each iteration: input sizes under `random`, and windows on them."""

import math
from typing import NamedTuple

import numpy as np

from pydn.backends.geometry import Shape
from pydn.layers.base import ShapeError
from pydn.layers.heads.gridded import Gridded
from pydn.network.graph import Graph, Size
from pydn.training.colour import random_scale
from pydn.vision.boxes import Floats

_PERIOD = 10  # iterations at each size
_STREAM = 4  # of the seed: see `prefetch`
_DEFAULT_FACTOR = 1.4
_PJREDDIE_SIDES = range(320, 608 + 1, 32)


class View(NamedTuple):
    """What the examples of one iteration show."""

    size: Floats  # the input's width and height
    window: Floats  # those of the part that an example shows
    is_late: bool  # after the mosaics
    is_plain: bool  # images have the scale and the proportions that they will have in use


class Sizes:
    """Each iteration's input size, which depends only on the seed. A run starts and ends at the largest."""

    def __init__(self, graph: Graph, seed: int) -> None:
        head = graph.detectors[-1]
        self._settings = graph.settings
        random = head.random if isinstance(head, Gridded) else 0  # [detection] gives it another meaning
        self._factor = _factor_of(random)
        self._absolute = graph.dialect.name == "pjreddie"
        self._own = graph.input_shape.width, graph.input_shape.height
        self._seed = seed

    @property
    def largest(self) -> Size:
        if not self._factor:
            return self._own
        return (_PJREDDIE_SIDES[-1],) * 2 if self._absolute else self._scaled(self._factor)

    def at(self, iteration: int) -> Size:
        """The input size of an iteration, of which the first is 1."""
        period = (iteration - 1) // _PERIOD
        finale = 200 if self._absolute else 100
        if not self._factor or period == 0 or period * _PERIOD > self._settings.max_batches - finale:
            return self.largest
        rng = np.random.default_rng([self._seed, _STREAM, period])
        if self._absolute:
            side = int(rng.choice(_PJREDDIE_SIDES))
            return side, side
        scale = random_scale(self._factor, rng)
        width, height = self._scaled(scale)
        return self._own if scale < 1 and (width > self._own[0] or height > self._own[1]) else (width, height)

    def view(self, iteration: int) -> View:
        size = np.array(self.at(iteration), float)
        is_late = iteration > self._last_early
        return View(size, self._window(size, is_late), is_late, is_late and self._settings.last_window > 0)

    def work(self, iterations: int) -> float:
        """The work of so many iterations from the start, in pixels of one example at the cfg's own size."""
        early, late = (self._window(np.array(self._own), is_late).prod() for is_late in (False, True))
        return float(early * iterations + (late - early) * max(iterations - self._last_early, 0))

    @property
    def _last_early(self) -> float:
        keys = self._settings
        return keys.mosaic_until * keys.max_batches if keys.mosaic_until < 1 else np.inf

    def _window(self, size: Floats, is_late: bool) -> Floats:
        keys = self._settings
        side = keys.last_window if is_late and keys.last_window else keys.window
        return np.minimum(size, side or size)

    def _scaled(self, scale: float) -> Size:
        """darknet rounds to a multiple of `resize_step`, then adds one step."""
        step = self._settings.resize_step
        width, height = (round(scale * side / step + 1) * step for side in self._own)
        return width, height


def _factor_of(random: float) -> float:
    """By how much the size may change under the key `random`, or 0 if it stays."""
    if random <= 0:
        return 0
    return _DEFAULT_FACTOR if random == 1 else max(random, 1 / random)


def windows_in(shape: Shape, window: int) -> float:
    """How many windows of this side an input holds. Without a `window`, that is 1."""
    return math.prod(max(side / (window or side), 1) for side in shape.sides)


def check_windows(graph: Graph) -> None:
    """Refuse a window that the network cannot take, which would end a run when it is nearly done."""
    shape = graph.input_shape
    settings = graph.settings
    for key in ("window", "last_window"):
        side = getattr(settings, key) or max(shape.sides)
        try:
            graph.shapes_for(shape._replace(width=min(shape.width, side), height=min(shape.height, side)))
        except ShapeError as error:
            cause = f"the network cannot take a window of {side} pixels: {error.cause}"
            raise settings.section.error(cause, key=key, fix="Try a multiple of 32 or 64.") from None
