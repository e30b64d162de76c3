import json
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.data.frames import clips
from pydn.network.loading import load_graph
from pydn.network.team import Team
from pydn.tasks.detector.sequences import SequenceBatches
from pydn.vision.images import write_image
from tests.networks import write_cfg
from tests.squares import read_samples, write_square

HEAD = "conv filters=6 activation=linear | yolo classes=1 anchors=8,8"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_clips(lengths, frame):
    """`frame(clip, number)` gives pixels and a box. The list is in a shell's order, with 10 before 2."""
    for clip, length in enumerate(lengths):
        for number in range(length):
            pixels, box = frame(clip, number)
            write_image(Path(f"clip{clip}_{number}.png"), pixels)
            Path(f"clip{clip}_{number}.txt").write_text(f"0 {' '.join(map(str, box))}")
    Path("all.txt").write_text("\n".join(sorted(map(str, Path().glob("clip*.png")))))
    Path("all.data").write_text("train=all.txt\nvalid=all.txt\nbackup=backup\n")


def numbered(clip, number):
    return np.full((16, 16, 3), (clip, number, 0), np.uint8), (0.5, 0.5, 0.5, 0.5)


def batches(net, head="jitter=0", **keywords):
    graph = load_graph(write_cfg(Path(), f"width=16 height=16 channels=3 track=1 {net} | {HEAD} {head}"))
    return SequenceBatches(graph, read_samples(Path("all.txt"), 1), False, 0, **keywords)


def frames(source, *iterations):
    """The clip and the number of each frame, both as (streams, steps)."""
    x = np.concatenate([source.batch(iteration, None).x for iteration in iterations])
    return x[:, 8, 8, :2].astype(int).reshape(len(iterations) * source.keys.time_steps, -1, 2).T


@pytest.mark.parametrize(
    ("names", "want"),
    [
        ("a1_10 a1_9 a2_9 a1_11", [[1, 0, 3], [2]]),
        ("a/1 b/2 a/2", [[0, 2], [1]]),
        ("10 20 40 50 500 510", [[0, 1, 2, 3], [4, 5]]),
        ("cat dog", [[0], [1]]),
    ],
)
def test_clips(names, want):
    assert clips([Path(f"{name}.jp2") for name in names.split()]) == want


def test_a_run_goes_through_one_clip_at_one_speed():
    write_clips([12, 5], numbered)
    clip, number = frames(batches("batch=100 time_steps=4 augment_speed=3"), 1)
    steps = np.diff(number)
    assert (clip == clip[:, :1]).all()
    assert (steps == steps[:, :1]).all()
    assert set(zip(clip[:, 0], steps[:, 0], strict=True)) == {(0, 1), (0, 2), (0, 3), (1, 1)}
    assert len(set(zip(clip.flat, number.flat, strict=True))) == 17


def test_a_short_clip_plays_to_and_fro():
    write_clips([3, 1], numbered)
    assert set(map(tuple, frames(batches("batch=4 time_steps=5"), 1)[1])) == {(0, 1, 2, 1, 0), (0,) * 5}


def test_sequential_subdivisions_make_a_run_last():
    write_clips([12, 12], numbered)
    source = batches("batch=6 subdivisions=3 sequential_subdivisions=1 time_steps=2 augment_speed=1")
    assert (np.diff(frames(source, 4, 5, 6)[1]) == 1).all()
    endings = [source.batch(iteration, None).ending for iteration in (4, 5, 6)]
    assert (endings[0], endings[1], endings[2].tolist()) == (None, None, list(range(6)))


def test_ranks_share_whole_runs():
    write_clips([12, 12], numbered)
    second = Team()
    second.rank, second.size = 1, 2
    whole, half = (frames(batches("batch=4 time_steps=3", team=team), 2) for team in (Team(), second))
    assert (half == whole[:, 2:]).all()


@pytest.mark.parametrize("keys", ["hue=.2 exposure=2 blur=1", "mosaic=1", "mixup=1", "window=12"])
def test_a_run_has_one_augmentation(keys):
    def still(clip, number):
        """With a box that moves, which must not move the image."""
        box = (0.5, 0.5, 0.5, 0.5) if "blur" in keys else (0.2 + number / 6, 0.5, 0.3, 0.3)
        return np.random.default_rng(clip).integers(256, size=(16, 16, 3), dtype=np.uint8), box

    write_clips([4, 4], still)
    x = batches(f"batch=8 time_steps=3 {keys}", "jitter=.3 resize=1.5").batch(1, None).x.reshape(3, 8, -1)
    assert (x == x[0]).all()
    assert len(np.unique(x[0], axis=0)) == 8


def hidden_square(clip, number):
    """Each clip has it in a place of its own, and every third frame does not show it."""
    pixels, (y, x) = np.zeros((16, 16, 3), np.uint8), divmod(clip, 2)
    pixels[8 * y : 8 * y + 8, 8 * x : 8 * x + 8] = 255 * (number % 3 < 2)
    return pixels, (0.25 + x / 2, 0.25 + y / 2, 0.5, 0.5)


@pytest.mark.parametrize("layer", ["crnn hidden=8 activation=leaky", "conv_lstm"])
def test_it_learns_to_find_what_is_hidden(cli, layer):
    write_clips([12] * 4, hidden_square)
    net = "batch=4 track=1 time_steps=3 augment_speed=1 flip=0 adam=1 learning_rate=.05 max_batches=60"
    layers = f"maxpool size=8 stride=8 padding=0 | {layer} output=8 size=1 batch_normalize=1"
    cfg = write_cfg(Path(), f"width=16 height=16 channels=3 {net} | {layers} | {HEAD} jitter=0")
    assert cli("detector", "train", "all.data", cfg, "-srand", 1, "-device", "numpy").status == 0
    score = pydn.load(cfg, f"backup/{cfg.stem}_final.weights").score("all.data")
    assert (score.true_positives, score.false_positives) == (48, 0)


def test_a_run_starts_as_inference_does():
    layers = "conv_lstm output=2 size=1 batch_normalize=1 | cost"
    net = pydn.load(write_cfg(Path(), f"width=2 height=2 channels=1 track=1 batch=2 | {layers}"), seed=0)
    net.train_step(np.arange(8).reshape(2, 1, 2, 2), np.ones((2, 8)))
    (layer, _) = net._graph.layers
    assert [gate.norm.variance.value.tolist() for gate in layer.recurring] == [[1, 1]] * 4


def test_no_clip_is_remembered_in_the_next(cli):
    write_clips([3, 3], hidden_square)
    cfg = write_cfg(
        Path(), f"width=16 height=16 channels=3 | maxpool size=8 stride=8 | conv_lstm pad=1 | {HEAD}"
    )
    pydn.load(cfg, seed=0).save("net.weights")

    def found(*images):
        cli("detector", "test", cfg, "net.weights", *images, "-thresh", 0.01, "-out", "out.json")
        return json.loads(Path("out.json").read_text())[-1]["objects"]

    assert found("clip0_0.png", "clip1_1.png") == found("clip1_1.png") != found("clip1_0.png", "clip1_1.png")


@pytest.mark.parametrize(
    ("keys", "names", "status", "message"),
    [
        ("track=1", "a b", 1, "no two of these images are frames of one clip"),
        ("track=1", "a1 a2", 0, "1 of 1 clips have under 3 frames"),
        ("", "a1 a2", 0, "set track=1"),
    ],
)
def test_check(cli, keys, names, status, message):
    images = [write_square(Path(f"{name}.png"), 2 * n) for n, name in enumerate(names.split())]
    Path("all.txt").write_text("\n".join(map(str, images)))
    Path("all.data").write_text("train=all.txt\n")
    net = f"width=16 height=16 channels=3 time_steps=3 max_batches=1 {keys}"
    result = cli("check", "all.data", write_cfg(Path(), f"{net} | crnn pad=1 | {HEAD}"))
    assert (result.status, message in result.err + result.out) == (status, True)
