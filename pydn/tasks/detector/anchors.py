"""Anchors: the few box sizes that stand best for all those of a data set (Redmon and Farhadi, 2017)."""

from collections.abc import Sequence

import numpy as np

from pydn.errors import PydnError
from pydn.vision.boxes import Floats

_STARTS = 8
_ROUNDS = 100
_ENOUGH_BOXES = 20_000  # a sample of this many settles the anchors as well as a million do


def fit_anchors(sizes: Floats, count: int, seed: int = 0) -> Floats:
    """k-means on (K, 2) widths and heights, with the distance 1 − IoU. Gives (count, 2), smallest first.

    With fewer distinct sizes than `count`, some anchors are equal.
    """
    if not len(sizes):
        raise PydnError("there are no boxes to fit anchors to")
    rng = np.random.default_rng(seed)
    sample = rng.permutation(np.asarray(sizes, np.float64))[:_ENOUGH_BOXES]
    fits = (_k_means(sample, _spread_seeds(sample, count, rng)) for _ in range(_STARTS))
    best = max(fits, key=lambda anchors: mean_iou(sample, anchors))
    return best[best.prod(1).argsort(kind="stable")]


def mean_iou(sizes: Floats, anchors: Floats) -> float:
    """How well the anchors fit: the mean IoU of a box with its best anchor."""
    return float(centred_iou(anchors, sizes).max(0).mean())


def centred_iou(a: Floats, b: Floats) -> Floats:
    """The (len(a), len(b)) IoUs of boxes of these widths and heights that share their centre."""
    shared = np.minimum.outer(a[:, 0], b[:, 0]) * np.minimum.outer(a[:, 1], b[:, 1])
    return shared / (np.add.outer(a[:, 0] * a[:, 1], b[:, 0] * b[:, 1]) - shared)


def sort_into_masks(count: int, strides: Sequence[float]) -> list[list[int]]:
    """Share `count` sorted anchors among heads of these strides: the smallest go to the finest grid."""
    shares = np.array_split(np.arange(count), len(strides))
    ranks = np.argsort(strides, kind="stable").argsort()
    return [shares[rank].tolist() for rank in ranks]


def _spread_seeds(sizes: Floats, count: int, rng: np.random.Generator) -> Floats:
    """k-means++: the farther a box is from the seeds so far, the likelier it is to be the next."""
    seeds = []
    distance = np.ones(len(sizes))
    for _ in range(count):
        weights = distance**2 + 1e-12
        seeds.append(rng.choice(sizes, p=weights / weights.sum()))
        distance = np.minimum(distance, 1 - centred_iou(seeds[-1][None], sizes)[0])
    return np.array(seeds)


def _k_means(sizes: Floats, anchors: Floats) -> Floats:
    """IoU depends on ratios of sizes, so a cluster's centre is its geometric mean."""
    logs = np.log(sizes).T
    for _ in range(_ROUNDS):
        nearest = centred_iou(anchors, sizes).argmax(0)
        members = np.bincount(nearest, minlength=len(anchors))[:, None]
        sums = np.column_stack([np.bincount(nearest, side, len(anchors)) for side in logs])
        previous = anchors
        anchors = np.where(members, np.exp(sums / np.maximum(members, 1)), anchors)
        if np.allclose(anchors, previous, rtol=1e-3, atol=0):
            break
    return anchors
