"""The anchor-free head with a distribution over distances (Generalized Focal Loss, Li et al., 2020).

For each cell of its grid, the head gets one prediction: `bins` logits for each of the left, the top, the
right and the bottom of a box, then a logit for each class. It has no objectness.

    distance    from the cell's middle to a side, in cells: Σ i · softmax(logits)ᵢ, or the one bin's value
    score       σ(class)
    loss        Σ BCE(classes, q for the true one and 0 for the rest) + Σ q · (1 − GIoU) + Σ q · DFL

assignment.py says what the quality q is. The distribution focal loss, DFL, is the cross-entropy with the two
bins on either side of the true distance, each weighted by its nearness, and is a mean over the four sides.
"""

from typing import NamedTuple

import numpy as np

from pydn.backends.activations import logistic, softmax
from pydn.backends.geometry import Array
from pydn.backends.ops import Node
from pydn.formats.keys import for_training, integer, real
from pydn.layers.base import Backprop
from pydn.layers.context import Lowering, Pass
from pydn.layers.heads.assignment import Lessons
from pydn.layers.heads.base import Loss
from pydn.layers.heads.box_head import Candidates
from pydn.layers.heads.grid import Priors
from pydn.layers.heads.iou_loss import giou, giou_gradient
from pydn.layers.heads.per_cell import PerCell
from pydn.vision.boxes import Floats, Indices

_SMALLEST = 1e-6  # of the image. With one bin, an untrained box can be inside out
_SURE = 1 - 1e-6  # the probability past which the cost of being wrong is no longer counted


class _Taught(NamedTuple):
    """One part of the loss, for the predictions that have a lesson."""

    costs: Floats  # (K,)
    slopes: Floats  # (K, values)


class AnchorFree(PerCell):
    """A box for each cell, as its distances to four sides, then the classes (YOLOv8, YOLO11, YOLO26).

    pydn's own. Each distance is the mean of a distribution. Its output is its input, and it is trained
    task-aligned.
    """

    sections = ("anchor_free",)
    reach = 8  # it only bounds the work: an object that is wider than this suits a coarser grid

    bins: int = integer(16, "Values for each distance. A single one is the distance itself.", least=1)
    dfl_normalizer: float = for_training(real(1.0, "Multiplies the loss of the distributions.", least=0))

    @property
    def lead(self) -> int:
        return 4 * self.bins

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        """Decoding and the loss each look at the boxes of few cells, so none is worked out here."""
        return inputs[0], lambda dy: [dy]

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        return inputs[0]

    # Decode

    @np.errstate(divide="ignore")
    def _predict(self, run: Pass, x: Array, thresh: float, hier: float) -> Candidates:
        probability = np.clip(thresh, 0, 1)
        least_logit = float(np.log(probability) - np.log1p(-probability))
        passes = run.backend.to_host((x[..., self.class_values] > least_logit).any(-1))
        likely = run.backend.to_host(x[passes.nonzero()])
        boxes = self._boxes(likely, self.grid(run, x).priors(np.flatnonzero(passes)))
        scores = logistic(np, likely[:, self.class_values])
        return Candidates(boxes, scores.max(1), scores)

    def decode_all(self, run: Pass, x: Array) -> tuple[Array, Array]:
        grid = self.grid(run, x)
        predictions = x.reshape(-1, grid.size, self.depth)
        boxes = self._boxes(predictions, grid.priors(np.arange(grid.size)))
        return boxes, logistic(run.xp, predictions[..., self.class_values])

    def _boxes(self, predictions: Floats, priors: Priors) -> Floats:
        distances = predictions[..., : self.lead]
        if self.bins > 1:
            distances = (self._distributions(predictions) @ self._steps[:, None])[..., 0]
        before, after = distances[..., :2], distances[..., 2:]
        return priors.boxes(0.5 + (after - before) / 2, before + after)

    def _distributions(self, predictions: Floats) -> Floats:
        logits = predictions[..., : self.lead]
        return softmax(np, logits.reshape(*logits.shape[:-1], 4, self.bins))

    @property
    def _steps(self) -> Floats:
        """The distance that each bin stands for."""
        return np.arange(self.bins, dtype=np.float32)

    # Train

    def guesses(self, run: Pass, x: Array, slots: Indices, class_ids: Indices) -> tuple[Floats, Floats]:
        predictions = self.on_host(run, x, slots)
        boxes = self._sound_boxes(predictions, self.grid(run, x).priors(slots))
        return boxes, logistic(np, predictions[np.arange(len(slots)), self.lead + class_ids])

    def aligned_loss(self, run: Pass, x: Array, lessons: Lessons, weight: float) -> Loss:
        """Nearly all predictions are background, where BCE(p, 0) = −ln(1 − p), with a slope of p."""
        slots, truths, q = lessons
        xp, for_classes = run.xp, weight * self.cls_normalizer
        background = run.backend.activate("logistic", x[..., self.class_values]).reshape(-1, self.classes)
        background[slots] = 0
        cost = -for_classes * float(xp.log1p(-xp.minimum(background, _SURE)).sum())
        gradient = run.backend.zeros(len(background), self.depth)
        gradient[:, self.class_values] = for_classes * background

        predictions = self.on_host(run, x, slots).astype(np.float64)
        boxes = self._teach_boxes(predictions, self.grid(run, x).priors(slots), truths.box)
        classes = self._teach_classes(predictions, truths.class_id, q)
        cost += weight * q @ boxes.costs + for_classes * classes.costs.sum()
        slopes = np.hstack([weight * q[:, None] * boxes.slopes, for_classes * classes.slopes])
        gradient[slots] = run.backend.array(slopes)
        return Loss(float(cost), gradient.reshape(x.shape))

    def _teach_classes(self, predictions: Floats, class_ids: Indices, quality: Floats) -> _Taught:
        """BCE(σ(z), t) = ln(1 + eᶻ) − t·z, and its slope by z is σ(z) − t."""
        logits = predictions[:, self.class_values]
        targets = quality[:, None] * (class_ids[:, None] == np.arange(self.classes))
        return _Taught((np.logaddexp(0, logits) - targets * logits).sum(1), logistic(np, logits) - targets)

    def _teach_boxes(self, predictions: Floats, priors: Priors, truth: Floats) -> _Taught:
        boxes = self._sound_boxes(predictions, priors)
        costs = self.iou_normalizer * (1 - giou(boxes, truth))
        d_boxes = -self.iou_normalizer * giou_gradient(boxes, truth)
        d_centre, d_size = d_boxes[:, :2] / priors.cells, d_boxes[:, 2:] / priors.cells
        d_distances = np.hstack([d_size - d_centre / 2, d_size + d_centre / 2])
        if self.bins == 1:
            return _Taught(costs, d_distances)

        shares = self._distributions(predictions)
        from_mean = self._steps - shares @ self._steps[:, None]
        slopes = d_distances[..., None] * shares * from_mean

        targets = self._true_distributions(priors, truth)
        entropies = -(targets * np.log(np.maximum(shares, np.finfo(shares.dtype).tiny))).sum(2)
        costs += self.dfl_normalizer * entropies.mean(1)
        slopes += self.dfl_normalizer * (shares - targets) / 4
        return _Taught(costs, slopes.reshape(len(slopes), self.lead))

    def _true_distributions(self, priors: Priors, truth: Floats) -> Floats:
        """For each side, the two bins around its true distance, with the shares that make it their mean."""
        offsets, halves = priors.offsets(truth[:, :2]) - 0.5, priors.factors(truth[:, 2:]) / 2
        distances = np.hstack([halves - offsets, halves + offsets]).clip(0, self.bins - 1)
        return np.maximum(1 - abs(distances[..., None] - self._steps), 0)

    def _sound_boxes(self, predictions: Floats, priors: Priors) -> Floats:
        boxes = self._boxes(predictions, priors)
        boxes[:, 2:] = np.maximum(boxes[:, 2:], _SMALLEST)
        return boxes
