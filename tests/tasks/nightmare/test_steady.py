from itertools import pairwise

import numpy as np
import pytest

from pydn.models.bundled import shipped
from pydn.tasks.nightmare.settings import Dream
from pydn.tasks.nightmare.steady import SteadyDreamer
from pydn.vision.images import read_image
from tests.networks import make, scrambled

CONV = "conv filters=8 size=3 stride=2 pad=1 activation=leaky"
SETTINGS = Dream(layer=1, algorithm="pydn", iters=6)
PHOTO = read_image(shipped("data/coffee.jpg"))[::4, ::4]
SPEED = 3  # pixels in a frame
PAN = [PHOTO[10:74, left : left + 80] for left in range(0, 5 * SPEED, SPEED)]


@pytest.fixture
def dreamer(tmp_path):
    network = scrambled(make(tmp_path, f"width=8 height=8 channels=3 | {CONV} | {CONV}"))
    return lambda: SteadyDreamer(network, SETTINGS, np.random.default_rng(0))


def difference(one, other):
    return abs(one.astype(float) - other).mean()


def flicker(frames):
    """How much the same part of the scene changes from frame to frame."""
    return np.mean([difference(one[:, SPEED:], other[:, :-SPEED]) for one, other in pairwise(frames)])


def test_a_dream_moves_with_the_scene_and_keeps_its_strength(dreamer):
    steady = list(map(dreamer(), PAN))
    separate = [dreamer()(frame) for frame in PAN]
    assert flicker(steady) < flicker(separate) / 3
    assert difference(steady[-1], PAN[-1]) > 0.8 * difference(separate[-1], PAN[-1])


def test_nothing_is_carried_over_a_cut(dreamer):
    other_scene = np.full_like(PAN[0], (40, 200, 220))
    _, after_cut = map(dreamer(), [PAN[0], other_scene])
    assert difference(after_cut, dreamer()(other_scene)) < 1


@pytest.mark.parametrize("sides", [[(1, 1), (1, 1)], [(32, 150), (32, 150)], [(40, 40), (64, 48)]])
def test_frames_may_be_tiny_or_change_their_size(dreamer, sides):
    frames = [PHOTO[:height, :width] for height, width in sides]
    assert [frame.shape[:2] for frame in map(dreamer(), frames)] == sides
