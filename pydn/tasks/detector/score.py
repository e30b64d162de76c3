"""Scoring a detector on labelled images."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset
from pydn.errors import OnError, PydnError, reraise
from pydn.layers.heads.box_head import Candidates
from pydn.tasks import DETECTOR
from pydn.tasks.batch import each
from pydn.tasks.detector.clips import Screening, viewings
from pydn.tasks.detector.predict import Criteria, Detector
from pydn.tasks.detector.results import DetectorScore, Judged
from pydn.tasks.matching import NO_PARTNER, Matching, match_classes
from pydn.tasks.model import Model
from pydn.vision.boxes import Ranked
from pydn.vision.fitting import Fitted
from pydn.vision.metrics import judge, score_classes

log = logging.getLogger(__name__)

_MAP = Criteria(thresh=0.005)  # darknet's fixed threshold

# A quick score keeps this many of an image's candidates, or so many for each object of the fullest image.
_QUICK_CANDIDATES = 256
_QUICK_PER_OBJECT = 8


class Seen(NamedTuple):
    """What a detector has made of an image, before suppression."""

    size: tuple[int, int]  # the image's width and height
    candidates: Candidates


def list_detector(model: Model, data: DataFile, letterbox: bool | None = None) -> Detector:
    """Make a model ready to run over a list of a .data file. Its classes go by number."""
    data.ignore("pydn matches classes by their names", "map")
    numbers = [str(class_id) for class_id in range(model.ready_for(DETECTOR).classes)]
    detector = Detector(model.network, numbers, letterbox, model.reader)
    log.info("Input: %s.", detector)
    return detector


def scan(
    detector: Detector, images: Sequence[Path], criteria: Criteria, on_error: OnError
) -> Iterator[tuple[int, Seen]]:
    """Run a detector over images, and give each one's place in the list with its candidates.

    At low thresholds an image has thousands of boxes, so they stay in arrays. A recurrent network sees each
    clip in its order.
    """
    screening = Screening(detector.network, images)

    def load(place: int) -> tuple[tuple[int, int], Fitted]:
        image = detector.reader.read(images[place])
        height, width, _ = image.shape
        return (width, height), detector.prepare(image)

    def look(place: int, loaded: tuple[tuple[int, int], Fitted]) -> Seen:
        size, fitted = loaded
        screening.turn_to(images[place])
        candidates, _ = detector.candidates(fitted, criteria)
        return Seen(size, candidates)

    return each(screening.order, load, look, on_error)


def select_matched(
    detector: Detector, candidates: Candidates, criteria: Criteria, matching: Matching
) -> Ranked:
    """The detections of the classes that a set has, under the set's class numbers."""
    if matching.spare:
        criteria = replace(criteria, classes=np.flatnonzero(matching.partners != NO_PARTNER).tolist())
    found = detector.select(candidates, criteria)
    return found._replace(class_ids=matching.partners[found.class_ids])


def score(
    model: Model,
    dataset: Dataset,
    data: DataFile,
    on_error: OnError = reraise,
    *,
    letterbox: bool | None = None,
    iou_thresh: float = 0.5,
    thresh: float = 0.25,
    points: int = 0,
    quick: bool = False,
) -> DetectorScore:
    """Score a model on a set, whose classes it meets by name."""
    detector = list_detector(model, data, letterbox)
    matching = match_classes(model, dataset.names)
    return mean_average_precision(
        detector,
        dataset,
        on_error,
        matching,
        iou_thresh=iou_thresh,
        thresh=thresh,
        points=points,
        quick=quick,
    )


def mean_average_precision(
    detector: Detector,
    dataset: Dataset,
    on_error: OnError = reraise,
    matching: Matching | None = None,
    *,
    iou_thresh: float = 0.5,
    thresh: float = 0.25,
    points: int = 0,
    quick: bool = False,
) -> DetectorScore:
    """Measure darknet's mAP, and COCO's. The ranks of a team share the images, and all get the score.

    Without a `matching`, the detector has the set's own classes. A barely trained network has a candidate in
    every cell for every class, so `quick` keeps only the best few hundred. That can only lower the score.
    """
    team = detector.network.team
    matching = matching or Matching.by_number(dataset.names)
    criteria = _MAP
    if quick:
        fullest = max((len(sample.labels) for sample in dataset.samples), default=0)
        criteria = replace(criteria, most=max(_QUICK_CANDIDATES, _QUICK_PER_OBJECT * fullest))
    clips = team.share(viewings(detector.network.graph, dataset.images))
    own = dataset.with_samples(dataset.samples[place] for place in chain(*clips))

    judged: list[Judged] = []
    errors: list[PydnError] = []
    for place, seen in scan(detector, own.images, criteria, errors.append):
        sample = own.samples[place]
        found = select_matched(detector, seen.candidates, criteria, matching)
        verdicts = judge(found, sample.labels, sample.ignored, iou_thresh, are_crowds=dataset.has_crowds)
        judged.append(Judged(sample, _fitted_size(detector, *seen.size), found, verdicts))

    for error in chain(*team.gather(errors)):
        on_error(error)
    judged = list(chain(*team.gather(judged)))
    if not judged:
        raise PydnError("there is no image to score the detector on")
    truths = dataset.with_samples(image.sample for image in judged).counts()
    classes = score_classes([image.verdicts for image in judged], matching.names, truths, thresh, points)
    return DetectorScore(classes, judged, iou_thresh, thresh, points, matching.unknown)


def _fitted_size(detector: Detector, width: int, height: int) -> tuple[float, float]:
    """The width and the height that an image has in the network's input."""
    shape = detector.network.graph.input_shape
    if detector.mode != "letterbox":
        return shape.width, shape.height
    scale = min(shape.width / width, shape.height / height)
    return scale * width, scale * height
