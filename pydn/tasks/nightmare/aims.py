"""What a dream excites: a layer's strongest features, those of another picture, a channel or a class."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from pydn.backends.geometry import Array
from pydn.errors import PydnError
from pydn.layers.heads.anchored import Anchored
from pydn.layers.heads.gridded import Gridded
from pydn.network.network import Network
from pydn.tasks.nightmare.features import Features, Tile
from pydn.tasks.nightmare.pixels import as_floats, sketch_of
from pydn.tasks.nightmare.settings import Dream
from pydn.vision.fitting import Pixels

Aim = Callable[[Pixels], Pixels]
"""Gives the direction in which a picture must change."""

Aims = Callable[[np.random.Generator], Aim]
"""Draws the aim of the next step."""

_GUIDE_FEATURES = 1024  # at most this many places of a guide are compared with each place of the picture
_PLACES_AT_ONCE = 4096


def aims_of(network: Network, settings: Dream) -> Aims:
    """Each step takes one of the layers in the range or, for a class, one of the heads."""
    if settings.class_id is not None:
        heads = _class_aims(network, settings.class_id)
        return lambda rng: heads[rng.integers(len(heads))]

    aim_at = cache(partial(_layer_aim, network, settings))
    aim_at(settings.layer)  # a layer that is not there is an error, though the range around it is clipped

    def draw(rng: np.random.Generator) -> Aim:
        layer = settings.layer + int(rng.integers(settings.range)) - settings.range // 2
        return aim_at(min(max(layer, 0), len(network.graph.layers) - 1))

    return draw


def channel_count(network: Network, layer: int, wanted: int) -> int:
    """How many channels a layer has. It is an error if the one `wanted` is not among them."""
    count = Features(network, layer).channels
    if wanted >= count:
        raise PydnError(f"layer {layer} has no channel {wanted}: they count from 0 to {count - 1}")
    return count


def _layer_aim(network: Network, settings: Dream, layer: int) -> Aim:
    if settings.channel is not None:
        count = channel_count(network, layer, settings.channel)
        # After a ReLU, a channel that the picture does not excite yet would have no gradient.
        features = Features(network, layer, activated=False)
        return partial(_towards_values, features, count, [settings.channel])
    features = Features(network, layer)
    if settings.guide is not None:
        return partial(_towards_guide, features, _guide_features(features, as_floats(settings.guide)))
    return partial(_towards_strongest, features, settings.thresh)


def _class_aims(network: Network, class_id: int) -> list[Aim]:
    """A class is excited through its logits, since a probability can also rise by lowering its rivals."""
    graph = network.graph
    if not graph.detectors:
        logits = graph.heads[0].sources[0] if graph.heads else graph.layers[-1].index
        features = Features(network, logits, activated=False)
        return [partial(_towards_values, features, features.channels, [class_id])]

    aims: list[Aim] = []
    for head in graph.detectors:
        if not isinstance(head, Gridded):
            raise head.section.error(
                f"the classes of {head} cannot be dreamt of", fix="Name a layer instead."
            )
        if class_id < head.classes:
            objectness = [head.coords] if isinstance(head, Anchored) else []
            features = Features(network, head.sources[0], activated=False)
            aims.append(partial(_towards_values, features, head.depth, [*objectness, head.lead + class_id]))
    return aims


def _towards_strongest(features: Features, thresh: float, picture: Pixels) -> Pixels:
    """darknet's aim: the gradient of ½‖y‖² over the features y that exceed μ + thresh·σ."""
    tiles = features.tiles(picture)
    overall = [_moments(features.of(picture, tile)) for tile in tiles] if len(tiles) > 1 else None

    def strongest(tile: Tile, y: Array) -> Array:
        mean, mean_square = np.mean(overall or [_moments(y)], axis=0).tolist()
        return y * (y > mean + thresh * math.sqrt(max(mean_square - mean**2, 0)))

    return features.gradient(picture, strongest)


def _moments(y: Array) -> tuple[float, float]:
    return float(y.mean()), float((y * y).mean())


def _towards_values(features: Features, depth: int, chosen: list[int], picture: Pixels) -> Pixels:
    """Raise the `chosen` ones of each place's `depth` values.

    The places where their sum is high count most, so that separate things grow, and not an even texture.
    """
    xp = features.xp

    def favoured(tile: Tile, y: Array) -> Array:
        places = y.reshape(-1, depth)
        scores = places[:, chosen].sum(1, keepdims=True)
        deviation = math.sqrt(float(((scores - scores.mean()) ** 2).mean()))
        gradient = xp.zeros_like(places)
        gradient[:, chosen] = xp.exp((scores - scores.max()) / (deviation or 1))
        return gradient.reshape(y.shape)

    return features.gradient(picture, favoured)


def _guide_features(features: Features, guide: Pixels) -> Array:
    """A row for each place of a guide: its features, scaled to a length of 1."""
    xp = features.xp
    guide = sketch_of(guide)
    tiles = [features.of(guide, tile).reshape(-1, features.channels) for tile in features.tiles(guide)]
    rows = xp.concatenate(tiles)
    rows = rows[:: math.ceil(len(rows) / _GUIDE_FEATURES)]
    return rows / xp.maximum(xp.sqrt((rows * rows).sum(1, keepdims=True)), 1e-12)


def _towards_guide(features: Features, guide: Array, picture: Pixels) -> Pixels:
    """DeepDream's guide: move each place's features towards those of the guide's most similar place."""

    def nearest(tile: Tile, y: Array) -> Array:
        places = y.reshape(-1, features.channels)
        starts = range(0, len(places), _PLACES_AT_ONCE)
        matches = [(places[start : start + _PLACES_AT_ONCE] @ guide.T).argmax(1) for start in starts]
        return guide[features.xp.concatenate(matches)].reshape(y.shape)

    return features.gradient(picture, nearest)
