"""Task-aligned assignment (TOOD, Feng et al., 2021): which predictions answer for which objects.

The heads of a network are taught together: an object goes to whichever predictions, on whichever grid,
already find it best.

    candidates  the predictions whose cell lies in the object, within the head's reach of its centre
    assign      each object takes its `aligned_cells` candidates with the best alignment, a = score^½ · IoU⁶
    quality     q = a / (the object's best a) · (its best IoU); q = 0 for background

Each head teaches its score to be q, and weighs the loss of a box by q. The sum of all losses is divided by
Σ q. So a score stands for the IoU, and NMS keeps the tightest box. Unlike darknet's δ, the gradient is the
loss's own, with the assignment held constant.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array
from pydn.layers.context import Pass
from pydn.layers.heads.base import Head, Loss
from pydn.layers.heads.grid import Grid
from pydn.layers.heads.gridded import Gridded
from pydn.layers.heads.truth import Truths
from pydn.vision.boxes import Floats, Indices, iou

_SCORE_POWER, _IOU_POWER = 0.5, 6
_LEAST_CELLS = 2  # of the finest grid: a smaller object has the candidates of one this wide and high


class Lessons(NamedTuple):
    """The predictions of one head that answer for an object."""

    slot: Indices
    truths: Truths
    quality: Floats


class Aligned(Gridded):
    """A head that can learn from the task-aligned assignment. In its methods, x is its whole input."""

    aligned_cells: int

    @property
    @abstractmethod
    def reach(self) -> float:
        """How far from an object's centre, in cells, a prediction may answer for it."""

    @abstractmethod
    def guesses(self, run: Pass, x: Array, slots: Indices, class_ids: Indices) -> tuple[Floats, Floats]:
        """The box of each of these predictions, and its score for the class beside it."""

    @abstractmethod
    def aligned_loss(self, run: Pass, x: Array, lessons: Lessons, weight: float) -> Loss:
        """The loss of all predictions, times `weight`. Those without a lesson are background."""

    def loss(self, run: Pass, x: Array, y: Array, truth: NDArray[Any]) -> Loss:
        """As if this were the network's only head."""
        return aligned_losses(run, {self: x}, truth)[self]

    def on_host(self, run: Pass, x: Array, slots: Indices) -> Floats:
        """Some predictions as they arrive. Only these leave the device."""
        return run.backend.to_host(x.reshape(-1, self.depth)[slots])


def is_aligned(head: Head) -> TypeGuard[Aligned]:
    return isinstance(head, Aligned) and head.aligned_cells > 0


def aligned_losses(run: Pass, inputs: Mapping[Aligned, Array], truth: NDArray[Any]) -> dict[Aligned, Loss]:
    """From each head's input, and the rows of `read_truth`."""
    lessons = assign(run, inputs, Truths.of(truth, np.float64))
    weight = len(truth) / max(sum(float(own.quality.sum()) for own in lessons.values()), 1)
    return {head: head.aligned_loss(run, x, lessons[head], weight) for head, x in inputs.items()}


class _Pairs(NamedTuple):
    """Objects, each with one of its candidates."""

    truth: Indices
    head: Indices
    slot: Indices
    overlap: Floats
    alignment: Floats

    def of(self, some: NDArray[Any]) -> "_Pairs":
        return _Pairs._make(column[some] for column in self)


def assign(run: Pass, inputs: Mapping[Aligned, Array], truths: Truths) -> dict[Aligned, Lessons]:
    grids = {head: head.grid(run, x) for head, x in inputs.items()}
    least = _LEAST_CELLS / np.max([grid.cells for grid in grids.values()], 0)
    parts = []
    for number, (head, x) in enumerate(inputs.items()):
        truth, slot = _candidates(grids[head], truths, head.reach, least)
        boxes, scores = head.guesses(run, x, slot, truths.class_id[truth])
        overlap = iou(boxes, truths.box[truth])
        alignment = scores**_SCORE_POWER * overlap**_IOU_POWER
        parts.append(_Pairs(truth, np.full_like(slot, number), slot, overlap, alignment))

    pairs = _Pairs._make(map(np.concatenate, zip(*parts, strict=True)))
    pairs = pairs.of(_ranks(pairs.truth, pairs.alignment) < max(head.aligned_cells for head in inputs))
    # A prediction that several objects have chosen answers for the one that it overlaps most.
    pairs = pairs.of(_ranks(pairs.slot * len(inputs) + pairs.head, pairs.overlap) == 0)
    quality = _best(pairs.truth, pairs.overlap) * pairs.alignment / _best(pairs.truth, pairs.alignment)
    owned = {head: pairs.head == number for number, head in enumerate(inputs)}
    return {
        head: Lessons(pairs.slot[own], truths[pairs.truth[own]], quality[own]) for head, own in owned.items()
    }


def _candidates(grid: Grid, truths: Truths, reach: float, least: Floats) -> tuple[Indices, Indices]:
    """Pairs of an object's number and a slot. `reach` is in cells, and `least` a size in the image."""
    steps = np.arange(-np.ceil(reach), np.ceil(reach) + 1)[:, None]
    centres = truths.box[:, None, :2] * grid.cells
    sizes = np.maximum(truths.box[:, None, 2:], least) * grid.cells
    middles = np.floor(centres) + 0.5 + steps  # for each object and step, a column's and a row's
    is_near = abs(middles - centres) <= np.minimum(sizes / 2, reach)
    is_near &= (middles > 0) & (middles < (grid.width, grid.height))
    truth, row, column = (is_near[:, :, None, 1] & is_near[:, None, :, 0]).nonzero()
    points = np.column_stack([middles[truth, column, 0], middles[truth, row, 1]]) / grid.cells
    slots = grid.slots_at(truths.image[truth], points)
    return truth.repeat(slots.shape[1]), slots.ravel()


def _ranks(groups: Indices, values: Floats) -> Indices:
    """Each value's place in its group, from 0 for the greatest."""
    order, ranks = np.lexsort([-values, groups]), np.empty_like(groups)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks


def _best(groups: Indices, values: Floats) -> Floats:
    """For each value, the greatest of its group, which is never quite 0."""
    best = np.full(groups.max(initial=0) + 1, np.finfo(values.dtype).tiny)
    np.maximum.at(best, groups, values)
    return best[groups]
