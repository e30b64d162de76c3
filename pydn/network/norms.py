"""Putting back the batch norm that an export folded away, without which a deep network trains badly."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pydn.backends.geometry import Array, Shape
from pydn.layers.base import INPUT
from pydn.layers.batch_norm import EPSILON, Norm
from pydn.layers.convolutional import Convolutional
from pydn.layers.projections import Convolution
from pydn.network.cfg_edits import Edits
from pydn.network.classes import predicting_layers
from pydn.network.graph import Graph
from pydn.network.network import Network

_FILTER_LENGTH = math.sqrt(2)  # as He et al. start a network


def lacking_norms(graph: Graph) -> list[Convolutional]:
    """The convolutions that would have a batch norm, if the network has none at all.

    Those that predict have none, nor those of one pixel, which give a batch too few values.
    """
    convolutions = [layer for layer in graph.layers if isinstance(layer, Convolutional)]
    has_norms = any(not parameter.role.is_learned for parameter in graph.parameters)
    if has_norms or any(layer.share_index is not None for layer in convolutions):
        return []
    predicting = predicting_layers(graph)
    return [
        layer
        for layer in convolutions
        if type(layer.projection) is Convolution
        and layer not in predicting
        and graph.shapes[layer.index].sides != (1, 1)
    ]


def restore_norms(network: Network, layers: Sequence[Convolutional], images: Iterable[Array]) -> Edits:
    """Give these layers a batch norm, in place, and return what the cfg needs. The function stays the same.

    Each norm has the statistics of the `images`, and its scale and bias undo it, so a training batch also
    gives about what it did. The weights must be on the host.
    """
    by_image = [_moments(network, layers, image[None]) for image in images]
    for layer in layers:
        means, variances = map(np.stack, zip(*(moments[layer] for moments in by_image), strict=True))
        _add_norm(layer, means.mean(0), variances.mean(0) + means.var(0))
    network.weights_changed()
    return {layer.section.line: {"batch_normalize": 1} for layer in layers}


def _moments(
    network: Network, layers: Sequence[Convolutional], x: Array
) -> dict[Convolutional, tuple[Array, Array]]:
    """For each layer, the mean and the variance of each filter's sums."""
    run = network.inference_pass(len(x), Shape.of(x))
    outputs = {INPUT: x, **dict(enumerate(network.trace(x)))}
    moments = {}
    with network.working():
        for layer in layers:
            sums, _ = layer.projection.transform(run, outputs[layer.sources[0]])
            moments[layer] = network.backend.moments(sums)
    return moments


def _add_norm(layer: Convolutional, mean: Array, variance: Array) -> None:
    """Folding left filters of all lengths. They get one length again, so that one learning rate suits all."""
    projection = layer.projection
    weights = projection.weights.value
    lengths = np.linalg.norm(weights.reshape(len(weights), -1), axis=1)
    shrinking = np.where(lengths > 0, lengths / _FILTER_LENGTH, 1)
    projection.weights.value = weights / shrinking[:, None, None, None]
    projection.bias.value = projection.bias.value + mean

    norm = projection.norm = Norm(len(weights), layer.dialect.norm_momentum)
    norm.mean.value = mean / shrinking
    norm.variance.value = variance / shrinking / shrinking
    norm.scale.value = shrinking * np.sqrt(norm.variance.value + EPSILON)
    layer.parameters = projection.parameters
