"""Which layers of a network are worth dreaming with."""

from collections.abc import Sequence
from itertools import takewhile

from pydn.layers.base import Layer
from pydn.layers.convolutional import Convolutional
from pydn.network.graph import Graph


def feature_layers(graph: Graph) -> Sequence[Layer]:
    """The convolutions with an activation. A linear one only adds to a shortcut, or makes predictions."""
    convolutions = [layer for layer in graph.layers if isinstance(layer, Convolutional)]
    return [layer for layer in convolutions if layer.activation != "linear"] or convolutions or graph.layers


def last_within(graph: Graph, stride: int) -> int:
    """The last of those layers before the network first shrinks its input by more than `stride`."""
    narrowest = graph.input_shape.width // stride
    layers = feature_layers(graph)
    fine_enough = list(takewhile(lambda layer: graph.shapes[layer.index].width >= narrowest, layers))
    return (fine_enough or layers[:1])[-1].index
