"""The [region] head of YOLOv2 and YOLO9000."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pydn.backends.activations import logistic, softmax
from pydn.backends.geometry import Array, Shape
from pydn.backends.reference import Screen
from pydn.errors import argument
from pydn.files.reading import locate_companion
from pydn.formats.keys import flag, for_training, integer, real, reals, string
from pydn.formats.tree import Tree, read_tree
from pydn.layers.base import Layer
from pydn.layers.context import Pass
from pydn.layers.heads.anchored import Anchored
from pydn.layers.heads.base import Loss
from pydn.layers.heads.box_head import HIER, Candidates
from pydn.layers.heads.grid import Grid, Priors
from pydn.layers.heads.hierarchy import deepest_likely, descend, lineages, over_siblings, tree_softmax
from pydn.layers.heads.iou_loss import centred_iou
from pydn.layers.heads.truth import Matches, Truths, is_class_only, read_labels
from pydn.layers.heads.yolo_loss import focal_weight
from pydn.vision.boxes import Floats, area
from pydn.wording import counted

_WARM_UP = 12_800  # for this many samples, every box is drawn towards its anchor in the middle of its cell
_WARM_UP_SCALE = 0.01


class Region(Anchored):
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

    thresh: float = for_training(
        real(0.5, "A box with more IoU than this is not trained as background.", least=0)
    )
    bias_match: bool = for_training(
        flag(False, "A truth goes to the anchor that fits it best, not to the box that does.")
    )
    rescore: bool = for_training(flag(False, "Train the objectness towards the IoU, not towards 1."))
    coord_scale: float = for_training(real(1.0, "Multiplies the gradient of a box."))
    object_scale: float = for_training(real(1.0, "Multiplies the gradient of an object's objectness."))
    noobject_scale: float = for_training(real(1.0, "Multiplies the gradient of the background's objectness."))
    class_scale: float = for_training(real(1.0, "Multiplies the gradient of the classes."))
    focal_loss: bool = for_training(
        flag(False, "Weigh down the classes of boxes that are right already.", fork="alexeyab")
    )
    max_: int = for_training(
        integer(lambda dialect: dialect.region_max_boxes, "The most boxes to train on in one image.")
    )

    ignored: ClassVar = {
        "mask_scale": "pydn's labels have no masks",
        **dict.fromkeys(("log", "sqrt", "absolute"), "it has no effect in darknet either"),
    }

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        self._anchor_cells = self.listed_anchors()[: self.num]
        self.tree = read_tree(locate_companion(self.tree_, self.section.path)) if self.tree_ else None
        if self.tree and len(self.tree) != self.classes:
            cause = f"classes is {self.classes}, but the tree has {len(self.tree)} nodes"
            raise self.section.error(cause, key="classes", fix="Every node of the tree is a class.")
        self.check_channels(inputs[0], earlier, self.num, "num")

    def output_shape(self, *inputs: Shape) -> Shape:
        return Shape.vector(inputs[0].size) if self.dialect.region_raw else inputs[0]

    def summary(self) -> str:
        return f"{counted(self.classes, 'class')}{' in a tree' if self.tree else ''}, {self.num} anchors"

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
            parts.append(self.class_values)
        return parts

    @property
    def _softmax_values(self) -> slice:
        return slice(self.coords, None) if self.background and not self.tree else self.class_values

    def activate(self, xp: ModuleType, x: Array) -> Array:
        y = x.copy()
        for part in self._logistic_values:
            y[..., part] = logistic(xp, x[..., part])
        if self.softmax or self.tree:
            z = x[..., self._softmax_values]
            y[..., self._softmax_values] = tree_softmax(xp, z, self.tree) if self.tree else softmax(xp, z)
        return y

    def activation_gradient(self, run: Pass, x: Array, y: Array, dy: Array) -> Array:
        dx = dy.copy()
        for part in self._logistic_values:
            dx[..., part] *= y[..., part] * (1 - y[..., part])
        if self.softmax or self.tree:
            p, dp = (run.backend.to_host(values[..., self._softmax_values]) for values in (y, dy))
            mean = over_siblings(np.add, p * dp, self.tree) if self.tree else (p * dp).sum(-1, keepdims=True)
            dx[..., self._softmax_values] = run.backend.array(p * (dp - mean))
        return dx

    # Decoding

    def grid(self, run: Pass, tensor: Array) -> Grid:
        height, width = tensor.shape[-3:-1]
        return Grid.spanning(height, width, (self._anchor_cells / (width, height)).astype(run.backend.dtype))

    def _offsets(self, y: Floats) -> Floats:
        """Where each box's centre lies in its cell."""
        return logistic(np, y[..., :2]) if self.dialect.region_raw else y[..., :2]

    def boxes(self, y: Floats, priors: Priors) -> Floats:
        return priors.boxes(self._offsets(y), np.exp(y[..., 2:4]))

    def screen(self, thresh: float) -> Screen:
        has_raw_classes = not (self.softmax or self.tree or self._has_logistic_classes)
        return Screen(self.coords, "logistic", -1 if self.background or has_raw_classes else thresh)

    def confidences(self, y: Floats, hier: float) -> tuple[Floats, Floats]:
        p = y[..., self.class_values]
        objectness = np.ones(y.shape[:-1], y.dtype) if self.background else y[..., self.coords]
        if self.classfix == -1:
            objectness = np.where(objectness < 0.5, 0, objectness)

        if not self.tree:
            return objectness, objectness[..., None] * p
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
            fix = f"Leave out {argument('decode')}, {argument('for_', None)} and {argument('nms')}."
            raise self.section.error(cause, key="tree", fix=fix)
        return super().decode_all(run, x)

    def _effective_scores(self, found: Candidates) -> Floats:
        # A node's own probability counts for nothing unless its box's objectness passes the threshold too.
        return np.minimum(found.scores, found.objectness[:, None]) if self.tree else found.scores

    # Training. δ is darknet's: scale · (target − output).

    def read_truth(self, truth: Any, rows: int, shape: Shape) -> NDArray[Any]:
        return read_labels(truth, rows, self.classes, self._class_map, class_only=bool(self.tree))

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        y = run.backend.to_host(y).reshape(-1, self.depth)
        grid, truths = self.grid(run, x), Truths.of(truth, y.dtype)
        image_labels = truths[is_class_only(truths.box) & bool(self.tree)]
        truths = truths[~np.isin(truths.image, image_labels.image)]
        boxes = self.all_boxes(y, grid)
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
        delta, p = delta[:, self.class_values], y[matches.slot, self.class_values]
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
            objectness, p = y[image, self.coords], y[image, self.class_values]
            slots[index] += (objectness * p[:, tree.lineage(node)].prod(1)).argmax()
            delta[image] = 0
            if self.dialect.region_class_only_background:
                delta[image, self.coords] = -self.noobject_scale * objectness
        delta[slots, self.coords] = 0
        self._teach_classes(delta, y, labels.match(slots, boxes))
