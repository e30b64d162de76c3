"""The [yolo] head of YOLOv3 and its successors."""

from collections.abc import Sequence
from types import ModuleType
from typing import ClassVar

import numpy as np

from pydn.backends.activations import logistic
from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Blend, Node
from pydn.backends.reference import Screen
from pydn.formats.keys import Keyed, choice, flag, integers, real, reals
from pydn.layers.base import Layer, Lowering, Pass
from pydn.layers.heads.grid import Grid, Priors
from pydn.layers.heads.iou_loss import giou, iou_delta
from pydn.layers.heads.truth import Matches
from pydn.layers.heads.yolo_loss import YoloLoss
from pydn.vision.boxes import Floats, area
from pydn.vision.nms import NMS_KINDS

_TRACKING_KEYS = (
    "embedding_layer",
    "track_history_size",
    "track_ciou_norm",
    "sim_thresh",
    "dets_for_track",
    "dets_for_show",
)


class YoloBase(YoloLoss):
    """The inference that [yolo] and [Gaussian_yolo] share."""

    new_coords: bool = False
    _xy: ClassVar[slice]  # where these lie in a prediction
    _wh: ClassVar[slice]

    anchors: tuple[float, ...] | None = reals(
        None, "The width and height of the anchors of all heads, in pixels of the network's input.", least=0
    )
    mask: tuple[int, ...] | None = integers(
        None, "This head's anchors, counted from 0; all if unset.", least=0
    )
    scale_x_y: float = real(1.0, "Stretches the range of a centre about its cell's middle.", fork="alexeyab")
    nms_kind: str = choice(
        "default", NMS_KINDS, "How NMS measures overlap; the last head's counts.", fork="alexeyab"
    )
    beta_nms: float = real(0.6, "The exponent of the distance term of `diounms`.", fork="alexeyab")

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        listed = self._read_anchors()
        self._own_anchors = np.array(self.mask or range(self.num))
        last = self._own_anchors.max()
        if last >= len(listed):
            cause = f"mask names anchor {last}, but there are only {len(listed)} anchors"
            raise self.section.error(cause, key="mask", fix="Anchors count from 0.")
        if last >= self.num:
            # darknet reads past the end of its array here, and one of its stock networks has this mistake.
            self.notice("mask", f"mask names anchor {last}, so num is taken to be {last + 1}, not {self.num}")
        self._anchor_pixels = listed[: max(self.num, last + 1)]
        self._check_channels(inputs[0], earlier, len(self._own_anchors), "masks")
        super().build(inputs, earlier)

    def summary(self) -> str:
        return f"{self.classes} classes, anchors {','.join(map(str, self._own_anchors))}"

    def _all_anchors(self, run: Pass) -> Floats:
        return (self._anchor_pixels / run.input_shape.sides[::-1]).astype(run.backend.dtype)

    def _grid(self, run: Pass, tensor: Array) -> Grid:
        height, width = tensor.shape[-3:-1]
        return Grid(height, width, self._all_anchors(run)[self._own_anchors])

    def _activate(self, xp: ModuleType, x: Array) -> Array:
        y = x.copy() if self.new_coords else logistic(xp, x)
        y[..., self._wh] = x[..., self._wh]
        if self.scale_x_y != 1:
            y[..., self._xy] = self.scale_x_y * y[..., self._xy] - (self.scale_x_y - 1) / 2
        return y

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        """`_activate`, as a·σ(x) + b·x + c."""
        a, b, c = terms = np.zeros((3, len(self._own_anchors), self._depth))
        (b if self.new_coords else a)[:] = 1
        a[:, self._wh], b[:, self._wh] = 0, 1
        terms[..., self._xy] *= self.scale_x_y
        c[:, self._xy] = (1 - self.scale_x_y) / 2
        return Node(Blend(*lowering.backend.array(terms.reshape(3, -1))), inputs, inputs[0].shape)

    def _activation_gradient(self, run: Pass, x: Array, y: Array, dy: Array) -> Array:
        dx = dy.copy() if self.new_coords else dy * logistic(run.xp, x) * logistic(run.xp, -x)
        dx[..., self._wh] = dy[..., self._wh]
        dx[..., self._xy] *= self.scale_x_y
        return dx

    def _boxes(self, y: Floats, priors: Priors) -> Floats:
        wh = y[..., self._wh]
        return priors.boxes(y[..., self._xy], (2 * wh) ** 2 if self.new_coords else np.exp(wh))

    def _screen(self, thresh: float) -> Screen:
        return Screen(self.coords, "linear" if self.new_coords else "logistic", thresh)

    def _confidences(self, y: Floats, hier: float) -> tuple[Floats, Floats]:
        return y[:, self.coords], y[:, self.coords, None] * y[:, self._class_values]

    def _errors(self, y: Floats, truth: Floats, priors: Priors) -> Floats:
        """Target − output, for x, y, w and h."""
        factors = priors.factors(truth[:, 2:])
        wh = np.sqrt(factors) / 2 if self.new_coords else np.log(factors)
        return np.hstack([priors.offsets(self._points(truth)) - y[:, self._xy], wh - y[:, self._wh]])


class YoloKeys(Keyed, training=True):
    focal_loss: bool = flag(False, "Weigh down the classes of boxes that are right already.", fork="alexeyab")
    show_details: bool = flag(True, "If 0, the reported loss is Σδ² even with an IoU loss.", fork="alexeyab")


class Yolo(YoloKeys, YoloBase):
    """Boxes, each with independent class probabilities, for some of the anchors (YOLOv3 and later)."""

    sections = ("yolo",)
    coords = 4
    _xy = slice(0, 2)
    _wh = slice(2, 4)

    new_coords: bool = flag(
        False, "The input has had its logistic already, and a size is (2w)² anchors, not eʷ.", fork="alexeyab"
    )

    ignored: ClassVar = {
        "uc_normalizer": "only [Gaussian_yolo] has uncertainties",
        **dict.fromkeys(_TRACKING_KEYS, "pydn does not track objects"),
    }

    def _spare(self, delta: Floats, y: Floats, ignored: Matches) -> None:
        if self.objectness_smooth:
            self._set_objectness(delta, y, ignored, ignored.iou)
        else:
            super()._spare(delta, y, ignored)

    def _teach_objectness(self, delta: Floats, y: Floats, matches: Matches) -> None:
        if self.objectness_smooth:
            # As in darknet, even an assigned box is then background until its IoU passes `ignore_thresh`.
            matches = matches[matches.is_first() & (delta[matches.slot, self.coords] == 0)]
        super()._teach_objectness(delta, y, matches)

    def _box_deltas(self, y: Floats, truth: Floats, priors: Priors, weight: Floats) -> Floats:
        if self.iou_loss == "mse":
            return weight * (2 - area(truth))[:, None] * self._errors(y, truth, priors)
        delta = iou_delta(self.iou_loss, self._boxes(y, priors), truth)
        if not self.new_coords:
            delta[:, 2:] *= np.exp(y[:, self._wh])
        return self._clipped(weight * delta)

    def _cost(self, squares: Floats, assigned: Matches, predicted: Floats) -> float:
        if self.iou_loss == "mse" or not self.show_details:
            return super()._cost(squares, assigned, predicted)
        overlaps = giou(predicted, assigned.box) if self.iou_loss == "giou" else assigned.iou
        box_cost = (1 - overlaps).sum() / max(len(overlaps), 1)
        return float(self.iou_normalizer * box_cost + self.obj_normalizer * squares[self.coords :].sum())
