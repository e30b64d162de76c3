"""What the heads that predict a box for each anchor in each cell have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from pydn.backends.geometry import Array, Shape
from pydn.backends.reference import Screen
from pydn.formats.keys import integer
from pydn.layers.base import Backprop, Layer
from pydn.layers.context import Pass
from pydn.layers.heads.box_head import HIER, Candidates
from pydn.layers.heads.grid import Grid, Priors
from pydn.layers.heads.gridded import Gridded
from pydn.vision.boxes import Floats

MAX_ANCHORS = 10_000


class Anchored(Gridded):
    """A head with a prediction for each anchor in each cell: `coords` values, the objectness, the classes.

    In the methods below, x is predictions as they arrive and y as they leave, each along the last axis.
    """

    coords: int
    anchors: tuple[float, ...] | None

    num: int = integer(1, "The number of anchors.", least=1, most=MAX_ANCHORS)

    # Joining the network

    def listed_anchors(self) -> Floats:
        """The width and height of each anchor that is listed, which may be more than `num`."""
        if self.anchors is None:
            return np.full((self.num, 2), 0.5)
        if (count := len(self.anchors)) < 2 * self.num:
            cause = f"num={self.num} needs {2 * self.num} numbers in anchors, but there are {count}"
            fix = "List a width and a height for each anchor, or lower num."
            raise self.section.error(cause, key="anchors", fix=fix)
        return np.column_stack([self.anchors[:-1:2], self.anchors[1::2]])

    def check_channels(self, given: Shape, earlier: Sequence[Layer], per_cell: int, name: str) -> None:
        """`name` is what the formula calls the number of anchors in a cell."""
        extra, needed = self.lead, self.depth * per_cell
        if given.channels == needed:
            return
        formula = f"(classes+{extra})*{name} = ({self.classes}+{extra})*{per_cell} = {needed}"
        if earlier and "filters" in earlier[-1].keys:
            cause = f"filters is {given.channels}, but {self} needs {formula}"
            fix = f"Set filters={needed}, or correct classes in the section at line {self.section.line}."
            raise earlier[-1].section.error(cause, key="filters", fix=fix)
        raise self.section.error(f"{self} gets {given.channels} channels, but needs {formula}", key="classes")

    @property
    def lead(self) -> int:
        return self.coords + 1

    # Running

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        x, shape = self._split(inputs[0]), self.output_shape(Shape.of(inputs[0]))
        y = self.activate(run.xp, x)

        def backprop(dy: Array) -> list[Array]:
            return [self.activation_gradient(run, x, y, dy.reshape(x.shape)).reshape(inputs[0].shape)]

        return y.reshape(len(y), *shape.sides, shape.channels), backprop

    def _predict(self, run: Pass, x: Array, thresh: float, hier: float) -> Candidates:
        slots, likely = run.backend.screen(x, self.depth, self.screen(thresh))
        y = self.activate(np, likely)
        return Candidates(self.boxes(y, self.grid(run, x).priors(slots)), *self.confidences(y, hier))

    def decode_all(self, run: Pass, x: Array) -> tuple[Array, Array]:
        grid = self.grid(run, x)
        y = self.activate(run.xp, self._split(x).reshape(-1, grid.size, self.depth))
        _, scores = self.confidences(y, HIER)
        return self.all_boxes(y, grid), scores

    def _split(self, tensor: Array) -> Array:
        return tensor.reshape(*tensor.shape[:-1], -1, self.depth)

    @abstractmethod
    def activate(self, xp: ModuleType, x: Array) -> Array: ...

    @abstractmethod
    def activation_gradient(self, run: Pass, x: Array, y: Array, dy: Array) -> Array: ...

    @abstractmethod
    def boxes(self, y: Floats, priors: Priors) -> Floats: ...

    @abstractmethod
    def screen(self, thresh: float) -> Screen:
        """A test of the objectness as it arrives. A prediction that fails it has no score above `thresh`."""

    @abstractmethod
    def confidences(self, y: Floats, hier: float) -> tuple[Floats, Floats]:
        """The objectness and the score of each class."""

    def all_boxes(self, y: Floats, grid: Grid) -> Floats:
        """From (slots, at least `coords`) to (images, slots in an image, 4)."""
        return self.boxes(y.reshape(-1, grid.size, y.shape[-1]), grid.priors(np.arange(grid.size)))
