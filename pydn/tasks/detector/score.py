"""Scoring a detector on labelled images."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Sample, Side
from pydn.data.faults import Faults
from pydn.errors import OnError, PydnError, reraise
from pydn.layers.heads.box_head import Candidates
from pydn.tables import table
from pydn.tasks import DETECTOR
from pydn.tasks.batch import each
from pydn.tasks.detector.clips import Screening, viewings
from pydn.tasks.detector.dataset import no_boxes, read_list
from pydn.tasks.detector.predict import Criteria, Detector
from pydn.tasks.model import Model
from pydn.vision.boxes import Ranked, iou
from pydn.vision.fitting import Fitted
from pydn.vision.metrics import ClassScore, Verdicts, judge, score_classes
from pydn.vision.nms import suppress

log = logging.getLogger(__name__)

# darknet's fixed thresholds
_MAP = Criteria(thresh=0.005, nms=0.45)
_RECALL, _RECALL_IOU = Criteria(thresh=0.001, nms=0.4), 0.5

# A quick score keeps this many of an image's candidates, or so many for each object of the fullest image.
_QUICK_CANDIDATES, _QUICK_PER_OBJECT = 256, 8


class Judged(NamedTuple):
    """An image, with what the detector made of it."""

    sample: Sample
    scale: tuple[float, float]  # its width and height in the network's input
    found: Ranked
    verdicts: Verdicts


@dataclass(frozen=True, repr=False)
class DetectorScore:
    """A detector's average precision on a list of images, and its counts at one threshold."""

    classes: list[ClassScore]
    judged: list[Judged]
    iou_thresh: float
    thresh: float
    points: int

    @property
    def images(self) -> int:
        return len(self.judged)

    @property
    def map(self) -> float:
        """At `iou_thresh`. As in darknet, a class without objects counts as 0."""
        return float(np.mean([score.ap for score in self.classes]))

    @property
    def map_50_95(self) -> float:
        """Over IoUs from 0.5 to 0.95. As in COCO, a class without objects is left out."""
        return float(np.mean([score.coco_ap for score in self.classes if score.truths] or [0]))

    @property
    def truths(self) -> int:
        return sum(score.truths for score in self.classes)

    @property
    def true_positives(self) -> int:
        return sum(score.true_positives for score in self.classes)

    @property
    def false_positives(self) -> int:
        return sum(score.false_positives for score in self.classes)

    @property
    def precision(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.truths, 1)

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)

    @property
    def average_iou(self) -> float:
        """A false positive counts as 0."""
        total = sum(score.total_iou for score in self.classes)
        return total / max(self.true_positives + self.false_positives, 1)

    def __repr__(self) -> str:
        rows = [(own.name, own.truths, own.ap, own.coco_ap) for own in self.classes]
        rows.append(("all", self.truths, self.map, self.map_50_95))
        cells = [[name, f"{boxes:,}", f"{ap:.1%}", f"{strict:.1%}"] for name, boxes, ap, strict in rows]
        return table(["class", "boxes", f"AP@{self.iou_thresh:g}", "AP@0.5:0.95"], cells, "<")


class Seen(NamedTuple):
    size: tuple[int, int]  # the image's width and height
    candidates: Candidates


def scan(
    detector: Detector, images: Sequence[Path], criteria: Criteria, on_error: OnError
) -> Iterator[tuple[int, Seen]]:
    """By their places in the list. At low thresholds an image has thousands of boxes, kept in arrays.

    A recurrent network sees each clip in its order.
    """
    screening = Screening(detector.network, images)

    def load(place: int) -> tuple[tuple[int, int], Fitted]:
        image = detector.reader.read(images[place])
        return (image.shape[1], image.shape[0]), detector.prepare(image)

    def look(place: int, loaded: tuple[tuple[int, int], Fitted]) -> Seen:
        screening.turn_to(images[place])
        return Seen(loaded[0], detector.candidates(loaded[1], criteria)[0])

    return each(screening.order, load, look, on_error)


def list_detector(model: Model, data: DataFile, key: str, letterbox: bool | None) -> Detector:
    """For running over the list under `key`."""
    data.ignore("pydn scores and reports the network's own classes", "map")
    detector = Detector(model.ready_for(DETECTOR).network, model.names, letterbox, model.reader)
    log.info("Images: %s, at %s.", data.file(key), detector)
    return detector


def labelled(data: DataFile, key: str, classes: int, on_error: OnError) -> list[Sample]:
    """The samples of a list that can be read."""
    samples = read_list(data, cast(Side, key), classes, faults := Faults())
    if not any(len(sample.labels) for sample in samples):
        faults.settle()
        raise no_boxes(data.file(key))
    faults.hand_over(on_error)
    return samples


def score(
    model: Model,
    data: DataFile,
    key: str,
    on_error: OnError = reraise,
    *,
    letterbox: bool | None = None,
    **settings: Any,
) -> DetectorScore:
    """On the list under `key`. The settings are those of `mean_average_precision`."""
    detector = list_detector(model, data, key, letterbox)
    samples = model.network.team.from_leader(labelled(data, key, len(model.names), on_error))
    return mean_average_precision(detector, samples, on_error, **settings)


def mean_average_precision(
    detector: Detector,
    samples: Sequence[Sample],
    on_error: OnError = reraise,
    *,
    iou_thresh: float = 0.5,
    thresh: float = 0.25,
    points: int = 0,
    quick: bool = False,
) -> DetectorScore:
    """darknet's mAP, and COCO's. The ranks of the network's team share the images, and all get the score.

    A barely trained network has a candidate in every cell for every class. `quick` keeps only the best few
    hundred of each image, which can only lower the score.
    """
    names, team = detector.names, detector.network.team
    fullest = max((len(sample.labels) for sample in samples), default=0)
    criteria = replace(_MAP, most=max(_QUICK_CANDIDATES, _QUICK_PER_OBJECT * fullest) if quick else None)
    clips = team.share(viewings(detector.network.graph, [sample.image for sample in samples]))
    own = [samples[place] for place in chain(*clips)]
    judged, errors = list[Judged](), list[PydnError]()
    for place, seen in scan(detector, [sample.image for sample in own], criteria, errors.append):
        sample, found = own[place], detector.select(seen.candidates, criteria)
        verdicts = judge(found, sample.labels, sample.ignored, iou_thresh)
        judged.append(Judged(sample, _fitted_size(detector, *seen.size), found, verdicts))
    for error in chain(*team.gather(errors)):
        on_error(error)
    if not (judged := list(chain(*team.gather(judged)))):
        raise PydnError("there is no image to score the detector on")
    truths = Dataset(list(names), [one.sample for one in judged]).counts()
    classes = score_classes([one.verdicts for one in judged], names, truths, thresh, points)
    return DetectorScore(classes, judged, iou_thresh, thresh, points)


def _fitted_size(detector: Detector, width: int, height: int) -> tuple[float, float]:
    shape = detector.network.graph.input_shape
    scale = min(shape.width / width, shape.height / height)
    return (scale * width, scale * height) if detector.mode == "letterbox" else (shape.width, shape.height)


class Recall(NamedTuple):
    """Totals over the images so far."""

    images: int = 0
    proposals: int = 0
    truths: int = 0
    found: int = 0
    total_iou: float = 0  # of each truth with its best proposal


def recall(detector: Detector, samples: Sequence[Sample], on_error: OnError) -> Iterator[Recall]:
    """How many objects have a box on them, whatever class it says. Gives the totals after each image."""
    totals = Recall()
    for place, seen in scan(detector, [sample.image for sample in samples], _RECALL, on_error):
        boxes, objectness, _ = seen.candidates
        rows, _ = suppress(boxes, objectness[:, None], _RECALL.nms)
        proposals = boxes[rows[objectness[rows] > _RECALL.thresh]]
        truths = samples[place].labels[:, None, 1:]
        best = np.nan_to_num(iou(truths, proposals)).max(1, initial=0)
        totals = Recall(
            totals.images + 1,
            totals.proposals + len(proposals),
            totals.truths + len(truths),
            totals.found + int((best > _RECALL_IOU).sum()),
            totals.total_iou + float(best.sum()),
        )
        yield totals
