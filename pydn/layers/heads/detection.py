"""The [detection] head of YOLOv1 (Redmon et al., 2016)."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pydn.backends.activations import softmax
from pydn.backends.geometry import Array, Shape, flatten, unflatten
from pydn.errors import PydnError
from pydn.formats.keys import flag, for_training, integer, real
from pydn.layers.base import Backprop, Layer
from pydn.layers.context import Pass
from pydn.layers.heads.base import Loss
from pydn.layers.heads.box_head import BoxHead, Candidates
from pydn.layers.heads.truth import read_labels
from pydn.vision.boxes import Floats, Indices, area, iou
from pydn.wording import counted

_WARM_UP = 64_000
_SMALL_AREA = 0.1


class DetectionHead(BoxHead):
    """A square grid in which each cell has one set of classes and `num` boxes (YOLOv1)."""

    sections = ("detection",)
    needs_image = False

    side: int = integer(7, "Cells along each side of the grid.", least=1)
    num: int = integer(1, "Boxes in each cell.", least=1)
    classes: int = integer(1, "The number of classes.", least=1)
    coords: int = integer(1, "Values in a box. It must be set to 4.")
    softmax: bool = flag(False, "A cell's classes are one distribution.")
    sqrt: bool = flag(False, "The network gives the square roots of a box's width and height.")

    rescore: bool = for_training(flag(False, "Train the confidence towards the IoU, not towards 1."))
    forced: bool = for_training(
        flag(False, "A cell's second box learns the small objects, and its first the others.")
    )
    random: float = for_training(
        real(0.0, f"For the first {_WARM_UP:,} samples, a truth goes to any box of its cell.")
    )
    coord_scale: float = for_training(real(1.0, "Multiplies the gradient of a box."))
    object_scale: float = for_training(real(1.0, "Multiplies the gradient of an object's confidence."))
    noobject_scale: float = for_training(real(1.0, "Multiplies the gradient of the background's confidence."))
    class_scale: float = for_training(real(1.0, "Multiplies the gradient of the classes."))

    ignored: ClassVar = {"reorg": "it has no effect in darknet either"}

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        if self.coords != 4:
            cause = f"a box has 4 coordinates, not {self.coords}"
            raise self.section.error(cause, key="coords", fix="Set coords=4.")
        if inputs[0].size != self._size and earlier and "output" in earlier[-1].keys:
            cause = f"output is {inputs[0].size}, but {self} needs {self._formula}"
            raise earlier[-1].section.error(cause, key="output", fix=f"Set output={self._size}.")

    def output_shape(self, *inputs: Shape) -> Shape:
        if inputs[0].size != self._size:
            raise self.mismatch(f"gets {inputs[0].size} values, but needs {self._formula}")
        return Shape.vector(self._size)

    def summary(self) -> str:
        return f"{counted(self.classes, 'class')}, {self.side}x{self.side} cells of {self.num} boxes"

    @property
    def _cells(self) -> int:
        return self.side**2

    @property
    def _size(self) -> int:
        return self._cells * (self.classes + 5 * self.num)

    @property
    def _formula(self) -> str:
        numbers = f"{self.side}*{self.side}*({self.classes}+5*{self.num})"
        return f"side*side*(classes+5*num) = {numbers} = {self._size}"

    def _split(self, values: Array) -> tuple[Array, Array, Array]:
        """Views of (rows, values): each cell's classes, its boxes' confidences, and their coordinates."""
        cells, classes, num = self._cells, self.classes, self.num
        return (
            values[:, : cells * classes].reshape(-1, cells, classes),
            values[:, cells * classes : cells * (classes + num)].reshape(-1, cells, num),
            values[:, cells * (classes + num) :].reshape(-1, cells, num, 4),
        )

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        y = flatten(inputs[0]).copy()
        p, _, _ = self._split(y)
        if self.softmax:
            p[...] = softmax(run.xp, p)

        def backprop(dy: Array) -> list[Array]:
            dx = flatten(dy).copy()
            if self.softmax:
                dp, _, _ = self._split(dx)
                dp[...] = p * (dp - (p * dp).sum(-1, keepdims=True))
            return [unflatten(dx, Shape.of(inputs[0]))]

        return y[:, None, None], backprop

    def _predict(self, run: Pass, x: Array, thresh: float, hier: float) -> Candidates:
        return Candidates(*(part[0] for part in self._candidates(run, x[None])))

    def decode_all(self, run: Pass, x: Array) -> tuple[Array, Array]:
        boxes, _, scores = self._candidates(run, x)
        return boxes, scores

    def _candidates(self, run: Pass, x: Array) -> Candidates:
        """Each part has the rows as its first axis."""
        y, _ = self.forward(run, x)
        p, confidence, coordinates = self._split(run.backend.to_host(flatten(y)))
        row, column = np.divmod(np.arange(self._cells), self.side)
        boxes = self._boxes(coordinates)
        boxes[..., :2] += np.column_stack([column, row])[:, None] / self.side
        scores = (confidence[..., None] * p[:, :, None]).reshape(len(x), -1, self.classes)
        return Candidates(boxes.reshape(len(x), -1, 4), confidence.reshape(len(x), -1), scores)

    def _boxes(self, coordinates: Floats) -> Floats:
        """Relative to the image, with the origin at the corner of each box's cell."""
        xy, wh = coordinates[..., :2], coordinates[..., 2:]
        return np.concatenate([xy / self.side, wh**2 if self.sqrt else wh], -1)

    # Training

    def read_truth(self, truth: Any, rows: int, shape: Shape) -> NDArray[Any]:
        """As darknet's grid: for each cell, whether it has an object, its classes, and x, y, w and h."""
        depth = 1 + self.classes + 4
        if isinstance(truth, np.ndarray) and truth.ndim == 2 and truth.shape[1] > 5:
            grid = super().read_truth(truth, rows, Shape.vector(self._cells * depth))
            grid = grid.reshape(rows, self._cells, depth)
            if (grid < 0).any():
                raise PydnError(f"the truth of {self} holds a negative number")
            return grid

        grid = np.zeros((rows, self._cells, depth))
        for cells, labels in zip(grid, read_labels(truth, rows, self.classes), strict=True):
            position = labels[:, 1:3] * self.side
            corner = position.clip(0, self.side - 1).astype(np.intp)
            one_hot = labels[:, :1] == np.arange(self.classes)
            entries = np.column_stack([np.ones(len(labels)), one_hot, position - corner, labels[:, 3:]])
            taken, first = np.unique(corner[:, 1] * self.side + corner[:, 0], return_index=True)
            cells[taken] = entries[first]  # a cell holds one object
        return grid

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        y = run.backend.to_host(flatten(y))
        delta = np.zeros(y.shape, y.dtype)
        p, confidence, coordinates = self._split(y)
        p_delta, confidence_delta, coordinates_delta = self._split(delta)

        cells = truth[..., 0].nonzero()
        classes, targets = truth[cells][:, 1:-4], truth[cells][:, -4:]
        if self.sqrt:
            targets[:, 2:] **= 0.5
        true_boxes = self._boxes(targets)
        responsible = (*cells, self._choose(run, self._boxes(coordinates[cells]), true_boxes))
        overlap = iou(self._boxes(coordinates[responsible]), true_boxes)

        p_delta[cells] = self.class_scale * (classes - p[cells])
        confidence_delta[...] = -self.noobject_scale * confidence
        target = overlap if self.rescore else 1
        confidence_delta[responsible] = self.object_scale * (target - confidence[responsible])
        coordinates_delta[responsible] = self.coord_scale * (targets - coordinates[responsible])
        return Loss(float((delta**2).sum()), run.backend.array(unflatten(-delta, Shape.of(x))))

    def _choose(self, run: Pass, boxes: Floats, truths: Floats) -> Indices:
        """For each truth, which of its cell's boxes answers for it."""
        if self.random and run.seen < _WARM_UP:
            return run.random.integers(self.num, size=len(truths))
        if self.forced:
            return np.where(area(truths) < _SMALL_AREA, min(1, self.num - 1), 0)
        overlaps = iou(boxes, truths[:, None])
        distances = ((boxes - truths[:, None]) ** 2).sum(-1)
        return np.where((overlaps > 0).any(1), overlaps.argmax(1), distances.argmin(1))
