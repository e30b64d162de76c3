"""What the heads without anchors have in common: one prediction in each cell, measured in cells."""

from collections.abc import Sequence

import numpy as np

from pydn.backends.geometry import Array, Shape
from pydn.formats.keys import REQUIRED, for_training, integer, real
from pydn.layers.base import Layer
from pydn.layers.context import Pass
from pydn.layers.heads.assignment import Aligned
from pydn.layers.heads.grid import Grid
from pydn.layers.strided import MAX_SIDE
from pydn.wording import counted


class PerCell(Aligned):
    """A head whose only anchor is the cell. It is always trained task-aligned."""

    stride: int = integer(
        REQUIRED, "A cell's side, in pixels of the network's input.", least=1, most=MAX_SIDE
    )
    aligned_cells: int = for_training(
        integer(
            10, "Each object is taught to this many predictions among all heads. 1 needs no NMS.", least=1
        )
    )
    iou_normalizer: float = for_training(real(5.0, "Multiplies the loss of a box, 1 − GIoU.", least=0))
    cls_normalizer: float = for_training(real(1.0, "Multiplies the loss of the classes.", least=0))

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        if inputs[0].channels != self.depth:
            needed = f"{self.lead}+classes = {self.lead}+{self.classes} = {self.depth}"
            cause = f"{self} gets {inputs[0].channels} channels, but needs {needed}"
            fix = "Correct classes here, or filters in the convolution that gives the classes."
            raise self.section.error(cause, key="classes", fix=fix)

    def grid(self, run: Pass, tensor: Array) -> Grid:
        height, width = tensor.shape[-3:-1]
        cells = (np.array(run.input_shape.sides[::-1]) / self.stride).astype(run.backend.dtype)
        return Grid(height, width, 1 / cells[None], cells)

    def summary(self) -> str:
        return f"{counted(self.classes, 'class')}, stride {self.stride}"
