"""The boxes that a detector is trained to find: for each image, rows of `class cx cy w h`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pydn.errors import PydnError
from pydn.vision.boxes import Floats, Indices, edges, iou

if TYPE_CHECKING:
    from typing_extensions import Self

_ROUNDING = 1e-3  # how far past 1 a label may be
_MARGIN = 0.99  # keeps rounding from ruling out a box whose IoU is just above a threshold


def read_labels(
    truth: Any, rows: int, classes: int, class_map: Sequence[int] | None = None, *, class_only: bool = False
) -> NDArray[np.object_]:
    """Check the user's truth, and return each image's (K, 5) array, unpadded and with its classes mapped.

    With `class_only`, a label at cx = cy = 0 gives the class of the whole image, and is not mapped.
    """
    try:
        images = [np.asarray(labels, np.float64) for labels in truth]
    except (TypeError, ValueError):
        raise PydnError("the truth must be one array of `class cx cy w h` rows for each image") from None
    if len(images) != rows:
        raise PydnError(f"there are {rows} images, but the truth is for {len(images)}")

    for image, given in enumerate(images):
        if given.size and given.shape[1:] != (5,):
            cause = f"the truth of image {image} has shape {given.shape}, not (K, 5)"
            raise PydnError(cause, fix="Give one row of `class cx cy w h` for each box.")

    labels = np.concatenate([given.reshape(-1, 5) for given in images])
    owners = np.repeat(np.arange(rows), [given.size // 5 for given in images])
    is_label = labels.any(1)  # and not padding
    labels, owners = labels[is_label], owners[is_label]
    has_box = ~(is_class_only(labels[:, 1:]) & class_only)
    _check_classes(owners[~has_box], labels[~has_box], classes)
    _check_classes(owners[has_box], labels[has_box], len(class_map) if class_map else classes)
    _check_boxes(owners[has_box], labels[has_box])
    if class_map:
        labels[has_box, 0] = np.take(class_map, labels[has_box, 0].astype(np.intp))
    by_image = np.split(labels, owners.searchsorted(np.arange(1, rows)))
    return np.fromiter(by_image, object, rows)


def is_class_only(boxes: Floats) -> NDArray[np.bool_]:
    return (boxes[:, 0] == 0) & (boxes[:, 1] == 0)


def _check_classes(owners: Indices, labels: Floats, classes: int) -> None:
    ids = labels[:, 0]
    valid = (ids >= 0) & (ids < classes) & (ids == np.floor(ids))
    _require(valid, owners, labels, f"A class is a whole number from 0 to {classes - 1}.")


def _check_boxes(owners: Indices, labels: Floats) -> None:
    boxes = labels[:, 1:]
    inside = (boxes.min(1) >= 0) & (boxes.max(1) <= 1 + _ROUNDING)
    _require(
        inside, owners, labels, "The centre and size are from 0 to 1: divide pixels by the image's size."
    )
    _require(boxes[:, 2:].min(1) > 0, owners, labels, "A box needs a width and a height.")


def _require(valid: NDArray[np.bool_], owners: Indices, labels: Floats, fix: str) -> None:
    if not valid.all():
        first = valid.argmin()
        label = " ".join(f"{value:g}" for value in labels[first])
        raise PydnError(f"the truth of image {owners[first]} has the invalid label `{label}`", fix=fix)


@dataclass(frozen=True)
class _Table:
    """Arrays of equal length, from which rows are selected together."""

    def __getitem__(self, rows: Indices | NDArray[np.bool_]) -> "Self":
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Matches(_Table):
    """Predictions, each paired with a truth."""

    slot: Indices  # the prediction's place among all those of the mini-batch
    class_id: Indices
    box: Floats  # the truth's
    iou: Floats

    def among(self, slots: Indices) -> "Self":
        """With each slot numbered by its place in these sorted ones."""
        return replace(self, slot=slots.searchsorted(self.slot))

    def is_first(self) -> NDArray[np.bool_]:
        """Whether no earlier match has the same slot."""
        first = np.zeros(len(self.slot), bool)
        first[np.unique(self.slot, return_index=True)[1]] = True
        return first


@dataclass(frozen=True)
class Truths(_Table):
    """The labels of a whole mini-batch."""

    image: Indices
    class_id: Indices
    box: Floats

    @classmethod
    def of(cls, truth: NDArray[np.object_], dtype: DTypeLike) -> "Self":
        """From rows of `read_labels`."""
        labels = np.concatenate(list(truth))
        images = np.repeat(np.arange(len(truth)), list(map(len, truth)))
        return cls(images, labels[:, 0].astype(np.intp), labels[:, 1:].astype(dtype))

    def match(self, slots: Indices, boxes: Floats) -> Matches:
        """Pair each truth with its slot. `boxes` holds the predictions: (images, slots in an image, 4)."""
        return Matches(slots, self.class_id, self.box, iou(boxes.reshape(-1, 4)[slots], self.box))

    def match_nearest(self, boxes: Floats, threshold: float) -> Matches:
        """Pair each prediction with the truth that it overlaps most, if their IoU is above `threshold`."""
        truth, slots = self._near_pairs(boxes, threshold)
        pairs = self[truth].match(slots, boxes)
        pairs = pairs[pairs.iou > threshold]
        pairs = pairs[np.lexsort([-pairs.iou, pairs.slot])]
        return pairs[pairs.is_first()]

    @np.errstate(invalid="ignore")  # an untrained network's boxes can be infinite
    def _near_pairs(self, boxes: Floats, threshold: float) -> tuple[Indices, Indices]:
        """The few pairs of a truth and a slot whose IoU could be above `threshold`.

        Such a box covers that share of the truth's width and height, so it reaches that far from each edge.
        """
        margins = np.tile(_MARGIN * threshold * self.box[:, 2:], 2).T
        opposite_edges = -np.roll(_outwards(self.box), 2, axis=0)
        least = (opposite_edges + margins).T
        extents = _outwards(boxes)
        reaches = np.empty((len(self.box), boxes.shape[1]), bool)
        for image in np.unique(self.image):
            own = self.image == image
            reaches[own] = (extents[:, image] >= least[own, :, None]).all(1)
        truth, slot = np.divmod(np.flatnonzero(reaches), boxes.shape[1])
        return truth, self.image[truth] * boxes.shape[1] + slot


def _outwards(boxes: Floats) -> Floats:
    """How far boxes extend to the left, the top, the right and the bottom, along a new first axis."""
    left, top, right, bottom = edges(boxes)
    return np.stack([-left, -top, right, bottom])
