"""The settings of a dream, their defaults, and which of them go together."""

import logging
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from pydn.data.partners import classes_called
from pydn.errors import PydnError, argument
from pydn.tasks.model import Model
from pydn.tasks.nightmare.layers import feature_layers, last_within
from pydn.vision.images import ByteImage

log = logging.getLogger(__name__)

ALGORITHMS = ("pydn", "darknet")


@dataclass(frozen=True)
class Dream:
    """The settings of a dream. The defaults here are darknet's."""

    layer: int
    rounds: int = 1
    iters: int = 10
    rate: float = 0.04
    norm: bool = True
    zoom: float = 1.0
    rotate: float = 0.0
    fps: float | None = None  # if not that of the video that is dreamt on
    # Of an ascent
    algorithm: str = "darknet"
    range: int = 1
    octaves: int = 4
    fades: bool = False  # pjreddie's darknet pulls the picture towards grey
    # What an ascent excites: a layer's strongest features, unless one of the next three is set
    thresh: float = 1.0
    guide: ByteImage | None = None
    channel: int | None = None
    class_id: int | None = None
    # Of a reconstruction
    reconstruct: bool = False
    momentum: float = 0.9
    lambda_: float = 0.01
    smooth: int = 1
    # Of a sheet, which has a cell for each layer, or for each channel from `channel` on
    sheet: bool = False
    cells: int | None = None  # the most that it has


_MANY = 2**31 - 1
_LARGE = 1e6
LIMITS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("layer", "iters", "channel"), (0, _MANY)),
    **dict.fromkeys(("rounds", "range", "octaves", "cells"), (1, _MANY)),
    **dict.fromkeys(("rate", "thresh"), (-_LARGE, _LARGE)),
    "zoom": (1e-6, 4.0),
    "rotate": (-360.0, 360.0),
    "fps": (0.01, 240.0),
    "momentum": (0.0, 1.0),
    "lambda_": (0.0, _LARGE),
    "smooth": (0, 1000),
}
"""Of the numbers that a user may set. One with whole limits is a whole number."""

USUAL_ITERS = 32

# A layer sees parts of things at the first of these strides, and still places each edge at the second.
_DREAM_STRIDE = 16
_RECONSTRUCTION_STRIDE = 4

_AIMS = ("guide", "channel", "class_", "reconstruct")
_CONTRADICTIONS = [*combinations(_AIMS, 2), ("class_", "sheet"), ("class_", "layer")]
_ONLY_FOR_STILLS = ("sheet", "reconstruct", "rounds", "zoom", "rotate")
_NO_EFFECT_WITH = {
    "guide": ("thresh",),
    "channel": ("thresh", "range"),
    "class_": ("thresh", "range"),
    "reconstruct": ("thresh", "range", "octaves", "algorithm"),
    "sheet": ("range", "rounds", "zoom", "rotate"),
}
_NO_EFFECT_WITHOUT = {"reconstruct": ("momentum", "lambda_", "smooth"), "sheet": ("cells",)}


def dream_for(model: Model, *, on_video: bool = False, **asked: Any) -> Dream:
    """The settings that a user has asked for, over the defaults that suit them and the model.

    What is None or False has not been asked for. `class_` is a class's name or number.
    """
    given = {name: value for name, value in asked.items() if value is not None}
    given = {name: value for name, value in given.items() if value is not False or name == "norm"}
    if given.get("sheet") and "layer" in given:
        given.setdefault("channel", 0)
    _refuse_contradictions(given, on_video)
    given = _without_idle(given)

    usual = _defaults(model, given)
    if "class_" in given:
        given["class_id"] = _class_id(model, given.pop("class_"))
    dream = replace(usual, **given)
    model.trained(_layers_used(model, dream))
    return dream


def _refuse_contradictions(given: dict[str, Any], on_video: bool) -> None:
    for one, other in _CONTRADICTIONS:
        if one in given and other in given:
            raise PydnError(f"{_spelt(one)} and {_spelt(other)} do not go together", fix="Give only one.")
    for name in _ONLY_FOR_STILLS:
        if on_video and name in given:
            raise PydnError(f"{_spelt(name)} is for a still image, and this is a video")


def _without_idle(given: dict[str, Any]) -> dict[str, Any]:
    """Leave out, with a notice, the settings that would have no effect."""
    idle: dict[str, str] = {}
    for mode, names in _NO_EFFECT_WITH.items():
        if mode in given:
            idle |= dict.fromkeys(names, f"with {_spelt(mode)}")
    for mode, names in _NO_EFFECT_WITHOUT.items():
        if mode not in given:
            idle |= dict.fromkeys(names, f"without {_spelt(mode)}")
    for name in sorted(given.keys() & idle):
        log.warning("%s is ignored %s.", _spelt(name), idle[name])
    return {name: value for name, value in given.items() if name not in idle}


def _defaults(model: Model, given: dict[str, Any]) -> Dream:
    if "reconstruct" in given:
        return Dream(last_within(model.graph, _RECONSTRUCTION_STRIDE), iters=50)
    layer = last_within(model.graph, _DREAM_STRIDE)
    darknets = Dream(layer, fades=model.options.conventions.dream_fades)
    is_darknets_form = model.files.is_spelt_out and "layer" in given and given.keys().isdisjoint(_AIMS)
    if given.get("algorithm", "darknet" if is_darknets_form else "pydn") == "darknet":
        return darknets
    usual = replace(darknets, algorithm="pydn", iters=USUAL_ITERS, rate=0.05, octaves=3)
    if "class_" in given:
        return replace(usual, iters=80)  # whole objects take longer to form than their parts
    return usual if "channel" in given or "sheet" in given else replace(usual, range=2)


def _class_id(model: Model, word: str | int) -> int:
    """Of classes that share a name, the first is meant."""
    if not model.has_classes:
        raise PydnError("this network is no detector or classifier, so it has no classes", path=model.path)
    return classes_called([word], model.names)[0]


def _layers_used(model: Model, dream: Dream) -> int:
    """How many of the network's first layers a dream may run."""
    if dream.class_id is not None:
        return len(model.graph.layers)
    if dream.sheet and dream.channel is None:
        return feature_layers(model.graph)[-1].index + 1
    return dream.layer + (dream.range + 1) // 2


def _spelt(name: str) -> str:
    return "a layer" if name == "layer" else argument(name, None)
