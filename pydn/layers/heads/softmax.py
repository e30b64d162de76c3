"""Heads that give class probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.backends.activations import logistic
from pydn.backends.geometry import Array, Shape, flatten, unflatten
from pydn.files.reading import locate_companion
from pydn.formats.keys import flag, integer, real, string
from pydn.formats.tree import read_tree
from pydn.layers.base import Backprop, Layer
from pydn.layers.context import Pass
from pydn.layers.heads.base import Head, Loss
from pydn.layers.heads.hierarchy import over_siblings, tree_softmax


class Softmax(Head):
    """Probabilities, trained by cross-entropy."""

    sections = ("softmax", "soft")
    needs_image = False

    groups: int = integer(1, "Split the input into this many separate distributions.", least=1)
    temperature: float = real(1.0, "Divides the input.", least=1e-6)
    tree_: str | None = string(
        None, "A file of classes and their parents: each set of siblings is a distribution."
    )
    spatial: bool = flag(False, "One distribution over the channels of each pixel.")
    noloss: bool = flag(False, "Add no loss; a following [cost] may.")

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        self.tree = read_tree(locate_companion(self.tree_, self.section.path)) if self.tree_ else None

    def output_shape(self, *inputs: Shape) -> Shape:
        if inputs[0].size % self.groups:
            raise self.mismatch(f"cannot split {inputs[0].size} values into {self.groups} groups")
        if self.tree and len(self.tree) != inputs[0].size:
            raise self.mismatch(f"gets {inputs[0].size} values, but its tree has {len(self.tree)} nodes")
        return inputs[0]

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        shape, xp, tree = Shape.of(inputs[0]), run.xp, self.tree
        z = self._distributions(inputs[0]) / self.temperature
        p = tree_softmax(xp, z, tree) if tree else run.backend.softmax(z)

        def restore(values: Array) -> Array:
            return values if self._is_per_pixel else unflatten(values, shape)

        def backprop(dy: Array) -> list[Array]:
            weighted = self._distributions(dy) * p
            total = over_siblings(np.add, weighted, tree, xp) if tree else weighted.sum(-1, keepdims=True)
            return [restore((weighted - p * total) / self.temperature)]

        return restore(p), backprop

    @property
    def _is_per_pixel(self) -> bool:
        return self.spatial and not self.tree

    def _distributions(self, x: Array) -> Array:
        """With each distribution along the last axis."""
        if self._is_per_pixel:
            return x
        return flatten(x) if self.tree else flatten(x).reshape(len(x), self.groups, -1)

    @property
    def has_loss(self) -> bool:
        return super().has_loss and not self.noloss

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        target = run.backend.array(truth)
        gradient = y - target
        if self.tree:
            # A label says nothing about the groups that its path does not pass through.
            on_path = over_siblings(np.maximum, flatten(target), self.tree, run.xp) > 0
            gradient = gradient * unflatten(on_path, Shape.of(y))
        # darknet reports -Σ ln p over the non-zero targets. This is the same, and suits soft ones too.
        wanted = run.xp.flatnonzero(target != 0)
        surprises = -run.xp.log(run.xp.maximum(y.ravel()[wanted], 1e-30))
        return Loss(float((target.ravel()[wanted] * surprises).sum()), gradient)


class Logistic(Head):
    """Independent probabilities, trained by binary cross-entropy."""

    sections = ("logistic",)
    fork = "pjreddie"
    needs_image = False

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        y = logistic(run.xp, inputs[0])
        return y, lambda dy: [dy * y * (1 - y)]

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        target = run.backend.array(truth)
        return Loss(float((run.xp.logaddexp(0, x) - target * x).sum()), y - target)
