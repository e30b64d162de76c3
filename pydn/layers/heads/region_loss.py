"""How [region] learns. δ is darknet's: scale · (target − output)."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array, Shape
from pydn.formats.keys import flag, integer, real
from pydn.formats.tree import Tree
from pydn.layers.base import Pass
from pydn.layers.heads.anchored import Anchored, focal_weight
from pydn.layers.heads.base import Loss
from pydn.layers.heads.grid import Grid
from pydn.layers.heads.hierarchy import lineages, over_siblings
from pydn.layers.heads.iou_loss import centred_iou
from pydn.layers.heads.truth import Matches, Truths, is_class_only, read_labels
from pydn.vision.boxes import Floats, area

_WARM_UP = 12_800  # for this many samples, every box is drawn towards its anchor in the middle of its cell
_WARM_UP_SCALE = 0.01


class RegionLoss(Anchored, training=True):
    tree: Tree | None
    background: bool
    classfix: int

    thresh: float = real(0.5, "A box with more IoU than this is not trained as background.", least=0)
    bias_match: bool = flag(False, "A truth goes to the anchor that fits it best, not to the box that does.")
    rescore: bool = flag(False, "Train the objectness towards the IoU, not towards 1.")
    coord_scale: float = real(1.0, "Multiplies the gradient of a box.")
    object_scale: float = real(1.0, "Multiplies the gradient of an object's objectness.")
    noobject_scale: float = real(1.0, "Multiplies the gradient of the background's objectness.")
    class_scale: float = real(1.0, "Multiplies the gradient of the classes.")
    focal_loss: bool = flag(False, "Weigh down the classes of boxes that are right already.", fork="alexeyab")
    max_: int = integer(lambda dialect: dialect.region_max_boxes, "The most boxes to train on in one image.")

    ignored: ClassVar = {"mask_scale": "pydn's labels have no masks"}

    def read_truth(self, truth: Any, rows: int, shape: Shape) -> NDArray[Any]:
        return read_labels(truth, rows, self.classes, self._class_map, class_only=bool(self.tree))

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        y = run.backend.to_host(y).reshape(-1, self._depth)
        grid, truths = self._grid(run, x), Truths.of(truth, y.dtype)
        image_labels = truths[is_class_only(truths.box) & bool(self.tree)]
        truths = truths[~np.isin(truths.image, image_labels.image)]
        boxes = self._all_boxes(y, grid)
        xy, objectness = self._offsets(y), y[:, self.coords]

        # Each step overrides those before it. Of several matches for one slot, the last is written last.
        delta = np.zeros(y.shape, y.dtype)
        if run.seen < _WARM_UP:
            delta[:, :4] = _WARM_UP_SCALE * np.hstack([0.5 - xy, -y[:, 2:4]])
        self._teach_background(delta, y, truths, boxes)
        self._teach_objects(delta, y, self._assign(grid, truths, boxes), grid)
        if self.tree:
            self._teach_image_classes(delta, y, image_labels, boxes, self.tree)

        cost_at_output = np.einsum("sv,sv->v", delta, delta).sum()
        delta[:, :2] *= xy * (1 - xy)
        if not self.background:
            delta[:, self.coords] *= objectness * (1 - objectness)
        cost = np.einsum("sv,sv->v", delta, delta).sum() if self.dialect.region_raw else cost_at_output
        return Loss(float(cost), run.backend.array(-delta.reshape(x.shape)))

    def _assign(self, grid: Grid, truths: Truths, boxes: Floats) -> Matches:
        """A truth goes to the slot in its cell whose shape fits it best."""
        slots = grid.slots_at(truths.image, truths.box[:, :2])
        sizes = grid.anchors if self.bias_match else boxes.reshape(-1, 4)[slots, 2:]
        best = centred_iou(sizes, truths.box[:, None, 2:]).argmax(1)
        return truths.match(slots[:, 0] + best, boxes)

    def _teach_background(self, delta: Floats, y: Floats, truths: Truths, boxes: Floats) -> None:
        objectness = y[:, self.coords]
        delta[:, self.coords] = self.noobject_scale * ((1 if self.background else 0) - objectness)
        if self.classfix == -1:
            near = truths.match_nearest(boxes, 0)
            delta[near.slot, self.coords] = self.noobject_scale * (near.iou - objectness[near.slot])
            return
        near = truths.match_nearest(boxes, self.thresh)
        delta[near.slot, self.coords] = 0
        if self.classfix > 0:
            self._teach_classes(delta, y, near, objectness[near.slot, None] if self.classfix == 2 else 1)

    def _teach_objects(self, delta: Floats, y: Floats, matches: Matches, grid: Grid) -> None:
        slots, truth, priors = matches.slot, matches.box, grid.priors(matches.slot)
        scale = self.coord_scale * (2 - area(truth)[:, None] if self.dialect.region_weighs_small_boxes else 1)
        delta[slots, :2] = scale * (priors.offsets(truth[:, :2]) - self._offsets(y[slots]))
        delta[slots, 2:4] = scale * (np.log(priors.factors(truth[:, 2:])) - y[slots, 2:4])
        target = 0 if self.background else matches.iou if self.rescore else 1
        delta[slots, self.coords] = self.object_scale * (target - y[slots, self.coords])
        self._teach_classes(delta, y, matches)

    def _teach_classes(self, delta: Floats, y: Floats, matches: Matches, weight: Floats | float = 1) -> None:
        delta, p = delta[:, self._class_values], y[matches.slot, self._class_values]
        if self.tree:
            # A label says nothing about the groups that its path does not pass through.
            is_true = lineages(self.tree, matches.class_id)
            is_taught = over_siblings(np.logical_or, is_true, self.tree)
        else:
            is_true = matches.class_id[:, None] == np.arange(self.classes)
            # Where a box can have several classes, a later truth changes only its own.
            is_later = ~matches.is_first() | delta[matches.slot].any(1)
            is_taught = is_true | ~(is_later[:, None] & self._has_logistic_classes)
            if self.focal_loss:
                weight = weight * focal_weight(p[is_true])[:, None]
        match, class_id = is_taught.nonzero()
        delta[matches.slot[match], class_id] = (self.class_scale * weight * (is_true - p))[is_taught]

    def _teach_image_classes(
        self, delta: Floats, y: Floats, labels: Truths, boxes: Floats, tree: Tree
    ) -> None:
        """An image with a class but no box teaches that class to the slot that believes in it most."""
        labels = labels[np.unique(labels.image, return_index=True)[1]]
        per_image = boxes.shape[1]
        slots = labels.image * per_image
        for index, node in enumerate(labels.class_id):
            image = slice(slots[index], slots[index] + per_image)
            objectness, p = y[image, self.coords], y[image, self._class_values]
            slots[index] += (objectness * p[:, tree.lineage(node)].prod(1)).argmax()
            delta[image] = 0
            if self.dialect.region_class_only_background:
                delta[image, self.coords] = -self.noobject_scale * objectness
        delta[slots, self.coords] = 0
        self._teach_classes(delta, y, labels.match(slots, boxes))

    @property
    @abstractmethod
    def _has_logistic_classes(self) -> bool: ...

    @abstractmethod
    def _offsets(self, y: Floats) -> Floats:
        """Where each box's centre lies in its cell."""
