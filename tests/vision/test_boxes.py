import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pydn.vision.boxes import Box, distance_penalty, edges, enclosing_size, iou, pixel_span

grid_boxes = st.tuples(st.integers(0, 8), st.integers(0, 8), st.integers(1, 8), st.integers(1, 8))


def centred(left, top, width, height):
    return np.array([left + width / 2, top + height / 2, width, height])


def cells(left, top, width, height):
    return {(x, y) for x in range(left, left + width) for y in range(top, top + height)}


@given(grid_boxes, grid_boxes)
def test_iou_is_the_share_of_cells_in_common(a, b):
    expected = len(cells(*a) & cells(*b)) / len(cells(*a) | cells(*b))
    assert iou(centred(*a), centred(*b)) == pytest.approx(expected)


def test_edges_enclosing_box_and_distance_penalty():
    a, b = centred(0, 0, 2, 2), centred(2, 4, 4, 4)
    assert edges(b) == (2, 4, 6, 8)
    assert enclosing_size(a, b) == (6, 8)
    assert distance_penalty(a, b) == pytest.approx((3**2 + 5**2) / 10**2)


def test_boxes_broadcast_and_keep_their_type():
    boxes = np.float32([[1, 1, 2, 2], [2, 1, 2, 2], [9, 9, 1, 1]])
    pairs = iou(boxes[:2, None], boxes)
    assert pairs.dtype == np.float32
    np.testing.assert_allclose(pairs, [[1, 1 / 3, 0], [1 / 3, 1, 0]], rtol=1e-6)


def test_empty_boxes_give_zero():
    point = np.array([3.0, 3, 0, 0])
    assert iou(point, point) == 0
    assert distance_penalty(point, point) == 0


def test_pixel_span_rounds_outwards_and_clips():
    assert pixel_span(Box(1.5, -3, 2, 100), 10, 8) == (slice(0, 8), slice(1, 4))


@pytest.mark.parametrize(
    "box",
    [Box(10, 0, 5, 5), Box(0, -5, 5, 5), Box(2, 2, 0, 3), Box(np.nan, 0, 5, 5), Box(-np.inf, 0, np.inf, 5)],
)
def test_a_box_that_touches_no_pixel_has_no_span(box):
    assert pixel_span(box, 10, 8) is None
