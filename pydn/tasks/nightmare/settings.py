"""The settings of a dream, and their defaults."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from pydn.errors import argument
from pydn.layers.convolutional import Convolutional
from pydn.network.graph import Graph
from pydn.tasks.model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dream:
    """The settings of a dream: darknet's flags, with darknet's defaults."""

    layer: int
    rounds: int = 1
    iters: int = 10
    rate: float = 0.04
    norm: bool = True
    zoom: float = 1.0
    rotate: float = 0.0
    reconstruct: bool = False
    # Of a dream
    range: int = 1
    octaves: int = 4
    thresh: float = 1.0
    fades: bool = False  # pjreddie's darknet pulls the picture towards grey
    polished: bool = False  # not darknet's: dream on a smaller sketch, with the gradient's bands balanced
    # Of a reconstruction
    momentum: float = 0.9
    lambda_: float = 0.01
    smooth: int = 1


_MANY = 2**31 - 1
_LARGE = 1e6
LIMITS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("layer", "iters"), (0, _MANY)),
    **dict.fromkeys(("rounds", "range", "octaves"), (1, _MANY)),
    **dict.fromkeys(("rate", "thresh"), (-_LARGE, _LARGE)),
    "norm": (0, 1),
    "zoom": (1e-6, 4.0),
    "rotate": (-360.0, 360.0),
    "momentum": (0.0, 1.0),
    "lambda_": (0.0, _LARGE),
    "smooth": (0, 1000),
}
"""Of what a user may set. A setting with whole limits is a whole number."""

STARTERS_DREAM = Dream(layer=22, range=2, iters=24, octaves=3, rate=0.036, polished=True)
_STARTERS_RECONSTRUCTION_LAYER = 8
_RECONSTRUCTION_ITERS = 50


def dream_for(model: Model, *, as_starter: bool, reconstruct: bool, **asked: Any) -> Dream:
    """The settings that are `asked` and not None, over the defaults. The starter has defaults of its own."""
    usual = STARTERS_DREAM if as_starter else Dream(usual_layer(model.graph))
    if reconstruct:
        layer = _STARTERS_RECONSTRUCTION_LAYER if as_starter else usual.layer
        usual = Dream(layer, iters=_RECONSTRUCTION_ITERS, reconstruct=True)
    given = {name: value for name, value in asked.items() if value is not None}
    unused = {"range", "octaves", "thresh"} if reconstruct else {"momentum", "lambda_", "smooth"}
    mode = f"{'with' if reconstruct else 'without'} {argument('reconstruct')}"
    for name in sorted(given.keys() & unused):
        log.warning("%s is ignored %s.", argument(name.rstrip("_"), None), mode)
    dream = replace(usual, **given, fades=model.options.conventions.dream_fades)
    model.trained(dream.layer + (dream.range + 1) // 2)
    return dream


def usual_layer(graph: Graph) -> int:
    """The convolution two thirds of the way up, where a network tends to see parts of things."""
    convolutions = [layer for layer in graph.layers if isinstance(layer, Convolutional)] or graph.layers
    return convolutions[2 * len(convolutions) // 3].index
