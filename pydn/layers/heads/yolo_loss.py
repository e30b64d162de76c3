"""How [yolo] and [Gaussian_yolo] learn: what a prediction that answers for a truth is taught.

δ is darknet's: target − output, handed to the layer's input without the slope of the activation. For an
output of the logistic, that is the gradient of the cross-entropy. Of several matches for one slot, the last
is written last.
"""

from typing import NamedTuple

import numpy as np

from pydn.layers.heads.truth import Matches
from pydn.vision.boxes import Floats, Indices


class Parts(NamedTuple):
    """Views of some predictions, or of their δ."""

    box: Floats  # (K, coords)
    objectness: Floats  # (K,)
    classes: Floats  # (K, classes)

    @classmethod
    def of(cls, predictions: Floats, coords: int) -> "Parts":
        return cls(predictions[..., :coords], predictions[..., coords], predictions[..., coords + 1 :])


def teach_objectness(
    delta: Parts, y: Parts, matches: Matches, target: Floats | float, weight: Floats | float = 1
) -> None:
    delta.objectness[matches.slot] = weight * (target - y.objectness[matches.slot])


def teach_classes(delta: Parts, matches: Matches, every: Floats, own: Floats) -> None:
    """A slot's first truth sets δ of `every` class. A later one changes only that of its `own`."""
    first = matches.is_first() & ~delta.classes[matches.slot].any(1)
    delta.classes[matches.slot[first]] = every[first]
    delta.classes[matches.slot[~first], matches.class_id[~first]] = own[~first]


def teach_boxes(delta: Parts, matches: Matches, errors: Floats, *, adds: bool) -> None:
    if adds:
        np.add.at(delta.box, matches.slot, errors)
    else:
        delta.box[matches.slot] = errors


def share_among_classes(delta: Parts, slots: Indices) -> None:
    """Divide the δ of each of these boxes by the number of classes that it is learning."""
    delta.box[slots] /= np.maximum((delta.classes[slots] > 0).sum(1, keepdims=True), 1)


def focal_weight(q: Floats) -> Floats:
    """Focal loss's factor on δ (Lin et al., 2017; α = ½, γ = 2), where q is the true class's probability."""
    return -(1 - q) * (2 * q * np.log(np.maximum(q, 1e-15)) + q - 1) / 2
