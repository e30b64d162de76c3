"""One layer's output as a function of a picture of any size, and that function's gradient."""

import copy
import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from pydn.backends.geometry import Array, Shape
from pydn.errors import PydnError
from pydn.layers.base import Layer, ShapeError
from pydn.layers.convolutional import Convolutional
from pydn.layers.crop import Crop
from pydn.layers.shortcut import Shortcut
from pydn.network.graph import Graph
from pydn.network.network import Network
from pydn.network.passes import Tape
from pydn.vision.fitting import Pixels

Tile = tuple[tuple[int, int], tuple[int, int]]
"""Top and bottom, then left and right."""

# The layers' outputs for one tile hold at most this many values. A pass keeps about three times as many.
_TILE_VALUES = 100_000_000
_OVERLAP = 96
_GREY = 0.5
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


class Features:
    """One layer's view of pictures. One too large for a pass is cut into tiles, padded to sizes that fit.

    Unless it is `activated`, the output of a convolution or a shortcut is taken before its activation.
    """

    def __init__(self, network: Network, index: int, *, activated: bool = True) -> None:
        graph = network.graph
        height, width, channels, is_image = graph.input_shape
        if not is_image or channels not in (1, 3):
            cause = f"this network takes an input of {graph.input_shape}, not a colour or grey picture"
            raise PydnError(cause, path=graph.path)
        if not 0 <= index < len(graph.layers):
            cause = f"there is no layer {index}: they count from 0 to {len(graph.layers) - 1}"
            raise PydnError(cause, path=graph.path, fix="`pydn ops` lists them.")
        self.xp = network.backend.xp
        self.channels = graph.shapes[index].channels
        self._network = network
        self._index = index
        self._layers = _leading_to(graph, index)
        if not activated:
            self._layers[-1] = _linear(self._layers[-1])
        # A crop layer would take any larger input, but see only its middle.
        crops = any(isinstance(layer, Crop) for layer in self._layers)
        self._is_rigid = crops or not self._takes(2 * height, 2 * width)
        values_per_pixel = sum(graph.shapes[layer.index].size for layer in self._layers) / (height * width)
        self._tile_pixels = _TILE_VALUES / max(values_per_pixel, channels)

    def tiles(self, picture: Pixels) -> list[Tile]:
        """The tiles in which the network sees a picture."""
        height, width, _ = picture.shape
        if self._is_rigid:
            tallest, widest = self._network.graph.input_shape.sides
        else:
            tallest = min(height, math.ceil(max(math.sqrt(self._tile_pixels), self._tile_pixels / width)))
            widest = math.ceil(self._tile_pixels / tallest)
        return list(product(_spans(height, tallest), _spans(width, widest)))

    def of(self, picture: Pixels, tile: Tile) -> Array:
        """The layer's output for one tile of a picture."""
        with self._network.working():
            return self._tape(picture[_region(tile)], input_gradient=False).outputs[self._index]

    def gradient(self, picture: Pixels, seed: Callable[[Tile, Array], Array]) -> Pixels:
        """The picture's gradient, where `seed` makes that of a tile's features from them."""
        total = np.zeros_like(picture)
        weights = np.zeros_like(picture[..., :1])
        for tile in self.tiles(picture):
            region = _region(tile)
            height, width, _ = picture[region].shape
            with self._network.working():
                tape = self._tape(picture[region], input_gradient=True)
                dx = tape.backward([(self._index, seed(tile, tape.outputs[self._index]))])
            if dx is not None:
                dx = self._network.backend.to_host(dx)
            if dx is None or not np.isfinite(dx).all():
                cause = f"layer {self._index} gives the picture no finite gradient"
                raise PydnError(cause, path=self._network.graph.path, fix="Try an earlier layer.")
            dx = dx[0, :height, :width]
            # Where tiles overlap, each counts less towards its own edge, so that no seam shows.
            weight = np.outer(_ramp(height), _ramp(width))[..., None]
            total[region] += weight * (dx if dx.shape[-1] == 3 else dx * _LUMA.T)
            weights[region] += weight
        total /= weights
        return total

    def _tape(self, pixels: Pixels, *, input_gradient: bool) -> Tape:
        network = self._network
        height, width, _ = pixels.shape
        shape = Shape(*self._padded(height, width), network.graph.input_shape.channels)
        x = np.full((1, *shape.sides, shape.channels), _GREY, np.float32)
        x[0, :height, :width] = pixels if shape.channels == 3 else pixels @ _LUMA
        network.reset_state()
        run = network.inference_pass(1, shape)
        return Tape(self._layers, network.backend.array(x), lambda layer: run, input_gradient=input_gradient)

    def _padded(self, height: int, width: int) -> tuple[int, int]:
        """The sides rounded up to the least power of two that works, or else to multiples of the cfg's."""
        own = self._network.graph.input_shape.sides
        powers_of_two = [] if self._is_rigid else [(2**n, 2**n) for n in range(9)]
        for rows, columns in [*powers_of_two, own]:
            sides = height + -height % rows, width + -width % columns
            if self._takes(*sides):
                return sides
        cause = f"the layers up to {self._index} agree at no size near {width}x{height}"
        raise PydnError(cause, path=self._network.graph.path)

    def _takes(self, height: int, width: int) -> bool:
        """A route does not fail on maps that disagree, but makes a flat list of them."""
        graph = self._network.graph
        try:
            shapes = graph.shapes_for(Shape(height, width, graph.input_shape.channels), self._layers)
        except ShapeError:
            return False
        return all(shape.is_image == graph.shapes[index].is_image for index, shape in shapes.items())


def _leading_to(graph: Graph, index: int) -> list[Layer]:
    """A layer, and the earlier ones that it depends on."""
    needed = {index}
    for layer in reversed(graph.layers):
        if layer.index in needed:
            needed.update(layer.sources)
    return [layer for layer in graph.layers if layer.index in needed]


def _linear(layer: Layer) -> Layer:
    """A copy of a layer that shares its weights, but leaves out its activation."""
    linear = copy.copy(layer)
    if isinstance(linear, Convolutional):
        linear.projection = copy.copy(linear.projection)
        linear.projection.activation = "linear"
    elif isinstance(linear, Shortcut):
        linear.activation = "linear"
    return linear


def _spans(length: int, longest: int) -> Iterator[tuple[int, int]]:
    """The fewest equal, overlapping spans that cover a side."""
    overlap = min(_OVERLAP, longest // 4)
    count = max(1, math.ceil((length - overlap) / (longest - overlap)))
    span = math.ceil((length + (count - 1) * overlap) / count)
    for start in np.linspace(0, length - span, count).round():
        yield int(start), int(start) + span


def _region(tile: Tile) -> tuple[slice, slice]:
    return slice(*tile[0]), slice(*tile[1])


def _ramp(length: int) -> Pixels:
    to_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 1
    return np.minimum(to_edge, _OVERLAP).astype(np.float32) ** 2
