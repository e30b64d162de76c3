"""The [Gaussian_yolo] head (Choi et al., 2019)."""

import math

import numpy as np

from pydn.formats.keys import Keyed, choice, real
from pydn.layers.heads.grid import Priors
from pydn.layers.heads.iou_loss import iou_delta
from pydn.layers.heads.truth import Matches
from pydn.layers.heads.yolo import YoloBase
from pydn.vision.boxes import Floats, area

# How far the predicted point lies from the centre, in widths and heights.
_POINTS = {"center": 0.0, "left_top": -0.5, "right_bottom": 0.5}

_MEANS = slice(0, 8, 2)
_UNCERTAINTIES = slice(1, 8, 2)
_PADDING = 0.3  # widens the density's denominator, so that a sure prediction's likelihood stays bounded


class GaussianKeys(Keyed, training=True):
    uc_normalizer: float = real(1.0, "Multiplies the gradient of the uncertainties.")


class GaussianYolo(YoloBase, GaussianKeys):
    """As [yolo], with an uncertainty after each of x, y, w and h. An uncertain box scores less."""

    sections = ("Gaussian_yolo",)
    fork = "alexeyab"
    coords = 8
    _xy = slice(0, 4, 2)
    _wh = slice(4, 8, 2)

    yolo_point: str = choice("center", list(_POINTS), "The point of a box that x and y give.")

    def _boxes(self, y: Floats, priors: Priors) -> Floats:
        boxes = super()._boxes(y, priors)
        if shift := _POINTS[self.yolo_point]:
            boxes[..., :2] -= shift * boxes[..., 2:]
        return boxes

    def _points(self, boxes: Floats) -> Floats:
        return boxes[:, :2] + _POINTS[self.yolo_point] * boxes[:, 2:]

    def _confidences(self, y: Floats, hier: float) -> tuple[Floats, Floats]:
        objectness, scores = super()._confidences(y, hier)
        return objectness, scores * (1 - y[:, _UNCERTAINTIES].mean(1, keepdims=True))

    @property
    def _averages_boxes(self) -> bool:
        return True

    def _spare(self, delta: Floats, y: Floats, ignored: Matches) -> None:
        if self.objectness_smooth:
            self._set_objectness(delta, y, ignored, ignored.iou**2)
            self._teach_classes(delta, y, ignored)
        else:
            super()._spare(delta, y, ignored)

    def _box_deltas(self, y: Floats, truth: Floats, priors: Priors, weight: Floats) -> Floats:
        """Up the slope of ln(N + 1e-9), where N is the likelihood of the truth."""
        d, u = self._errors(y, truth, priors), y[:, _UNCERTAINTIES]
        likelihood = np.exp(-((d / u) ** 2) / 2) / (math.sqrt(2 * math.pi) * (u + _PADDING))
        k = (2 - area(truth))[:, None] / 2 * likelihood / (likelihood + 1e-9)
        means = k * d / u**2 if self.iou_loss == "mse" else self._iou_deltas(y, truth, priors)

        delta = np.empty((len(y), self.coords), y.dtype)
        delta[:, _MEANS] = weight * means
        delta[:, _UNCERTAINTIES] = self.uc_normalizer * k * (d**2 / u**3 - 1 / (u + _PADDING))
        return self._clipped(delta)

    def _iou_deltas(self, y: Floats, truth: Floats, priors: Priors) -> Floats:
        delta = iou_delta(self.iou_loss, self._boxes(y, priors), truth)
        return np.hstack([self._points(delta), delta[:, 2:] * np.exp(y[:, self._wh])])
