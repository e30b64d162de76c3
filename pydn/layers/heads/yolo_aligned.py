"""The task-aligned loss of a head that has an objectness. assignment.py says what the quality q is.

    loss = Σ BCE(objectness, q) + Σ q · BCE(classes, the true one) + Σ q · (1 − GIoU)

It changes what a [yolo] head learns, and not how it is decoded, so darknet runs the result.
"""

from abc import abstractmethod
from types import ModuleType
from typing import ClassVar

import numpy as np

from pydn.backends.activations import logistic
from pydn.backends.geometry import Array
from pydn.layers.context import Pass
from pydn.layers.heads.anchored import Anchored
from pydn.layers.heads.assignment import Aligned, Lessons
from pydn.layers.heads.base import Loss
from pydn.layers.heads.grid import Priors
from pydn.layers.heads.iou_loss import giou, giou_gradient
from pydn.layers.heads.yolo_loss import Parts
from pydn.vision.boxes import Floats, Indices

_LARGEST_LOG = 10  # of a size over its anchor. An untrained network's can overflow


class AlignedWithObjectness(Anchored, Aligned):
    """A head whose score is objectness · class, and which can be trained task-aligned."""

    coords = 4
    xy: ClassVar = slice(0, 2)  # where these lie in a prediction
    wh: ClassVar = slice(2, 4)

    iou_normalizer: float
    obj_normalizer: float
    cls_normalizer: float

    @abstractmethod
    def box_gradient(self, x: Floats, boxes: Floats, priors: Priors, d_boxes: Floats) -> Floats:
        """From the gradient of some boxes to that of the `coords` values that they were decoded from."""

    def logits(self, xp: ModuleType, x: Array) -> tuple[Array, Array]:
        """The logits z that values for the objectness or the classes stand for, and the slope of z by x."""
        return x, 1.0

    def confidences(self, y: Floats, hier: float) -> tuple[Floats, Floats]:
        _, objectness, classes = Parts.of(y, self.coords)
        return objectness, objectness[..., None] * classes

    def guesses(self, run: Pass, x: Array, slots: Indices, class_ids: Indices) -> tuple[Floats, Floats]:
        _, y, boxes = self._some(run, x, slots)
        return boxes, y.objectness * y.classes[np.arange(len(slots)), class_ids]

    def aligned_loss(self, run: Pass, x: Array, lessons: Lessons, weight: float) -> Loss:
        """BCE(σ(z), t) = ln(1 + eᶻ) − t·z, and its slope by z is σ(z) − t."""
        slots, truths, q = lessons
        given, y, boxes = self._some(run, x, slots)
        slopes = np.empty((len(slots), self.depth))
        slope = Parts.of(slopes, self.coords)
        gradient = run.backend.zeros(x.size // self.depth, self.depth)

        for_objects = weight * self.obj_normalizer
        z, dz = self.logits(run.xp, x.reshape(-1, self.depth)[:, self.coords])
        cost = for_objects * float(run.xp.logaddexp(0, z).sum())
        gradient[:, self.coords] = for_objects * logistic(run.xp, z) * dz
        z, dz = self.logits(np, given.objectness)
        cost -= for_objects * q @ z
        slope.objectness[:] = for_objects * (y.objectness - q) * dz

        for_classes = weight * self.cls_normalizer
        is_true = truths.class_id[:, None] == np.arange(self.classes)
        z, dz = self.logits(np, given.classes)
        cost += for_classes * q @ (np.logaddexp(0, z) - is_true * z).sum(1)
        slope.classes[:] = for_classes * q[:, None] * (y.classes - is_true) * dz

        for_boxes = weight * self.iou_normalizer
        cost += for_boxes * q @ (1 - giou(boxes, truths.box))
        d_boxes = -for_boxes * q[:, None] * giou_gradient(boxes, truths.box)
        slope.box[:] = self.box_gradient(given.box, boxes, self.grid(run, x).priors(slots), d_boxes)

        gradient[slots] = run.backend.array(slopes)
        return Loss(float(cost), gradient.reshape(x.shape))

    def _some(self, run: Pass, x: Array, slots: Indices) -> tuple[Parts, Parts, Floats]:
        """Some predictions as they arrive, as they leave, and as boxes."""
        given = self.on_host(run, x, slots).astype(np.float64)
        y = self.activate(np, given)
        y[:, self.wh] = y[:, self.wh].clip(-_LARGEST_LOG, _LARGEST_LOG)
        boxes = self.boxes(y, self.grid(run, x).priors(slots))
        return Parts.of(given, self.coords), Parts.of(y, self.coords), boxes
