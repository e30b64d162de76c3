"""How [yolo] and [Gaussian_yolo] learn: which predictions answer for a truth, and what their targets are.

δ is darknet's: target − output, handed to the layer's input without the slope of the activation.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array, Shape
from pydn.formats.keys import choice, flag, integers, real
from pydn.layers.base import Layer, Pass
from pydn.layers.heads.anchored import Anchored, focal_weight
from pydn.layers.heads.base import Loss
from pydn.layers.heads.grid import Grid, Priors
from pydn.layers.heads.iou_loss import IOU_KINDS, centred_iou
from pydn.layers.heads.truth import Indices, Matches, Truths
from pydn.vision.boxes import Floats

_CONFIDENT = 0.25  # the class probability above which a box claims to be something


class YoloLoss(Anchored, training=True):
    focal_loss: bool = False
    _own_anchors: Indices  # this head's, among those of all heads

    ignore_thresh: float = real(0.5, "A box with more IoU than this is not trained as background.", least=0)
    truth_thresh: float = real(1.0, "A box with more IoU than this is trained as an object.", least=0)
    iou_thresh: float = real(
        1.0, "Besides the best, every anchor that fits a truth better than this learns it.", fork="alexeyab"
    )
    iou_thresh_kind: str = choice("iou", IOU_KINDS, "How `iou_thresh` measures the fit.", fork="alexeyab")
    iou_loss: str = choice("mse", ("mse", *IOU_KINDS), "The loss on a box's coordinates.", fork="alexeyab")
    iou_normalizer: float = real(
        lambda dialect: dialect.yolo_iou_normalizer, "Multiplies the gradient of a box.", fork="alexeyab"
    )
    obj_normalizer: float = real(1.0, "Multiplies the gradient of the objectness.", fork="alexeyab")
    cls_normalizer: float = real(
        1.0, "With `counters_per_class`, multiplies the gradient of the true class.", fork="alexeyab"
    )
    delta_normalizer: float = real(1.0, "Multiplies the whole gradient.", fork="alexeyab")
    max_delta: float = real(
        math.inf,
        "Limits the gradient of an IoU loss, and the weight of a rare class.",
        least=0,
        fork="alexeyab",
    )
    label_smooth_eps: float = real(0.0, "Class targets are ε/2 and 1 − ε/2.", fork="alexeyab")
    objectness_smooth: bool = flag(False, "Train the objectness towards the IoU.", fork="alexeyab")
    counters_per_class: tuple[int, ...] | None = integers(
        None, "The number of labels of each class. Rarer classes weigh more.", fork="alexeyab"
    )

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        counts = self.counters_per_class
        if counts and len(counts) != self.classes:
            cause = f"counters_per_class has {len(counts)} numbers, but there are {self.classes} classes"
            raise self.section.error(cause, key="counters_per_class", fix="Give one count for each class.")

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        """Nearly all predictions are plain background. Of those, only the boxes leave the device."""
        backend, y = run.backend, y.reshape(-1, self._depth)
        grid, truths = self._grid(run, x), Truths.of(truth, y.dtype)
        boxes = self._all_boxes(backend.to_host(y[:, : self.coords]), grid)
        near = truths.match_nearest(boxes, min(self.ignore_thresh, self.truth_thresh))
        assigned = self._assign(run, grid, truths, boxes)

        slots = np.union1d(near.slot, assigned.slot)
        special = self._deltas(
            backend.to_host(y[slots]), near.among(slots), assigned.among(slots), grid.priors(slots)
        )
        background = self.obj_normalizer * y[:, self.coords]  # −δ
        background[slots] = 0
        squares = np.einsum("sv,sv->v", special, special)
        squares[self.coords] += float((background * background).sum())

        gradient = backend.zeros(*y.shape)
        gradient[:, self.coords] = self.delta_normalizer * background
        gradient[slots] = backend.array(-self.delta_normalizer * special)
        cost = self._cost(squares, assigned, boxes.reshape(-1, 4)[assigned.slot])
        return Loss(cost, gradient.reshape(x.shape))

    def _deltas(self, y: Floats, near: Matches, assigned: Matches, priors: Priors) -> Floats:
        """Each step overrides those before it. Of several matches for one slot, the last is written last."""
        accurate = near[near.iou > self.truth_thresh]
        delta = np.zeros(y.shape, y.dtype)
        delta[:, self.coords] = -self.obj_normalizer * y[:, self.coords]
        self._spare(delta, y, self._ignored(y, near))
        self._teach_accurate(delta, y, accurate)
        self._teach_objectness(delta, y, assigned)
        self._teach_classes(delta, y, assigned)
        self._teach_boxes(delta, y, accurate, priors)
        self._teach_boxes(delta, y, assigned, priors)
        if self._averages_boxes:
            slots = np.union1d(accurate.slot, assigned.slot)
            rising_classes = (delta[slots, self._class_values] > 0).sum(1, keepdims=True)
            delta[slots, : self.coords] /= np.maximum(rising_classes, 1)
        return delta

    # Matching

    def _assign(self, run: Pass, grid: Grid, truths: Truths, boxes: Floats) -> Matches:
        """A truth goes to the anchor of any head that fits it best, and to all that fit it well."""
        sizes = truths.box[:, None, 2:]
        chosen = centred_iou(self._all_anchors(run), sizes).argmax(1, keepdims=True) == self._own_anchors
        if self.iou_thresh < 1:
            chosen |= centred_iou(grid.anchors, sizes, self.iou_thresh_kind) > self.iou_thresh
        slots = grid.slots_at(truths.image, self._points(truths.box))
        return truths[chosen.nonzero()[0]].match(slots[chosen], boxes)

    def _ignored(self, y: Floats, near: Matches) -> Matches:
        near = near[near.iou > self.ignore_thresh]
        if self.dialect.yolo_ignore_needs_class:
            return near[y[near.slot, self._class_values].max(1) > _CONFIDENT]
        return near

    # Filling in δ

    def _spare(self, delta: Floats, y: Floats, ignored: Matches) -> None:
        delta[ignored.slot, self.coords] = 0

    def _teach_accurate(self, delta: Floats, y: Floats, matches: Matches) -> None:
        self._set_objectness(delta, y, matches, matches.iou**2 if self.objectness_smooth else 1)
        self._teach_classes(delta, y, matches)
        if self.objectness_smooth:
            true_class = matches.slot, self.coords + 1 + matches.class_id
            delta[true_class] = self._rarity(matches) * (matches.iou**2 - y[true_class])

    def _teach_objectness(self, delta: Floats, y: Floats, matches: Matches) -> None:
        self._set_objectness(delta, y, matches, 1, self._rarity(matches))

    def _set_objectness(
        self, delta: Floats, y: Floats, matches: Matches, target: Floats | float, weight: Floats | float = 1
    ) -> None:
        objectness = matches.slot, self.coords
        delta[objectness] = weight * self.obj_normalizer * (target - y[objectness])

    def _teach_classes(self, delta: Floats, y: Floats, matches: Matches) -> None:
        """A slot's first truth sets all its classes. A later one changes only its own."""
        delta, p = delta[:, self._class_values], y[matches.slot, self._class_values]
        is_true = matches.class_id[:, None] == np.arange(self.classes)
        error = is_true * (1 - self.label_smooth_eps) + self.label_smooth_eps / 2 - p
        own = self._rarity(matches) * error[is_true]
        if self.focal_loss:
            error = focal_weight(p[is_true])[:, None] * (is_true - p)
        elif self.counters_per_class:
            error[is_true] = self.cls_normalizer * own
        first = matches.is_first() & ~delta[matches.slot].any(1)
        delta[matches.slot[first]] = error[first]
        delta[matches.slot[~first], matches.class_id[~first]] = own[~first]

    def _teach_boxes(self, delta: Floats, y: Floats, matches: Matches, priors: Priors) -> None:
        weight = self.iou_normalizer * self._rarity(matches)[:, None]
        change = self._box_deltas(y[matches.slot], matches.box, priors.of(matches.slot), weight)
        if self.dialect.yolo_sums_boxes:
            np.add.at(delta[:, : self.coords], matches.slot, change)
        else:
            delta[matches.slot, : self.coords] = change

    def _rarity(self, matches: Matches) -> Floats:
        """How many times more common than each match's class the commonest class is."""
        if not self.counters_per_class:
            return np.ones_like(matches.iou)
        counts = np.maximum(self.counters_per_class, 1)
        return np.minimum(counts.max() / counts[matches.class_id], self.max_delta)

    def _clipped(self, delta: Floats) -> Floats:
        return np.where(np.isfinite(delta), delta, 0).clip(-self.max_delta, self.max_delta)

    # What the two heads do differently

    @property
    def _averages_boxes(self) -> bool:
        """Whether the δ of a box is divided by the number of classes that it is learning."""
        return self.iou_thresh < 1

    def _points(self, boxes: Floats) -> Floats:
        """The point of each box that the head predicts."""
        return boxes[:, :2]

    def _cost(self, squares: Floats, assigned: Matches, predicted: Floats) -> float:
        """`squares` is Σδ² for each value of a prediction, and `predicted` the boxes of the matches."""
        return float(squares.sum())

    @abstractmethod
    def _all_anchors(self, run: Pass) -> Floats:
        """Those of all heads, relative to the image."""

    @abstractmethod
    def _box_deltas(self, y: Floats, truth: Floats, priors: Priors, weight: Floats) -> Floats:
        """δ for the `coords` values of each prediction."""
