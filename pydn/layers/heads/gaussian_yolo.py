"""The [Gaussian_yolo] head (Choi et al., 2019)."""

import math

import numpy as np

from pydn.formats.keys import choice, for_training, real
from pydn.layers.heads.grid import Priors
from pydn.layers.heads.iou_loss import iou_delta
from pydn.layers.heads.truth import Matches
from pydn.layers.heads.yolo import Yolo
from pydn.layers.heads.yolo_loss import Parts, teach_classes, teach_objectness
from pydn.vision.boxes import Floats, area

# How far the predicted point lies from the centre, in widths and heights.
_POINTS = {"center": 0.0, "left_top": -0.5, "right_bottom": 0.5}

_MEANS = slice(0, 8, 2)
_UNCERTAINTIES = slice(1, 8, 2)
_PADDING = 0.3  # widens the density's denominator, so that a sure prediction's likelihood stays bounded


class GaussianYolo(Yolo):
    """As [yolo], with an uncertainty after each of x, y, w and h. An uncertain box scores less."""

    sections = ("Gaussian_yolo",)
    fork = "alexeyab"
    coords = 8
    xy = slice(0, 4, 2)
    wh = slice(4, 8, 2)

    yolo_point: str = choice("center", list(_POINTS), "The point of a box that x and y give.")
    uc_normalizer: float = for_training(real(1.0, "Multiplies the gradient of the uncertainties."))

    new_coords = focal_loss = show_details = False  # keys that only [yolo] has
    aligned_cells = 0

    def boxes(self, y: Floats, priors: Priors) -> Floats:
        boxes = super().boxes(y, priors)
        if shift := _POINTS[self.yolo_point]:
            boxes[..., :2] -= shift * boxes[..., 2:]
        return boxes

    def points(self, boxes: Floats) -> Floats:
        return boxes[:, :2] + _POINTS[self.yolo_point] * boxes[:, 2:]

    def confidences(self, y: Floats, hier: float) -> tuple[Floats, Floats]:
        objectness, scores = super().confidences(y, hier)
        return objectness, scores * (1 - y[..., _UNCERTAINTIES].mean(-1, keepdims=True))

    @property
    def shares_boxes(self) -> bool:
        return True

    def teach_smoothly(
        self, delta: Parts, y: Parts, ignored: Matches, accurate: Matches, assigned: Matches
    ) -> None:
        teach_objectness(delta, y, ignored, ignored.iou**2)
        teach_classes(delta, ignored, *self.class_errors(y, ignored))
        self.teach_overlap(delta, y, accurate)
        teach_objectness(delta, y, assigned, 1, self.rarity(assigned))
        teach_classes(delta, assigned, *self.class_errors(y, assigned))

    def box_deltas(self, y: Floats, truth: Floats, priors: Priors, weight: Floats) -> Floats:
        """Up the slope of ln(N + 1e-9), where N is the likelihood of the truth."""
        d, u = self.box_errors(y, truth, priors), y[:, _UNCERTAINTIES]
        likelihood = np.exp(-((d / u) ** 2) / 2) / (math.sqrt(2 * math.pi) * (u + _PADDING))
        k = (2 - area(truth))[:, None] / 2 * likelihood / (likelihood + 1e-9)
        means = k * d / u**2 if self.iou_loss == "mse" else self._iou_deltas(y, truth, priors)

        delta = np.empty((len(y), self.coords), y.dtype)
        delta[:, _MEANS] = weight * means
        delta[:, _UNCERTAINTIES] = self.uc_normalizer * k * (d**2 / u**3 - 1 / (u + _PADDING))
        return self.clipped(delta)

    def _iou_deltas(self, y: Floats, truth: Floats, priors: Priors) -> Floats:
        delta = iou_delta(self.iou_loss, self.boxes(y, priors), truth)
        return np.hstack([self.points(delta), delta[:, 2:] * np.exp(y[:, self.wh])])
