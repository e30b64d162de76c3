import pytest

from pydn.vision.boxes import Box, Detection
from pydn.vision.tracking import Tracker


def car(left, confidence=0.9, top=0, name="car"):
    return Detection(["car", "truck", "person"].index(name), name, confidence, Box(left, top, 40, 30))


def ids(tracker, *detections):
    tracked = tracker.update(detections)
    return [tracked.get(detection) for detection in detections]


@pytest.fixture
def tracker():
    return Tracker(thresh=0.5, patience=10)


def test_objects_that_cross_keep_their_ids(tracker):
    for step in range(30):
        assert ids(tracker, car(10 * step), car(293 - 10 * step, top=4)) == [1, 2]
    assert tracker.counts == {"car": 2}


def test_a_weak_detection_continues_a_track_but_starts_none(tracker):
    ids(tracker, car(0))
    for step in range(1, 20):
        assert ids(tracker, car(3 * step, 0.2), car(500, 0.2)) == [1, None]


@pytest.mark.parametrize(("hidden", "last_id"), [(8, 1), (15, 2)])
def test_a_hidden_object_is_found_where_it_was_heading(tracker, hidden, last_id):
    for step in range(15 + hidden + 3):
        seen = ids(tracker, *[car(12 * step)] * (not 15 <= step < 15 + hidden))
    assert seen == [last_id]
    assert tracker.counts == {"car": last_id}


def test_what_is_seen_once_is_not_counted(tracker):
    assert [ids(tracker), ids(tracker, car(0)), ids(tracker), ids(tracker, car(0))] == [
        [],
        [None],
        [],
        [None],
    ]
    assert ids(tracker, car(0)) == [1]


def test_a_class_that_flickers_is_outvoted(tracker):
    for step in range(9):
        detections = [car(step, name="truck"), car(step, 0.6)] if step % 3 == 2 else [car(step)]
        assert tracker.update(detections) == {car(step): 1}
    assert tracker.counts == {"car": 1}
