"""Giving objects lasting ids, by ByteTrack's method (Zhang et al., 2022).

A Kalman filter predicts each track's box. Confident detections are matched to the tracks first. The tracks
left over may then take weak detections, which are mostly the same objects, blurred or half hidden.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pydn.vision.boxes import Box, Detection, Floats, iou

WEAKEST = 0.1
"""The least score of a detection that can continue a track."""

# The paper's: the noise of a box and of its speed, relative to its size, and the least IoU of each round.
_POSITION_NOISE, _SPEED_NOISE = 1 / 20, 1 / 160
_STRONG_IOU, _WEAK_IOU, _NEWCOMER_IOU = 0.2, 0.5, 0.3
_OTHER_CLASS = 0.7  # scales the IoU: a car that flickers to truck keeps its id, and a rider not the bicycle's


class Track:
    """x, y, width and height each move at a constant speed, independently: four filters of two states."""

    def __init__(self, detection: Detection) -> None:
        self.id = 0  # until it has been seen twice
        self.missed = 0  # frames since it was last seen
        self._votes: Counter[tuple[int, str]] = Counter()
        self._vote(detection)
        self.box, self._speed = _centred(detection.box), np.zeros(4)
        self._variance, self._covariance = (2 * _POSITION_NOISE * self._scale) ** 2, np.zeros(4)
        self._speed_variance = (10 * _SPEED_NOISE * self._scale) ** 2

    @property
    def label(self) -> tuple[int, str]:
        """The class that has scored most over its life."""
        return self._votes.most_common(1)[0][0]

    @property
    def _scale(self) -> Floats:
        return np.tile(np.maximum(self.box[2:], 1), 2)

    def predict(self) -> None:
        if self.missed:
            self._speed[2:] = 0  # an unseen box does not shrink away
        self.missed += 1
        self.box = self.box + self._speed
        self._variance += 2 * self._covariance + self._speed_variance + (_POSITION_NOISE * self._scale) ** 2
        self._covariance += self._speed_variance
        self._speed_variance += (_SPEED_NOISE * self._scale) ** 2

    def correct(self, detection: Detection) -> None:
        total = self._variance + (_POSITION_NOISE * self._scale) ** 2
        gain, speed_gain = self._variance / total, self._covariance / total
        surprise = _centred(detection.box) - self.box
        self.box, self._speed = self.box + gain * surprise, self._speed + speed_gain * surprise
        self._speed_variance -= speed_gain * self._covariance
        self._variance, self._covariance = (1 - gain) * self._variance, (1 - gain) * self._covariance
        self.missed = 0
        self._vote(detection)

    def _vote(self, detection: Detection) -> None:
        self.latest = detection
        self._votes[detection.class_id, detection.name] += round(1000 * detection.confidence)


class Tracker:
    def __init__(self, thresh: float, patience: int) -> None:
        """Only a detection above `thresh` starts a track, and one unseen for `patience` frames ends."""
        self._thresh, self._patience = thresh, patience
        self._tracks: list[Track] = []
        self._ended: Counter[str] = Counter()
        self._ids = 0
        self._has_begun = False

    def update(self, detections: Sequence[Detection]) -> dict[Detection, int]:
        """The next frame's objects that have an id, best first. `detections` come best first too."""
        best_of_box = {detection.box: detection for detection in reversed(detections)}.values()
        strong = [detection for detection in best_of_box if detection.confidence > self._thresh]
        weak = [detection for detection in best_of_box if detection.confidence <= self._thresh]
        for track in self._tracks:
            track.predict()

        known = [track for track in self._tracks if track.id]
        strong = _match(known, strong, _STRONG_IOU)
        _match([track for track in known if track.missed == 1], weak, _WEAK_IOU)
        newcomers = [track for track in self._tracks if not track.id]
        born = [Track(detection) for detection in _match(newcomers, strong, _NEWCOMER_IOU)]
        confirmed = [track for track in newcomers if not track.missed]
        if not self._has_begun:
            confirmed, born, self._has_begun = born, [], True
        for track in sorted(confirmed, key=lambda track: track.latest.box):
            track.id = self._ids = self._ids + 1

        self._ended.update(track.label[1] for track in known if track.missed > self._patience)
        self._tracks = [track for track in known if track.missed <= self._patience] + confirmed + born
        seen = sorted((t for t in self._tracks if t.id and not t.missed), key=lambda t: -t.latest.confidence)
        return {
            Detection(*track.label, track.latest.confidence, track.latest.box): track.id for track in seen
        }

    @property
    def counts(self) -> Counter[str]:
        """How many objects of each class there have been."""
        return self._ended + Counter(track.label[1] for track in self._tracks if track.id)


def _match(tracks: Sequence[Track], detections: Sequence[Detection], least: float) -> list[Detection]:
    """Correct tracks by detections, the pairs that overlap most first. Returns the detections left over."""
    if not (tracks and detections):
        return list(detections)
    boxes = np.array([_centred(detection.box) for detection in detections])
    fit = iou(np.array([track.box for track in tracks])[:, None], boxes)
    fit *= np.where(
        np.equal.outer([t.label[0] for t in tracks], [d.class_id for d in detections]), 1, _OTHER_CLASS
    )
    rows, columns = np.nonzero(fit > least)
    free = dict(enumerate(detections))
    for pair in np.argsort(-fit[rows, columns], kind="stable"):
        if tracks[rows[pair]].missed and columns[pair] in free:
            tracks[rows[pair]].correct(free.pop(columns[pair]))
    return list(free.values())


def _centred(box: Box) -> Floats:
    return np.array([box.left + box.width / 2, box.top + box.height / 2, box.width, box.height])
