"""How [anchor_free] and [yolox] decode, in a network 40 wide and 24 high."""

import numpy as np
import pytest

from pydn.errors import PydnError

PIXELS = np.array([40, 24, 40, 24])


def background(depth, rows=3, columns=5):
    return np.full((1, rows, columns, depth), -30.0)


def test_a_distance_is_the_mean_of_its_bins(bench):
    x = background(18)
    x[0, 1, 2, [1, 4, 5, 8 + 2, 12 + 1, 12 + 3, 17]] = 0  # left 1, top ½, right 2, bottom 2; class 1
    boxes, _, scores = bench("anchor_free classes=2 bins=4 stride=8", x).decode(0.25)
    np.testing.assert_allclose(boxes * PIXELS, [[24, 18, 24, 20]], atol=1e-4)
    np.testing.assert_allclose(scores, [[0, 0.5]])


def test_a_single_bin_is_the_distance_and_a_cell_may_stick_out_of_the_image(bench):
    x = background(5, rows=2, columns=3)
    x[0, 1, 2] = 1, 0.5, 0, -0.25, 2
    boxes, _, _ = bench("anchor_free classes=1 bins=1 stride=16", x).decode(0.25)
    np.testing.assert_allclose(boxes * PIXELS, [[32, 18, 16, 4]], atol=1e-4)


def test_yolox_measures_from_the_corner_of_a_cell(bench):
    x = background(7)
    x[0, 1, 2] = 1.5, -0.25, np.log(2), 0, 0, 30, -30
    boxes, _, scores = bench("yolox classes=2 stride=8", x).decode(0.25)
    np.testing.assert_allclose(boxes * PIXELS, [[28, 6, 16, 8]], atol=1e-4)
    np.testing.assert_allclose(scores, [[0.5, 0]])


@pytest.mark.parametrize("thresh", [0, 0.3, 0.8, 1])
def test_decoding_keeps_the_cells_that_have_a_score_above_the_threshold(bench, thresh):
    one = bench("anchor_free classes=3 bins=2 stride=8", np.random.default_rng(0).normal(size=(1, 3, 5, 11)))
    boxes, scores = (part[0] for part in one.head.decode_all(one.run, one.x))
    np.testing.assert_allclose(one.decode(thresh).boxes, boxes[scores.max(1) > thresh], rtol=1e-5)


def test_the_wrong_number_of_channels_is_named(bench):
    with pytest.raises(PydnError, match=r"gets 7 channels, but needs 64\+classes = 64\+2 = 66"):
        bench("anchor_free classes=2 stride=8", background(7))
