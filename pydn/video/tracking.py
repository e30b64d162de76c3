"""Giving objects lasting ids, by ByteTrack's method (Zhang et al., 2022).

A Kalman filter predicts each track's box. Confident detections are matched to the tracks first, by overlap.
The tracks left over may then take weak detections, which are mostly the same objects, blurred or half hidden.

Overlap fails for an object that was hidden, or that moves far between frames. So a track that is still left
over looks as far as its filter is unsure, which is DeepSORT's gate (Wojke et al., 2017).
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from pydn.vision.boxes import Box, Detection, Floats, Indices, edges, iou

WEAKEST = 0.1
"""The least score of a detection that can continue a track."""

# ByteTrack's: the variance of a box and of its speed, in sizes of the box and steps of 1/30 s, and the least
# IoU of each round.
_STEPS_A_SECOND = 30
_POSITION_NOISE, _SPEED_NOISE = (1 / 20) ** 2, (1 / 160) ** 2
_STRONG_IOU, _WEAK_IOU, _NEWCOMER_IOU = 0.2, 0.5, 0.3

_GATE = 2.45  # standard deviations, which hold 95% of a normal distribution in the plane
_FARTHEST = 2  # sizes of the box, however unsure the filter is
_LIKE_SIZE = 0.75  # what hides an object cuts one side of its box, and leaves the other at least this alike
_OTHER_CLASS = 0.7  # scales the IoU: a car that flickers to truck keeps its id, and a rider not the bicycle's
_SAME_OBJECT_IOU = 0.7

_PATIENCE_SECONDS = 2.0
_LONGEST_STEP_SECONDS = _PATIENCE_SECONDS / 5  # so that a track of a slow video may miss five frames
_PROBATION_SECONDS, _PROBATION_FRAMES = 0.5, 5  # for a newcomer on top of an object of another class

_FEW_PAIRS = 2**14  # which are compared in one go

_Fits = tuple[Indices, Indices, Floats]  # a track, a detection, and how well they fit


class Track:
    """One object. Its x, y, width and height each move at a constant speed, independently.

    Noise is in proportion to the box's size, so in that unit the four filters share one covariance.
    """

    def __init__(self, detection: Detection) -> None:
        self.id = 0  # until it is confirmed
        self.first = detection.box
        self.sightings, self.missed = 0, 0  # frames in all, and since the last sighting
        self.age, self.unseen = 0.0, 0.0  # seconds, likewise
        self.box = _centred(detection.box)
        self._speed = np.zeros(4)
        self._variance = 4 * _POSITION_NOISE
        self._covariance = 0.0
        self._speed_variance = 100 * _SPEED_NOISE
        self._size = 0.0  # the largest of late, since a half-hidden box understates it
        self._votes: Counter[tuple[int, str]] = Counter()
        self._see(detection)

    @property
    def reach(self) -> float:
        """How far from its prediction it may be, in pixels."""
        return self._size * min(_GATE * math.sqrt(self._variance + _POSITION_NOISE), _FARTHEST)

    def predict(self, seconds: float) -> None:
        """Move on by one frame, which comes so many seconds later."""
        if self.missed:
            self._speed[2:] = 0  # an unseen box does not shrink away
        self.missed += 1
        self.unseen += seconds
        self.age += seconds
        steps = seconds * _STEPS_A_SECOND
        self.box = self.box + steps * self._speed
        self._variance += steps * (2 * self._covariance + steps * self._speed_variance + _POSITION_NOISE)
        self._covariance += steps * self._speed_variance
        self._speed_variance += steps * _SPEED_NOISE

    def correct(self, detection: Detection) -> None:
        """Pull the prediction towards what was seen, by the Kalman filter's gains."""
        total = self._variance + _POSITION_NOISE
        gain = self._variance / total
        speed_gain = self._covariance / total
        surprise = _centred(detection.box) - self.box
        self.box = self.box + gain * surprise
        self._speed = self._speed + speed_gain * surprise
        self._speed_variance -= speed_gain * self._covariance
        self._variance *= 1 - gain
        self._covariance *= 1 - gain
        self._see(detection)

    def _see(self, detection: Detection) -> None:
        """Keep the detection as `latest`, with the class that has scored most over the track's life."""
        self._votes[detection.class_id, detection.name] += round(1000 * detection.confidence)
        class_id, name = max(self._votes, key=self._votes.__getitem__)
        self.latest = Detection(class_id, name, detection.confidence, detection.box)
        size = math.sqrt(abs(detection.box.width * detection.box.height))
        self._size = max(size, self._size * 0.5 ** (self.unseen / _PATIENCE_SECONDS))
        self.sightings += 1
        self.missed = 0
        self.unseen = 0.0


class Tracker:
    """The tracks of one video's objects. Only a detection above `thresh` starts a track."""

    def __init__(self, thresh: float) -> None:
        self.tracks: list[Track] = []  # those with an id, seen or hidden
        self._newcomers: list[Track] = []
        self._thresh = thresh
        self._ended: Counter[str] = Counter()
        self._ids = 0
        self._seconds: float | None = None

    def update(self, detections: Sequence[Detection], seconds: float) -> dict[Detection, int]:
        """Take the detections of the frame at `seconds`. Return those that have an id, best first."""
        step = 0.0 if self._seconds is None else min(max(seconds - self._seconds, 0), _LONGEST_STEP_SECONDS)
        for track in self.tracks + self._newcomers:
            track.predict(step)
        unclaimed = self._associate(_one_for_each_object(detections))

        self._ended.update(track.latest.name for track in self.tracks if track.unseen > _PATIENCE_SECONDS)
        self.tracks = [track for track in self.tracks if track.unseen <= _PATIENCE_SECONDS]
        self._newcomers = [track for track in self._newcomers if not track.missed] + [*map(Track, unclaimed)]
        self._confirm(least_sightings=1 if self._seconds is None else 2)
        self._seconds = seconds

        seen = [track for track in self.tracks if not track.missed]
        seen.sort(key=lambda track: -track.latest.confidence)
        return {track.latest: track.id for track in seen}

    @property
    def counts(self) -> Counter[str]:
        """How many objects of each class there have been."""
        return self._ended + Counter(track.latest.name for track in self.tracks)

    def _associate(self, detections: Sequence[Detection]) -> list[Detection]:
        """Correct the tracks. Return the confident detections that none of them took."""
        strong = [detection for detection in detections if detection.confidence > self._thresh]
        weak = [detection for detection in detections if detection.confidence <= self._thresh]
        everyone = self.tracks + self._newcomers
        strong = _match(self.tracks, strong, _by_overlap, _STRONG_IOU)
        strong = _match(self._newcomers, strong, _by_overlap, _NEWCOMER_IOU)
        just_lost = [track for track in everyone if track.missed == 1 and (track.id or track.sightings > 1)]
        _match(just_lost, weak, _by_overlap, _WEAK_IOU)
        return _match(everyone, strong, _by_distance, 0)

    def _confirm(self, least_sightings: int) -> None:
        """Give newcomers their ids. One that may be an earlier track's double must first last a while."""
        new = self._newcomers
        earlier = self.tracks + new
        rows, columns, fit = _overlaps(_boxes(t.latest for t in new), np.array([t.box for t in earlier]))
        covered = (fit > _NEWCOMER_IOU) & (columns < rows + len(self.tracks))
        doubtful = {
            new[row]
            for row, column in zip(rows[covered], columns[covered], strict=True)
            if new[row].latest.class_id != earlier[column].latest.class_id
        }
        for track in sorted(new, key=lambda track: track.latest.box):
            has_lasted = track.age >= _PROBATION_SECONDS and track.sightings >= _PROBATION_FRAMES
            is_confirmed = has_lasted if track in doubtful else track.sightings >= least_sightings
            if is_confirmed:
                self._ids += 1
                track.id = self._ids
                self.tracks.append(track)
        self._newcomers = [track for track in new if not track.id]


def _one_for_each_object(detections: Sequence[Detection]) -> list[Detection]:
    """Return the detections, best first, less those that nearly coincide with a better one of any class."""
    finite = (detection for detection in detections if math.isfinite(sum(detection.box)))
    ranked = sorted(finite, key=lambda detection: -detection.confidence)
    boxes = _boxes(ranked)
    better, worse, fit = _overlaps(boxes, boxes)
    doubles = set(worse[(better < worse) & (fit > _SAME_OBJECT_IOU)].tolist())
    return [detection for rank, detection in enumerate(ranked) if rank not in doubles]


def _match(
    tracks: Sequence[Track],
    detections: Sequence[Detection],
    pairs: Callable[[Sequence[Track], Sequence[Detection]], _Fits],
    least: float,
) -> list[Detection]:
    """Correct unseen tracks by detections, the pairs that fit best first. Return the detections left."""
    tracks = [track for track in tracks if track.missed]
    free = dict(enumerate(detections))
    if tracks and detections:
        rows, columns, fit = pairs(tracks, detections)
        best = np.argsort(-fit, kind="stable")[: np.count_nonzero(fit > least)]
        for row, column in zip(rows[best].tolist(), columns[best].tolist(), strict=True):
            if tracks[row].missed and column in free:
                tracks[row].correct(free.pop(column))
    return list(free.values())


def _by_overlap(tracks: Sequence[Track], detections: Sequence[Detection]) -> _Fits:
    rows, columns, fit = _overlaps(np.array([track.box for track in tracks]), _boxes(detections))
    is_same_class = _classes(track.latest for track in tracks)[rows] == _classes(detections)[columns]
    return rows, columns, np.where(is_same_class, fit, _OTHER_CLASS * fit)


@np.errstate(all="ignore")
def _by_distance(tracks: Sequence[Track], detections: Sequence[Detection]) -> _Fits:
    """Return fits that fall from 1 where a track is expected to 0 at its reach.

    As an object goes behind something, the centre of its box moves at half its speed. So it is expected
    anywhere from its prediction to twice as far. A detection must be of its class and like it in size. It
    must also lie ahead, or an object that enters the picture would take the id of one that just left there.
    """
    latest = [track.latest for track in tracks]
    last, found = _boxes(latest), _boxes(detections)
    travel = np.array([track.box[:2] for track in tracks]) - last[:, :2]
    reach = np.array([[track.reach] for track in tracks])
    rows, columns = _touching(np.hstack([last[:, :2] + 1.5 * travel, abs(travel) + 2 * reach]), found)

    last, travel, found = last[rows], travel[rows], found[columns]
    moved = found[:, :2] - last[:, :2]
    progress = np.nan_to_num(np.vecdot(moved, travel) / np.vecdot(travel, travel), nan=1)
    distance = np.hypot(*(moved - progress.clip(1, 2)[:, None] * travel).T)
    likeness = np.minimum(found[:, 2:] / last[:, 2:], last[:, 2:] / found[:, 2:]).max(axis=1)
    is_same_class = _classes(latest)[rows] == _classes(detections)[columns]
    is_plausible = is_same_class & (likeness > _LIKE_SIZE) & (progress > 0.5)
    return rows, columns, np.where(is_plausible, 1 - distance / reach[rows, 0], 0)


def _overlaps(a: Floats, b: Floats) -> _Fits:
    """Return the pairs of boxes that touch, with their IoU."""
    a, b = a.reshape(-1, 4), b.reshape(-1, 4)
    rows, columns = _touching(a, b)
    return rows, columns, iou(a[rows], b[columns])


def _touching(a: Floats, b: Floats) -> tuple[Indices, Indices]:
    """Return the pairs of a box of `a` and one of `b` that touch, without comparing them all.

    As in a k-d tree, `a` is halved along its longer axis, and each half keeps the boxes of `b` in its bounds.
    """
    a_low, a_high = np.hsplit(np.column_stack(edges(a)), 2)
    b_low, b_high = np.hsplit(np.column_stack(edges(b)), 2)

    def search(rows: Indices, columns: Indices) -> Iterator[Indices]:
        if len(rows) == 1 or len(rows) * len(columns) <= _FEW_PAIRS:
            touch = (a_low[rows, None] <= b_high[columns]) & (b_low[columns] <= a_high[rows, None])
            row, column = np.nonzero(touch[..., 0] & touch[..., 1])
            yield np.stack([rows[row], columns[column]])
            return
        axis = np.ptp(a[rows, :2], axis=0).argmax()
        for half in np.array_split(rows[a[rows, axis].argsort(kind="stable")], 2):
            low, high = a_low[half].min(axis=0), a_high[half].max(axis=0)
            within = (low <= b_high[columns]) & (b_low[columns] <= high)
            yield from search(half, columns[within.all(axis=1)])

    rows, columns = np.hstack(list(search(np.arange(len(a)), np.arange(len(b)))))
    return rows, columns


def _classes(detections: Iterable[Detection]) -> Indices:
    return np.array([detection.class_id for detection in detections])


def _boxes(detections: Iterable[Detection]) -> Floats:
    return np.array([_centred(detection.box) for detection in detections])


def _centred(box: Box) -> Floats:
    return np.array([box.left + box.width / 2, box.top + box.height / 2, box.width, box.height], float)
