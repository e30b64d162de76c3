"""The head of YOLOX (Ge et al., 2021).

For each cell of its grid, the head gets one prediction (x, y, w, h, objectness, classes...).

    centre = (cell + (x, y)) · stride
    size = exp(w, h) · stride
    score = σ(objectness) · σ(class)

[yolo] cannot say this, since it keeps a centre near its cell by the logistic.
"""

from types import ModuleType

import numpy as np

from pydn.backends.activations import logistic
from pydn.backends.geometry import Array
from pydn.backends.ops import Blend, Node
from pydn.backends.reference import Screen
from pydn.formats.keys import for_training, real
from pydn.layers.context import Lowering, Pass
from pydn.layers.heads.grid import Priors
from pydn.layers.heads.per_cell import PerCell
from pydn.layers.heads.yolo_aligned import AlignedWithObjectness
from pydn.vision.boxes import Floats


class Yolox(PerCell, AlignedWithObjectness):
    """A box for each cell, as an offset and the logarithm of a size, then an objectness and the classes.

    pydn's own, for YOLOX. It is trained task-aligned.
    """

    sections = ("yolox",)
    reach = 2.5  # the paper's centre sampling
    num = 1

    obj_normalizer: float = for_training(real(1.0, "Multiplies the loss of the objectness.", least=0))

    def activate(self, xp: ModuleType, x: Array) -> Array:
        y = logistic(xp, x)
        y[..., : self.coords] = x[..., : self.coords]
        return y

    def activation_gradient(self, run: Pass, x: Array, y: Array, dy: Array) -> Array:
        dx = dy * y * (1 - y)
        dx[..., : self.coords] = dy[..., : self.coords]
        return dx

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        """`activate`, as a·σ(x) + b·x + c."""
        is_box = np.arange(self.depth) < self.coords
        terms = lowering.backend.array(np.stack([~is_box, is_box, np.zeros(self.depth)]))
        return Node(Blend(*terms), inputs, inputs[0].shape)

    def screen(self, thresh: float) -> Screen:
        return Screen(self.coords, "logistic", thresh)

    def boxes(self, y: Floats, priors: Priors) -> Floats:
        return priors.boxes(y[..., self.xy], np.exp(y[..., self.wh]))

    def box_gradient(self, x: Floats, boxes: Floats, priors: Priors, d_boxes: Floats) -> Floats:
        return np.hstack([d_boxes[:, :2] / priors.cells, d_boxes[:, 2:] * boxes[:, 2:]])
