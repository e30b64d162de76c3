import numpy as np
import pytest

from pydn.vision.filters import balanced, neighbour_pull, window

IMAGE = np.random.default_rng(0).standard_normal((32, 47, 3), np.float32)


def test_a_window_repeats_the_edge():
    padded = np.pad(IMAGE, [(5, 5), (5, 5), (0, 0)], "edge")
    np.testing.assert_array_equal(window(IMAGE, -3, 2, 47, 32), padded[7:39, 2:49])


@pytest.mark.parametrize("radius", [0, 1, 40])
def test_the_pull_is_of_the_neighbours_inside_the_image(radius):
    pull = neighbour_pull(IMAGE, radius)
    for y, x in [(0, 0), (9, 46), (12, 20)]:
        square = IMAGE[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        np.testing.assert_allclose(pull[y, x], (square - IMAGE[y, x]).sum((0, 1)), atol=1e-2)


def test_balancing_noise_makes_neighbours_alike():
    result = balanced(IMAGE, (1, 1, 1))
    assert (result**2).mean() == pytest.approx(1, rel=1e-4)
    assert (result[1:] * result[:-1]).mean() > 0.4


def test_balancing_nothing_gives_nothing():
    assert not balanced(np.zeros((1, 1, 3), np.float32), (1, 1, 1)).any()
