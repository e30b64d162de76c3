"""The [region] head of YOLOv2 and YOLO9000."""

from collections.abc import Sequence
from types import ModuleType
from typing import ClassVar

import numpy as np

from pydn.backends.activations import logistic, softmax
from pydn.backends.geometry import Array, Shape
from pydn.backends.reference import Screen
from pydn.formats.files import locate_companion
from pydn.formats.keys import flag, integer, reals, string
from pydn.formats.tree import read_tree
from pydn.layers.base import Layer, Pass
from pydn.layers.heads.detector import HIER, Candidates
from pydn.layers.heads.grid import Grid, Priors
from pydn.layers.heads.hierarchy import deepest_likely, descend, over_siblings, tree_softmax
from pydn.layers.heads.region_loss import RegionLoss
from pydn.vision.boxes import Floats


class Region(RegionLoss):
    """A box for each anchor, with classes that may form a tree (YOLOv2, YOLO9000)."""

    sections = ("region",)

    anchors: tuple[float, ...] | None = reals(None, "The width and height of each anchor, in cells.", least=0)
    coords: int = integer(4, "Values in a box. Any after the fourth are passed on, and not trained.", least=4)
    softmax: bool = flag(False, "The classes are one distribution.")
    tree_: str | None = string(
        None, "A file of classes and their parents: each set of siblings is a distribution."
    )
    background: bool = flag(
        False, "In place of the objectness there is a class for no object.", fork="pjreddie"
    )
    classfix: int = integer(
        0,
        "1: boxes above `thresh` learn their class too; 2: in proportion to their objectness. "
        "-1: the objectness of all boxes learns their IoU, and a detection needs 0.5 of it.",
        least=-1,
        fork="alexeyab",
    )

    ignored: ClassVar = dict.fromkeys(("log", "sqrt", "absolute"), "it has no effect in darknet either")

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        self._anchor_cells = self._read_anchors()[: self.num]
        self.tree = read_tree(locate_companion(self.tree_, self.section.path)) if self.tree_ else None
        if self.tree and len(self.tree) != self.classes:
            cause = f"classes is {self.classes}, but the tree has {len(self.tree)} nodes"
            raise self.section.error(cause, key="classes", fix="Every node of the tree is a class.")
        self._check_channels(inputs[0], earlier, self.num, "num")

    def output_shape(self, *inputs: Shape) -> Shape:
        return Shape.vector(inputs[0].size) if self.dialect.region_raw else inputs[0]

    def summary(self) -> str:
        return f"{self.classes} classes{' in a tree' if self.tree else ''}, {self.num} anchors"

    # Activation

    @property
    def _has_logistic_classes(self) -> bool:
        return not (self.softmax or self.tree or self.dialect.region_raw)

    @property
    def _logistic_values(self) -> list[slice]:
        parts = [] if self.dialect.region_raw else [slice(0, 2), slice(4, self.coords)]
        if not self.background:
            parts.append(slice(self.coords, self.coords + 1))
        if self._has_logistic_classes:
            parts.append(self._class_values)
        return parts

    @property
    def _softmax_values(self) -> slice:
        return slice(self.coords, None) if self.background and not self.tree else self._class_values

    def _activate(self, xp: ModuleType, x: Array) -> Array:
        y = x.copy()
        for part in self._logistic_values:
            y[..., part] = logistic(xp, x[..., part])
        if self.softmax or self.tree:
            z = x[..., self._softmax_values]
            y[..., self._softmax_values] = tree_softmax(xp, z, self.tree) if self.tree else softmax(xp, z)
        return y

    def _activation_gradient(self, run: Pass, x: Array, y: Array, dy: Array) -> Array:
        dx = dy.copy()
        for part in self._logistic_values:
            dx[..., part] *= y[..., part] * (1 - y[..., part])
        if self.softmax or self.tree:
            p, dp = (run.backend.to_host(values[..., self._softmax_values]) for values in (y, dy))
            mean = over_siblings(np.add, p * dp, self.tree) if self.tree else (p * dp).sum(-1, keepdims=True)
            dx[..., self._softmax_values] = run.backend.array(p * (dp - mean))
        return dx

    # Decoding

    def _grid(self, run: Pass, tensor: Array) -> Grid:
        height, width = tensor.shape[-3:-1]
        return Grid(height, width, (self._anchor_cells / (width, height)).astype(run.backend.dtype))

    def _offsets(self, y: Floats) -> Floats:
        return logistic(np, y[..., :2]) if self.dialect.region_raw else y[..., :2]

    def _boxes(self, y: Floats, priors: Priors) -> Floats:
        return priors.boxes(self._offsets(y), np.exp(y[..., 2:4]))

    def _screen(self, thresh: float) -> Screen:
        has_raw_classes = not (self.softmax or self.tree or self._has_logistic_classes)
        return Screen(self.coords, "logistic", -1 if self.background or has_raw_classes else thresh)

    def _confidences(self, y: Floats, hier: float) -> tuple[Floats, Floats]:
        p = y[:, self._class_values]
        objectness = np.ones(len(y), y.dtype) if self.background else y[:, self.coords]
        if self.classfix == -1:
            objectness = np.where(objectness < 0.5, 0, objectness)

        if not self.tree:
            scores = objectness[:, None] * p
        else:
            if self.dialect.region_tree_descends:
                nodes, score = descend(self.tree, p, hier), objectness
            else:
                nodes, score = deepest_likely(self.tree, p)
            scores = np.zeros(p.shape, p.dtype)
            scores[np.arange(len(p)), nodes] = np.where(objectness > 0, score, 0)
        return objectness, scores

    def decode(self, run: Pass, x: Array, thresh: float, hier: float = HIER) -> Candidates:
        found = super().decode(run, x, thresh, hier)
        if self.dialect.region_reports_objectness:
            return found
        return found._replace(objectness=np.ones_like(found.objectness))

    def decode_all(self, run: Pass, x: Array) -> tuple[Array, Array]:
        if self.tree:
            cause = f"{self} picks each box's class by searching a tree, and so cannot be exported decoded"
            raise self.section.error(cause, key="tree", fix="Leave out -decode.")
        return super().decode_all(run, x)

    def _effective_scores(self, found: Candidates) -> Floats:
        # A node's own probability counts for nothing unless its box's objectness passes the threshold too.
        return np.minimum(found.scores, found.objectness[:, None]) if self.tree else found.scores
