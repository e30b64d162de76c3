"""Naming what an image shows: running, scoring and training a classifier."""

from pydn.errors import PydnError
from pydn.formats.tree import Tree
from pydn.layers.base import Layer
from pydn.layers.heads.cost import Cost
from pydn.layers.heads.softmax import Softmax
from pydn.network.graph import Graph


def classes(graph: Graph) -> int:
    """How many classes a classifier has. Any other network is an error."""
    output = graph.shapes[output_layer(graph).index]
    if graph.detectors or not graph.input_shape.is_image or output.sides != (1, 1):
        fix = "A classifier takes an image and ends in one value for each class, as after [avgpool]."
        if graph.detectors:
            fix = "It is a detector: use `pydn detector`."
        raise PydnError("this network is not a classifier", path=graph.path, fix=fix)
    return output.size


def class_tree(graph: Graph) -> Tree | None:
    """The hierarchy of a classifier's classes, if it has one."""
    layer = output_layer(graph)
    return layer.tree if isinstance(layer, Softmax) else None


def output_layer(graph: Graph) -> Layer:
    """The last layer that is no [cost]."""
    return next((layer for layer in reversed(graph.layers) if not isinstance(layer, Cost)), graph.layers[0])
