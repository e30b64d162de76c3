"""One picture of what each layer of a network dreams, or each channel of one layer."""

import math
from dataclasses import replace

import numpy as np

from pydn import progress
from pydn.network.network import Network
from pydn.tasks.nightmare.aims import channel_count
from pydn.tasks.nightmare.layers import feature_layers
from pydn.tasks.nightmare.pixels import as_bytes, as_floats, scaled
from pydn.tasks.nightmare.rounds import rounds
from pydn.tasks.nightmare.settings import Dream
from pydn.vision.fonts import Fonts, Ink
from pydn.vision.images import ByteImage

# A layer needs room for things to grow in, and a channel only for a sample of its pattern.
_LAYER_AREA = 200 * 200
_CHANNEL_AREA = 128 * 128
_TEXT_SIZE = 12
_GAP = 2


def sheet(network: Network, image: ByteImage, settings: Dream, rng: np.random.Generator) -> ByteImage:
    """A grid of small dreams on an image, each with its number in a corner."""
    if settings.channel is None:
        noun, area = "layer", _LAYER_AREA
        numbers = _layers(network, settings)
    else:
        noun, area = "channel", _CHANNEL_AREA
        count = channel_count(network, settings.layer, settings.channel)
        numbers = list(range(settings.channel, count))[: settings.cells]

    height, width, _ = image.shape
    small = as_bytes(scaled(as_floats(image), math.sqrt(area / (width * height)), "antialiased"))
    font = Fonts().built_in
    cells = []
    for number in progress.tracked(numbers, noun):
        one = replace(settings, layer=number) if noun == "layer" else replace(settings, channel=number)
        (cell,) = rounds(network, small, one, rng)
        _stamp(cell, font.render(str(number), _TEXT_SIZE))
        cells.append(cell)
    return _grid(cells)


def _layers(network: Network, settings: Dream) -> list[int]:
    """If there are fewer cells than layers, they are spread evenly."""
    layers = feature_layers(network.graph)
    count = min(settings.cells or len(layers), len(layers))
    places = np.linspace(0, len(layers) - 1, count).round().astype(int)
    return [layers[place].index for place in places]


def _stamp(cell: ByteImage, ink: Ink) -> None:
    """Write white on black, in the top left corner."""
    corner = cell[: ink.shape[0], : ink.shape[1]]
    corner[:] = ink[: corner.shape[0], : corner.shape[1], None]


def _grid(cells: list[ByteImage]) -> ByteImage:
    columns = math.ceil(math.sqrt(len(cells)))
    padded = np.pad(cells, [(0, -len(cells) % columns), (0, _GAP), (0, _GAP), (0, 0)])
    rows = [
        np.concatenate(padded[start : start + columns], axis=1) for start in range(0, len(padded), columns)
    ]
    return np.vstack(rows)[:-_GAP, :-_GAP]
