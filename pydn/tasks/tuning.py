"""How pydn's recipe is fitted to a trained model that the user names: what learns, how fast and how long."""

import math

import numpy as np

from pydn.layers.parameters import Role
from pydn.network.cfg_edits import Edits, merged
from pydn.network.classes import predicting_layers
from pydn.network.graph import Graph
from pydn.network.measure import layer_operations

_FROZEN_STRIDE = 4  # features this fine suit any images, and cost much to train
_RELATIVE_RATE = 0.0075  # Adam's step, as a share of a typical weight
_PREDICTORS_RATE = 5  # times that of the other layers, since new classes start from nothing
_LIGHTNESS = (1 / 9, 2)  # the bounds of what counts. A lighter network is slowed by memory, not by arithmetic


def tuning_edits(model: Graph) -> Edits:
    """The keys that say what learns, and how fast. The model's weights must be on the host."""
    rates: Edits = {model.settings.section.line: {"learning_rate": fitting_rate(model)}}
    for layer in predicting_layers(model):
        rates[layer.section.line] = {"learning_rate": _PREDICTORS_RATE}
    frozen = last_frozen(model)
    return merged(rates, {model.layers[frozen].section.line: {"stopbackward": 1}} if frozen >= 0 else {})


def last_frozen(model: Graph) -> int:
    """The last layer that stays as it is, or -1.

    Unless the cfg names one, it is the layer before the first that learns features coarser than stride 4.
    """
    if model.last_frozen() >= 0:
        return model.last_frozen()
    predictors = predicting_layers(model)
    for layer in model.layers:
        # A map of one pixel has no stride: it is a classifier's end, or a squeeze of a finer map.
        is_coarse = 1 < model.shapes[layer.index].width < model.input_shape.width // _FROZEN_STRIDE
        if is_coarse and layer.parameters:
            return -1 if layer in predictors else layer.index - 1
    return -1


def fitting_rate(model: Graph) -> float:
    """A learning rate for a model. Adam's steps are as long as its rate, but weights differ tenfold.

    Layers that are frozen, or slowed by a rate of their own, have no say.
    """
    layers = [layer for layer in model.layers[last_frozen(model) + 1 :] if layer.learning_rate >= 1]
    parameters = [parameter for layer in layers for parameter in layer.parameters] or model.parameters
    spreads = [parameter.value.std() for parameter in parameters if parameter.role is Role.WEIGHT]
    return float(f"{_RELATIVE_RATE * np.median(spreads):.2g}")


def allowance(model: Graph, recipe: Graph, *, per_pixel: bool) -> float:
    """How many times the recipe's iterations a model gets: the square root of how much lighter it is.

    Networks that train on windows are compared `per_pixel`, and others each at its own input size.
    """
    lightness = _training_operations(recipe) / _training_operations(model)
    if per_pixel:
        lightness *= math.prod(model.input_shape.sides) / math.prod(recipe.input_shape.sides)
    return math.sqrt(np.clip(lightness, *_LIGHTNESS))


def _training_operations(model: Graph) -> int:
    """For one input. A layer that learns has two gradients, each of which costs as much as its output."""
    operations = layer_operations(model)
    return sum(operations) + 2 * sum(operations[last_frozen(model) + 1 :])
