import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pydn.errors import PydnError
from pydn.vision import nms
from pydn.vision.nms import NMS_KINDS, suppress


def overlap(a, b, kind, beta):
    shared, diagonal = 1, 0
    for axis in (0, 1):
        ends = sorted(box[axis] + side * box[axis + 2] for box in (a, b) for side in (-0.5, 0.5))
        span = ends[3] - ends[0]
        shared *= max(a[axis + 2] + b[axis + 2] - span, 0)
        diagonal = math.hypot(diagonal, span)
    iou = shared / (a[2] * a[3] + b[2] * b[3] - shared)
    exponent = {"greedynms": 0.6, "diounms": beta}.get(kind)
    return iou - (math.dist(a[:2], b[:2]) / diagonal) ** (2 * exponent) if exponent else iou


def by_definition(boxes, scores, threshold, kind, beta):
    boxes, result = boxes.tolist(), np.zeros_like(scores)
    for class_id, score in enumerate(scores.T):
        kept = []
        for box in sorted(range(len(boxes)), key=lambda box: -score[box]):
            if all(overlap(boxes[better], boxes[box], kind, beta) <= threshold for better in kept):
                kept.append(box)
        result[kept, class_id] = score[kept]
    return result


def kept_scores(boxes, scores, *settings):
    kept, stays = np.zeros_like(scores), suppress(boxes, scores, *settings)
    kept[stays] = scores[stays]
    assert list(zip(*stays, strict=True)) == sorted(
        zip(*kept.nonzero(), strict=True), key=lambda at: -kept[at]
    )
    return kept


@pytest.fixture(params=[10**6, -1], ids=["in rounds", "one by one"])
def each_search(request, monkeypatch):
    monkeypatch.setattr(nms, "_MOST_PAIRS", request.param)


@pytest.mark.parametrize("kind", NMS_KINDS)
@settings(max_examples=30)
@given(seed=st.integers(0, 999), count=st.integers(0, 40), threshold=st.sampled_from([0, 0.1, 0.45, 0.7]))
def test_matches_the_definition(each_search, kind, seed, count, threshold):
    random = np.random.default_rng(seed)
    boxes = random.uniform([0.3, 0.3, 0.02, 0.02], [0.7, 0.7, 0.6, 0.6], (count, 4))
    # Rounding makes ties.
    scores = random.uniform(-0.5, 1, (count, 3)).round(1).clip(0)
    given_scores = scores.copy()
    expected = by_definition(boxes, scores, threshold, kind, 0.9)
    np.testing.assert_array_equal(kept_scores(boxes, scores, threshold, kind, 0.9), expected)
    np.testing.assert_array_equal(scores, given_scores)


def test_a_suppressed_box_suppresses_nothing(each_search):
    chain = np.array([[0.0, 0, 4, 4], [1, 0, 4, 4], [2, 0, 4, 4]])
    scores = np.array([[0.9, 0.1], [0.8, 0.5], [0.7, 0.1]])
    assert kept_scores(chain, scores, 0.45).tolist() == [[0.9, 0], [0, 0.5], [0.7, 0]]


@pytest.mark.parametrize("kind", NMS_KINDS)
def test_junk_boxes_leave_the_others_alone(each_search, kind):
    junk = [[np.nan] * 4, [0, 0, np.inf, np.inf], [np.inf, 0, np.inf, 0], [0, 0, 3e38, 3e38], [0, 0, 0, 0]]
    boxes = np.float32([*junk, [0, 0, 1, 1], [0, 0, 1, 1]])
    kept = kept_scores(boxes, np.ones((7, 1), np.float32), 0.45, kind)
    assert kept.ravel().tolist() == [1, 1, 1, 1, 1, 1, 0]


def test_memory_does_not_grow_with_the_square_of_the_boxes():
    boxes = np.tile(np.float32([[0, 0, 1, 1], [5, 5, 1, 1]]), (15_000, 1))
    scores = np.ones((30_000, 4), np.float32)
    tracemalloc.start()
    kept = kept_scores(boxes, scores, 0.45)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept[:2].all() and not kept[2:].any()
    assert peak < 20e6


def test_bad_settings_are_refused():
    with pytest.raises(PydnError, match="Did you mean diounms"):
        suppress(np.ones((1, 4)), np.ones((1, 1)), 0.45, "diou_nms")
    with pytest.raises(PydnError, match="0 or more"):
        suppress(np.ones((1, 4)), np.ones((1, 1)), -1)
