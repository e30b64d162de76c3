"""darknet's `detector recall`: how many objects have a box on them, whatever class it says."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pydn.data.dataset import Dataset
from pydn.errors import OnError
from pydn.tasks.detector.predict import Criteria, Detector
from pydn.tasks.detector.score import scan
from pydn.vision.boxes import iou
from pydn.vision.nms import suppress

# darknet's fixed thresholds
_CRITERIA = Criteria(thresh=0.001)
_NMS = 0.4
_IOU = 0.5


class Recall(NamedTuple):
    """Totals over the images so far."""

    images: int = 0
    proposals: int = 0
    truths: int = 0
    found: int = 0
    total_iou: float = 0  # of each truth with its best proposal


def running_recall(detector: Detector, dataset: Dataset, on_error: OnError) -> Iterator[Recall]:
    """Give the totals after each image."""
    totals = Recall()
    for place, seen in scan(detector, dataset.images, _CRITERIA, on_error):
        boxes, objectness, _ = seen.candidates
        rows, _ = suppress(boxes, objectness[:, None], _NMS)
        proposals = boxes[rows[objectness[rows] > _CRITERIA.thresh]]
        truths = dataset.samples[place].labels[:, None, 1:]
        best = np.nan_to_num(iou(truths, proposals)).max(1, initial=0)
        totals = Recall(
            totals.images + 1,
            totals.proposals + len(proposals),
            totals.truths + len(truths),
            totals.found + int((best > _IOU).sum()),
            totals.total_iou + float(best.sum()),
        )
        yield totals
