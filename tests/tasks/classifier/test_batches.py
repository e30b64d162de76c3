import numpy as np
import pytest

from pydn.data.dataset import Sample, whole_image
from pydn.formats.tree import Tree
from pydn.network.loading import load_graph
from pydn.tasks.classifier.batches import ClassifierBatches
from pydn.vision.images import write_image
from tests.networks import write_cfg

SIDE = 16
COLOURS = [np.full((SIDE, SIDE, 3), 255 * colour, np.uint8) for colour in np.eye(3)]
NOISE = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
# Red gives a pixel's column, and green its row.
RAMPS = np.stack([*np.meshgrid(*[np.arange(64) * 4] * 2), np.full((64, 64), 255)], -1).astype(np.uint8)


@pytest.fixture
def batch(tmp_path):
    """Image i is of class i. Unless the keys say otherwise, nothing is augmented."""

    def make(keys, images, tree=None, iteration=1):
        plain = {"flip": 0, "min_crop": SIDE, "max_crop": SIDE, "batch": 24}
        settings = " ".join(f"{key}={value}" for key, value in (plain | keys).items())
        graph = load_graph(write_cfg(tmp_path, f"width={SIDE} height={SIDE} channels=3 {settings} | avgpool"))
        samples = [Sample(tmp_path / f"{i}.png", whole_image(i)) for i in range(len(images))]
        for sample, image in zip(samples, images, strict=True):
            write_image(sample.image, image)
        x, truth = ClassifierBatches(graph, samples, 3, tree, seed=0)(iteration, np.random.default_rng(0))
        return x / 255, truth

    return make


def slopes(x, channel):
    """How far a step right and a step down move through `RAMPS`, in the middle of each view."""
    middle = x[:, 6:10, 6:10, channel]
    return (np.diff(middle, axis=axis).mean((1, 2)) * 255 / 4 for axis in (2, 1))


def test_without_augmentation_the_image_is_unchanged(batch):
    x, truth = batch({}, [NOISE])
    np.testing.assert_allclose(x, np.broadcast_to(NOISE / 255, x.shape), atol=1e-6)
    assert (truth == [1, 0, 0]).all()


@pytest.mark.parametrize(
    ("keys", "views"),
    [
        ({"vertical_flip": 1}, [NOISE, NOISE[::-1]]),
        ({"quarter_turns": 1}, [np.rot90(NOISE, quarters) for quarters in range(4)]),
    ],
)
def test_images_without_an_up_are_seen_each_way(batch, keys, views):
    x, _ = batch(keys, [NOISE])
    seen = {(255 * view).round().astype(np.uint8).tobytes() for view in x}
    assert seen == {view.tobytes() for view in views}


def test_an_epoch_shows_each_image_once(batch):
    assert batch({}, COLOURS)[1].sum(0).tolist() == [8, 8, 8]


def test_flip_mirrors_some(batch):
    x = (batch({"flip": 1}, [NOISE])[0] * 255).round()
    plain, mirrored = ((x == image).all((1, 2, 3)).sum() for image in (NOISE, NOISE[:, ::-1]))
    assert plain + mirrored == 24
    assert min(plain, mirrored) > 4


def test_crops_zoom_between_their_limits_and_stay_inside(batch):
    x, _ = batch({"min_crop": 16, "max_crop": 32}, [RAMPS])
    across, _ = slopes(x, 0)
    assert 1.9 < across.min() < 2.5 < 3.3 < across.max() < 4.1
    assert x[:, 1:-1, 1:-1, 2].min() == 1


def test_angle_turns_within_its_limit(batch):
    across, down = slopes(batch({"angle": 30}, [RAMPS])[0], 0)
    degrees = np.degrees(np.arctan2(down, across))
    assert -32 < degrees.min() < -15 < 15 < degrees.max() < 32


def test_aspect_stretches_both_ways(batch):
    x, _ = batch({"aspect": 0.5}, [RAMPS])
    (across, _), (_, down) = slopes(x, 0), slopes(x, 1)
    assert 0.45 < (across / down).min() < 0.8 < 1.25 < (across / down).max() < 2.1


@pytest.mark.parametrize("key", ["mixup", "cutmix", "mosaic"])
def test_the_truth_is_each_classs_share_of_the_image(batch, key):
    x, truth = batch({key: 1}, COLOURS)
    np.testing.assert_allclose(x.mean((1, 2)), truth, atol=0.005)
    assert 0 < (truth.max(1) < 0.99).sum() < 24


def test_label_smoothing(batch):
    np.testing.assert_allclose(batch({"label_smooth_eps": 0.1}, [NOISE])[1][0], [0.9, 0.05, 0.05])


def test_a_tree_teaches_the_ancestors_too(batch):
    x, truth = batch({}, COLOURS, Tree(["a", "b", "c"], np.array([-1, -1, 1])))
    assert (truth[x[:, 0, 0, 2] == 1] == [0, 1, 1]).all()


def test_random_sizes_last_forty_iterations(batch):
    sides = [batch({"random": 1, "batch": 1}, [NOISE], iteration=i)[0].shape[1] for i in (1, 40, 41, 81, 121)]
    assert sides[0] == sides[1]
    assert {sides[0]} < set(sides) <= set(range(128, 449, 32))
