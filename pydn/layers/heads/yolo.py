"""The [yolo] head of YOLOv3 (Redmon and Farhadi, 2018) and its successors.

For each anchor in each cell of its grid, the head gets a prediction (x, y, w, h, objectness, classes...).

    activate    everything but w and h goes through the logistic, σ
    decode      centre = (cell + σ(x, y)) / cells
                size = anchor · exp(w, h)
                score = σ(objectness) · σ(class)
    assign      a truth goes to the cell that holds its centre, and there to the anchor that fits it best
    deltas      those predictions learn their truth; the rest learn to be background, unless they are close

AlexeyAB's additions to that are in yolo_extras.py. assignment.py has a newer way to assign and teach.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.backends.activations import logistic
from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Blend, Node
from pydn.backends.reference import Screen
from pydn.formats.keys import choice, flag, for_training, integer, integers, real, reals
from pydn.layers.base import Layer
from pydn.layers.context import Lowering, Pass
from pydn.layers.heads.base import Loss
from pydn.layers.heads.grid import Grid, Priors
from pydn.layers.heads.iou_loss import centred_iou, iou_delta
from pydn.layers.heads.truth import Matches, Truths
from pydn.layers.heads.yolo_aligned import AlignedWithObjectness
from pydn.layers.heads.yolo_extras import YoloExtras
from pydn.layers.heads.yolo_loss import (
    Parts,
    share_among_classes,
    teach_boxes,
    teach_classes,
    teach_objectness,
)
from pydn.vision.boxes import Floats, area
from pydn.vision.nms import NMS_KINDS
from pydn.wording import counted

_CONFIDENT = 0.25  # the class probability above which a box claims to be something
_REACH = 0.4  # of `scale_x_y`, in cells. The logistic only gets to 0.5 at infinity
_NEARLY_NEVER = 1e-7  # float32 cannot tell 1 from a probability that is nearer to it than this


class Yolo(YoloExtras, AlignedWithObjectness):
    """Boxes, each with independent class probabilities, for some of the anchors (YOLOv3 and later)."""

    sections = ("yolo",)

    anchors: tuple[float, ...] | None = reals(
        None, "The width and height of the anchors of all heads, in pixels of the network's input.", least=0
    )
    mask: tuple[int, ...] | None = integers(
        None, "This head's anchors, counted from 0; all if unset.", least=0
    )
    scale_x_y: float = real(1.0, "Stretches the range of a centre about its cell's middle.", fork="alexeyab")
    new_coords: bool = flag(
        False, "The input has had its logistic already, and a size is (2w)² anchors, not eʷ.", fork="alexeyab"
    )
    nms_kind: str = choice(
        "default", NMS_KINDS, "How NMS measures overlap; the last head's counts.", fork="alexeyab"
    )
    beta_nms: float = real(0.6, "The exponent of the distance term of `diounms`.", fork="alexeyab")
    ignore_thresh: float = for_training(
        real(0.5, "A box with more IoU than this is not trained as background.", least=0)
    )
    truth_thresh: float = for_training(
        real(1.0, "A box with more IoU than this is trained as an object.", least=0)
    )
    aligned_cells: int = for_training(
        integer(
            0,
            "pydn's own: train task-aligned, with this many predictions for each object among all heads. "
            "Of the keys of darknet's loss, only the iou, obj and cls normalizers then apply.",
        )
    )

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        listed = self.listed_anchors()
        self._own_anchors = np.array(self.mask or range(self.num))
        last = self._own_anchors.max()
        if last >= len(listed):
            cause = f"mask names anchor {last}, but there are only {len(listed)} anchors"
            raise self.section.error(cause, key="mask", fix="Anchors count from 0.")
        if last >= self.num:
            # darknet reads past the end of its array here, and one of its stock networks has this mistake.
            self.notice("mask", f"mask names anchor {last}, so num is taken to be {last + 1}, not {self.num}")
        self._anchor_pixels = listed[: max(self.num, last + 1)]
        self.check_channels(inputs[0], earlier, len(self._own_anchors), "masks")
        self.check_counters(self.classes)

    def summary(self) -> str:
        return f"{counted(self.classes, 'class')}, anchors {','.join(map(str, self._own_anchors))}"

    # Activate

    def activate(self, xp: ModuleType, x: Array) -> Array:
        y = x.copy() if self.new_coords else logistic(xp, x)
        y[..., self.wh] = x[..., self.wh]
        if self.scale_x_y != 1:
            y[..., self.xy] = self.scale_x_y * y[..., self.xy] - (self.scale_x_y - 1) / 2
        return y

    def activation_gradient(self, run: Pass, x: Array, y: Array, dy: Array) -> Array:
        dx = dy.copy() if self.new_coords else dy * logistic(run.xp, x) * logistic(run.xp, -x)
        dx[..., self.wh] = dy[..., self.wh]
        dx[..., self.xy] *= self.scale_x_y
        return dx

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        """`activate`, as a·σ(x) + b·x + c."""
        a, b, c = terms = np.zeros((3, len(self._own_anchors), self.depth))
        (b if self.new_coords else a)[:] = 1
        a[:, self.wh], b[:, self.wh] = 0, 1
        terms[..., self.xy] *= self.scale_x_y
        c[:, self.xy] = (1 - self.scale_x_y) / 2
        return Node(Blend(*lowering.backend.array(terms.reshape(3, -1))), inputs, inputs[0].shape)

    # Decode

    def grid(self, run: Pass, tensor: Array) -> Grid:
        height, width = tensor.shape[-3:-1]
        return Grid.spanning(height, width, self._all_anchors(run)[self._own_anchors])

    def _all_anchors(self, run: Pass) -> Floats:
        """Those of all heads, relative to the image."""
        return (self._anchor_pixels / run.input_shape.sides[::-1]).astype(run.backend.dtype)

    def screen(self, thresh: float) -> Screen:
        return Screen(self.coords, "linear" if self.new_coords else "logistic", thresh)

    def boxes(self, y: Floats, priors: Priors) -> Floats:
        wh = y[..., self.wh]
        return priors.boxes(y[..., self.xy], (2 * wh) ** 2 if self.new_coords else np.exp(wh))

    # Assign

    def assign(self, run: Pass, grid: Grid, truths: Truths, boxes: Floats) -> Matches:
        """A truth goes to the anchor of any head that fits it best, and to all that fit it well."""
        sizes = truths.box[:, None, 2:]
        chosen = centred_iou(self._all_anchors(run), sizes).argmax(1, keepdims=True) == self._own_anchors
        if self.iou_thresh < 1:
            chosen |= centred_iou(grid.anchors, sizes, self.iou_thresh_kind) > self.iou_thresh
        slots = grid.slots_at(truths.image, self.points(truths.box))
        return truths[chosen.nonzero()[0]].match(slots[chosen], boxes)

    def points(self, boxes: Floats) -> Floats:
        """The point of each box that the head predicts."""
        return boxes[:, :2]

    # What task-aligned training needs

    @property
    def reach(self) -> float:
        return max(_REACH * self.scale_x_y, 0.5)

    def logits(self, xp: ModuleType, x: Array) -> tuple[Array, Array]:
        if not self.new_coords:
            return super().logits(xp, x)
        p = x.clip(_NEARLY_NEVER, 1 - _NEARLY_NEVER)
        return xp.log(p / (1 - p)), 1 / (p * (1 - p))

    def box_gradient(self, x: Floats, boxes: Floats, priors: Priors, d_boxes: Floats) -> Floats:
        d_xy = d_boxes[:, :2] * self.scale_x_y / priors.cells
        if self.new_coords:
            return np.hstack([d_xy, d_boxes[:, 2:] * 8 * x[:, self.wh] * priors.anchor])
        xy = x[:, self.xy]
        return np.hstack([d_xy * logistic(np, xy) * logistic(np, -xy), d_boxes[:, 2:] * boxes[:, 2:]])

    # Deltas

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        """Nearly all predictions are plain background. Of those, only the boxes leave the device."""
        backend, y = run.backend, y.reshape(-1, self.depth)
        grid, truths = self.grid(run, x), Truths.of(truth, y.dtype)
        coordinates = run.xp.ascontiguousarray(y[:, : self.coords].T)  # each in a run, as the priors' are
        boxes = self.all_boxes(backend.to_host(coordinates).T, grid)
        near = truths.match_nearest(boxes, min(self.ignore_thresh, self.truth_thresh))
        assigned = self.assign(run, grid, truths, boxes)

        slots = np.union1d(near.slot, assigned.slot)
        special = self.deltas(
            backend.to_host(y[slots]), near.among(slots), assigned.among(slots), grid.priors(slots)
        )
        background = self.obj_normalizer * y[:, self.coords]  # −δ
        background[slots] = 0
        squares = np.einsum("sv,sv->v", special, special)
        squares[self.coords] += float((background * background).sum())

        gradient = backend.zeros(*y.shape)
        gradient[:, self.coords] = self.delta_normalizer * background
        gradient[slots] = backend.array(-self.delta_normalizer * special)
        cost = self.reported_cost(squares, assigned, boxes.reshape(-1, 4)[assigned.slot])
        return Loss(cost, gradient.reshape(x.shape))

    def deltas(self, predictions: Floats, near: Matches, assigned: Matches, priors: Priors) -> Floats:
        """δ of the predictions that are near a truth or assigned one. Each step overrides those before it."""
        deltas = np.zeros_like(predictions)
        delta, y = Parts.of(deltas, self.coords), Parts.of(predictions, self.coords)
        ignored, accurate = near[near.iou > self.ignore_thresh], near[near.iou > self.truth_thresh]
        if self.dialect.yolo_ignore_needs_class:
            ignored = ignored[y.classes[ignored.slot].max(1) > _CONFIDENT]

        delta.objectness[:] = -y.objectness
        if self.objectness_smooth:
            self.teach_smoothly(delta, y, ignored, accurate, assigned)
        else:
            delta.objectness[ignored.slot] = 0
            teach_objectness(delta, y, accurate, 1)
            teach_objectness(delta, y, assigned, 1, self.rarity(assigned))
            for matches in (accurate, assigned):
                teach_classes(delta, matches, *self.class_errors(y, matches))
        delta.objectness[:] *= self.obj_normalizer

        for matches in (accurate, assigned):
            weight = self.iou_normalizer * self.rarity(matches)[:, None]
            errors = self.box_deltas(predictions[matches.slot], matches.box, priors.of(matches.slot), weight)
            teach_boxes(delta, matches, errors, adds=self.dialect.yolo_sums_boxes)
        if self.shares_boxes:
            share_among_classes(delta, np.union1d(accurate.slot, assigned.slot))
        return deltas

    def box_deltas(self, y: Floats, truth: Floats, priors: Priors, weight: Floats) -> Floats:
        """δ for the `coords` values of each prediction. Under squared error, a small box weighs double."""
        if self.iou_loss == "mse":
            return weight * (2 - area(truth))[:, None] * self.box_errors(y, truth, priors)
        delta = iou_delta(self.iou_loss, self.boxes(y, priors), truth)
        if not self.new_coords:
            delta[:, 2:] *= np.exp(y[:, self.wh])
        return self.clipped(weight * delta)

    def box_errors(self, y: Floats, truth: Floats, priors: Priors) -> Floats:
        """Target − output, for x, y, w and h. The targets are the truth, decoded backwards."""
        factors = priors.factors(truth[:, 2:])
        wh = np.sqrt(factors) / 2 if self.new_coords else np.log(factors)
        return np.hstack([priors.offsets(self.points(truth)) - y[:, self.xy], wh - y[:, self.wh]])
