import numpy as np
import pytest

from pydn import PydnError

ONE_CELL = "detection side=1 num=2 classes=2 coords=4"


def one_cell(first, second, rows=1):
    """The classes 0.3 and 0.6, the confidences 0.2 and 0.4, and two boxes."""
    return np.tile([0.3, 0.6, 0.2, 0.4, *first, *second], (rows, 1, 1, 1))


def test_boxes_become_darknets_grid_and_the_first_in_a_cell_wins(bench):
    head = bench("detection side=2 classes=2 coords=4", np.zeros((1, 1, 1, 28)))
    grid = head.read_truth([[[1, 0.75, 0.125, 0.2, 0.3], [0, 0.6, 0.1, 0.5, 0.5], [0, 1, 1, 0.1, 0.1]]])
    want = [[0] * 7, [1, 0, 1, 0.5, 0.25, 0.2, 0.3], [0] * 7, [1, 1, 0, 1, 1, 0.1, 0.1]]
    assert grid.tolist() == [want]
    assert head.read_truth(np.reshape(want, (1, 28))).tolist() == [want]


@pytest.mark.parametrize(
    ("grid", "message"),
    [(np.zeros((1, 8)), "shape"), (np.full((1, 7), np.nan), "NaN"), (np.full((1, 7), -1), "negative")],
)
def test_a_bad_grid_is_refused(bench, grid, message):
    with pytest.raises(PydnError, match=message):
        bench(ONE_CELL, np.zeros((1, 1, 1, 12))).read_truth(grid)


def test_the_box_that_overlaps_most_is_responsible(bench):
    words = f"{ONE_CELL} sqrt=1 rescore=1 coord_scale=5 noobject_scale=0.5 class_scale=2"
    head = bench(words, one_cell([0.1, 0.1, 0.3, 0.3], [0.5, 0.5, 0.4, 0.5]))
    cost, delta = head.loss([[[0, 0.5, 0.5, 0.25, 0.25]]])
    want = np.array([1.4, -1.2, -0.1, 0.64 - 0.4, 0, 0, 0, 0, 0, 0, 0.5, 0])
    np.testing.assert_allclose(delta.ravel(), want, atol=1e-12)
    assert cost == pytest.approx((want**2).sum())


@pytest.mark.parametrize(
    ("keys", "size", "responsible"), [("", 0.1, 0), ("forced=1", 0.1, 1), ("forced=1", 0.4, 0)]
)
def test_without_overlap_the_nearest_box_is_responsible_unless_forced(bench, keys, size, responsible):
    head = bench(f"{ONE_CELL} {keys}", one_cell([0.5, 0.5, 0.1, 0.1], [0.1, 0.1, 0.1, 0.1]))
    _, delta = head.loss([[[0, 0.8, 0.8, size, size]]])
    assert np.flatnonzero(delta.ravel()[2:4] > 0).tolist() == [responsible]


@pytest.mark.parametrize(("seen", "trained"), [(0, [True, True]), (64_000, [True, False])])
def test_random_spreads_the_early_truths_over_all_boxes(bench, seen, trained):
    head = bench(f"{ONE_CELL} random=1", one_cell([0.5] * 4, [0.1] * 4, rows=30), seen=seen)
    _, delta = head.loss([[[0, 0.5, 0.5, 0.4, 0.4]]] * 30)
    assert (delta[:, 0, 0, 2:4] > 0).any(0).tolist() == trained
