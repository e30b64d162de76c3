"""Matching predictions with truths."""

import numpy as np
import pytest

from pydn.layers.heads.truth import Truths, read_labels
from pydn.vision.boxes import iou


@pytest.mark.parametrize("threshold", [0, 0.3, 0.7, 0.95])
def test_the_nearest_truths_are_those_that_trying_every_pair_finds(threshold):
    rng = np.random.default_rng(0)
    labels = [np.hstack([np.zeros((count, 1)), rng.uniform(0.1, 0.6, (count, 4))]) for count in (4, 0, 9)]
    boxes = rng.uniform(0.1, 0.6, (3, 2000, 4))
    boxes[2, :9] = labels[2][:, 1:] * (1, 1, 0.97, 1)
    boxes[0, :2, 2] = np.inf, np.nan

    want = {}
    for image in (0, 2):
        for slot, overlaps in enumerate(iou(boxes[image, :, None], labels[image][:, 1:])):
            if overlaps.max() > threshold:
                want[image * 2000 + slot] = labels[image][overlaps.argmax(), 1:].tolist()
    near = Truths.of(read_labels(labels, 3, 1), np.float64).match_nearest(boxes, threshold)
    assert len(want) >= 9
    assert dict(zip(near.slot.tolist(), near.box.tolist(), strict=True)) == want
