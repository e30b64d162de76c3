import numpy as np
import pytest

from pydn.formats.dialect import DIALECTS
from pydn.network.loading import load_graph
from pydn.tasks.detector.batches import DetectorBatches
from pydn.tasks.detector.sizes import Sizes
from pydn.vision.boxes import pixel_span
from tests.squares import read_samples, write_cfg, write_squares


@pytest.fixture
def graph(tmp_path):
    def load(net="", head="", dialect="alexeyab", **changes):
        changes = {"width": 96, "height": 96, "batch": 40} | changes
        return load_graph(write_cfg(tmp_path / "net.cfg", net, head, **changes), dialect=DIALECTS[dialect])

    return load


@pytest.fixture
def batches(tmp_path, graph):
    (tmp_path / "train.txt").write_text("\n".join(map(str, write_squares(tmp_path))))
    samples = read_samples(tmp_path / "train.txt", 2)
    return lambda *keys, letterbox=False, **changes: DetectorBatches(
        graph(*keys, **changes), samples, letterbox, 0
    )


def examples(batches):
    return batches.examples(1, np.random.default_rng(0))


def brightness(example):
    """Of red and of green, above any grey."""
    return example.image[..., :2].astype(int) - example.image[..., 2:]


@pytest.mark.parametrize(
    ("net", "head", "dialect", "letterbox"),
    [
        ("", "jitter=0.3", "alexeyab", False),
        ("", "jitter=0.3 resize=1.5", "alexeyab", True),
        ("", "resize=0.5 random=1", "alexeyab", False),
        ("mosaic=1", "jitter=0.3 resize=1.5", "alexeyab", False),
        ("mosaic=1 mosaic_bound=1", "jitter=0.3", "alexeyab", True),
        ("", "jitter=0.3", "pjreddie", True),
        ("window=64", "jitter=0.3 resize=1.5", "alexeyab", True),
        ("window=80 mosaic=1", "jitter=0.1 resize=1.5", "alexeyab", False),
        ("last_window=80 mosaic_until=0", "jitter=0.3", "alexeyab", True),
        ("vertical_flip=1", "jitter=0.3", "alexeyab", False),
        ("quarter_turns=1 vertical_flip=1 mosaic=1", "jitter=0.3", "alexeyab", True),
        ("quarter_turns=1 window=80 mosaic=1", "jitter=0.1 resize=1.5", "alexeyab", False),
    ],
)
def test_boxes_cover_the_objects_and_nothing_else(batches, net, head, dialect, letterbox):
    lit = covered = 0
    for example in examples(batches(net, head, dialect, letterbox=letterbox)):
        height, width, _ = example.image.shape
        objects = brightness(example) > 20
        boxed = np.zeros_like(objects)
        for class_id, box in zip(example.labels[:, 0].astype(int), example.pixel_boxes(), strict=True):
            span = (*pixel_span(box, width, height), class_id)
            boxed[span] = True
            assert objects[span][1:-1, 1:-1].all()
        # Padding takes the colour of a tile that is mostly object, so the total is judged and not each image.
        bright = brightness(example) > 200
        lit, covered = lit + bright.sum(), covered + (bright & boxed).sum()
    assert covered > 0.98 * lit > 0


def test_a_turned_image_keeps_its_scale(batches):
    def sides(net):
        made = batches(f"last_window=512 mosaic_until=0 {net}", width=192, height=96)
        boxes = [box for example in examples(made) for box in example.pixel_boxes()]
        return {(round(box.width), round(box.height)) for box in boxes}

    upright = sides("")
    assert all(width > height for width, height in upright)
    tall = {(height, width) for width, height in sides("quarter_turns=1") if height > width}
    assert max(tall)[0] == max(upright)[0]
    assert tall & upright


def test_without_augmentation_an_epoch_is_the_samples_themselves(batches):
    plain = batches("flip=0", "jitter=0", batch=10, height=64)
    x, truth, _ = plain.batch(1, np.random.default_rng(0))
    assert (x.shape, x.dtype, x.max()) == ((10, 64, 96, 3), np.uint8, 255)
    expected = [sample.labels[0].tolist() for sample in plain.samples]
    np.testing.assert_allclose(sorted(labels[0].tolist() for labels in truth), sorted(expected), atol=1e-6)


def test_half_of_the_images_are_mirrored(batches):
    mirroring = batches("", "jitter=0")
    own = np.array([sample.labels[0, 1:3] for sample in mirroring.samples])
    kept = [np.isclose(own, example.labels[0, 1:3]).all(1).any() for example in examples(mirroring)]
    assert 10 < sum(kept) < 30


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_letterbox_keeps_squares_square_on_grey(batches, dialect):
    for example in examples(batches("", "jitter=0", dialect, letterbox=True)):
        assert example.labels[0, 3] == pytest.approx(example.labels[0, 4], abs=0.01)
        assert (example.image == 128).all((1, 2)).sum() == 32


def test_a_letterbox_has_the_models_own_grey(batches):
    for example in examples(batches("letter_box_grey=114", "jitter=0", letterbox=True)):
        assert (example.image == 114).all((1, 2)).sum() == 32


def test_mixup_blends_half_of_the_images_and_keeps_both_boxes(batches):
    blends = [example for example in examples(batches("mixup=1", "jitter=0")) if len(example.labels) == 2]
    assert 10 < len(blends) < 30
    assert any(example.image.max() == 128 for example in blends)


def test_a_window_keeps_the_inputs_scale_and_mostly_shows_an_object(batches):
    windows = examples(batches("window=160", "jitter=0", width=480, height=320))
    assert {example.image.shape for example in windows} == {(160, 160, 3)}
    whole = [box for example in windows for box in example.pixel_boxes() if abs(box.width - box.height) < 4]
    assert len(whole) > 20
    assert all(5 * 21 < box.width < 5 * 31 for box in whole)


def test_mosaic_ends_at_its_share_of_the_run(batches):
    ending = batches("mosaic=1 mosaic_until=0.5")
    crowds = [max(len(one.labels) for one in ending.examples(i, np.random.default_rng(0))) for i in (2, 3)]
    assert crowds[0] > crowds[1] == 1


def test_the_last_windows_are_larger_and_show_images_at_their_own_scale(batches):
    ending = batches(
        "window=160 last_window=320 mosaic_until=0.5", "jitter=0.3 resize=2", width=480, height=320
    )
    early, late = (ending.examples(iteration, np.random.default_rng(0)) for iteration in (2, 3))
    assert {example.image.shape for example in early} == {(160, 160, 3)}
    assert {example.image.shape for example in late} == {(320, 320, 3)}
    whole = [box for example in late for box in example.pixel_boxes() if abs(box.width - box.height) < 4]
    assert len(whole) > 30
    assert all(5 * 21 < box.width < 5 * 31 for box in whole)
    assert [ending.sizes.work(count) / 160**2 for count in range(5)] == [0, 1, 2, 6, 10]


def test_max_limits_the_boxes(batches):
    assert max(len(example.labels) for example in examples(batches("mosaic=1"))) > 2
    assert max(len(example.labels) for example in examples(batches("mosaic=1", "max=2"))) == 2


@pytest.mark.parametrize(
    "key", ["hue=0.2", "saturation=2", "exposure=2", "blur=1", "blur=5", "gaussian_noise=20"]
)
def test_pixel_keys_change_pixels_and_leave_boxes(batches, key):
    plain, changed = (examples(batches(f"flip=0 {net}", "jitter=0")) for net in ("", key))
    assert sum((a.image != b.image).any() for a, b in zip(plain, changed, strict=True)) >= 8
    np.testing.assert_array_equal([a.labels for a in plain], [b.labels for b in changed])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_extreme_keys_still_give_truth_that_a_head_accepts(batches, dialect):
    wild = batches("mosaic=1 blur=99", "jitter=3 resize=9", dialect, letterbox=True, channels=1)
    x, truth, _ = wild.batch(1, np.random.default_rng(0))
    assert x.shape == (40, 96, 96, 1)
    assert sum(map(len, wild.head.read_truth(truth, 40, None))) > 0


def test_keys_that_do_nothing_get_a_notice(batches, caplog):
    batches("angle=7 cutmix=1 mosaic=1 mixup=1")
    assert [record.args[2] for record in caplog.records] == ["angle", "cutmix", "mixup"]


@pytest.mark.parametrize(
    ("dialect", "head", "sides"),
    [
        ("alexeyab", "random=1", range(320, 609, 32)),
        ("pjreddie", "random=1", range(320, 609, 32)),
        ("alexeyab", "random=1.1", (416, 448, 480)),
        ("alexeyab", "", (416,)),
    ],
)
def test_random_sizes_change_every_ten_iterations_and_end_at_the_largest(graph, dialect, head, sides):
    sizes = Sizes(graph("", head, dialect, width=416, height=416, max_batches=3000), 0)
    widths = np.array([sizes.at(iteration)[0] for iteration in range(1, 3001)]).reshape(-1, 10)
    assert (widths == widths[:, :1]).all()
    assert set(widths.flat) == set(sides)
    assert {*widths[0], *widths[-9:].flat} == {max(sides)}
