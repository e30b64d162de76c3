"""What `pydn new` chooses for a set: the input size, mirroring, the effort and the model to start from."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import pydn
from pydn.backends.reference import Backend
from pydn.models.bundled import shipped
from pydn.network.loading import load_graph, load_network
from pydn.tasks.tuning import fitting_rate
from pydn.vision.images import write_image
from tests.squares import write_cfg, write_squares
from tests.tiny_detector import photo, write_model

SET = Path("set")


@pytest.fixture
def no_models(monkeypatch, tmp_path):
    """Whatever this machine has downloaded before."""
    monkeypatch.setattr("pydn.models.download.models_folder", lambda: tmp_path / "models")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)


def made(cli, *flags):
    result = cli("new", SET, "-force", *flags)
    assert result.status == 0, result.err
    return load_graph(SET / "set.cfg")


@pytest.mark.parametrize(
    ("boxes", "flags", "size"),
    [
        ([0.2], [], (288, 224)),
        ([0.06], [], (544, 416)),
        ([0.01], [], (1184, 896)),
        ([0.2] * 30 + [0.06], [], (544, 416)),  # a rare class counts as much as a common one
        ([0.8, 0.01], [], (448, 352)),  # a large object must fit in a window
        ([0.01], ["-scratch"], (448, 320)),  # which trains on whole images
    ],
)
def test_the_input_has_the_images_proportions_and_grows_for_small_boxes(cli, boxes, flags, size):
    rows = [f"{int(box != boxes[0])} 0.5 {0.45 + n / 300} {box} {box}" for n, box in enumerate(boxes)]
    for number in range(2):
        write_image(SET / f"{number}.jpg", np.full((600, 800, 3), 99 * number, np.uint8))
        (SET / f"{number}.txt").write_text("\n".join(rows))
    shape = made(cli, *flags).input_shape
    assert (shape.width, shape.height) == size


@pytest.mark.parametrize(
    ("letters", "names", "flip"),
    [
        ("bd", "b d", False),
        ("bo", "b o", True),
        ("bo", "leftHand other", False),
        ("bo", "bright cleft", True),
    ],
)
@pytest.mark.parametrize("is_detector", [True, False])
def test_classes_that_a_mirror_swaps_are_not_mirrored(cli, letters, names, flip, is_detector):
    rng, names = np.random.default_rng(0), names.split()
    for number in range(16):
        image = rng.integers(60, size=(72, 72, 3), dtype=np.uint8)
        corner = int(rng.integers(16, 20)), int(rng.integers(54, 58))
        cv2.putText(image, letters[number % 2], corner, cv2.FONT_HERSHEY_SIMPLEX, 2, (255,) * 3, 4)
        stem = SET / ("" if is_detector else names[number % 2]) / chr(ord("a") + number)
        write_image(stem.with_suffix(".png"), image)
        if is_detector:
            stem.with_suffix(".txt").write_text(f"{number % 2} 0.5 0.5 0.8 0.8")
    (SET / "set.names").write_text("\n".join(names))
    assert made(cli, "-scratch").settings.flip == flip
    turned = made(cli, "-scratch", "-any_way_up").settings
    assert turned.quarter_turns
    assert turned.vertical_flip == flip


def test_a_last_window_that_the_network_cannot_take_is_refused_before_training(cli):
    write_squares(SET)
    cfg = made(cli, "-width", 128, "-height", 128).path
    cfg.write_text(cfg.read_text().replace("last_window=512", "last_window=100"))
    run = cli("train", SET)
    assert (run.status, "cannot take a window of 100 pixels" in run.err) == (1, True)
    assert not list(SET.glob("backup/*.weights"))


@pytest.mark.parametrize(
    ("flags", "stands_in"), [([], True), (["-pretrained"], False), (["-scratch"], False)]
)
def test_full_effort_trains_a_smaller_network_for_longer(cli, no_models, flags, stands_in):
    write_squares(SET)
    quick = made(cli, "-effort", "quick", *flags)
    result = cli("new", SET, "-force", "-effort", "full", *flags)
    full = load_graph(SET / "set.cfg")
    assert (full.shapes, full.settings.max_batches) == (quick.shapes, 4 * quick.settings.max_batches)
    assert full.settings.patience == 4 * quick.settings.patience
    assert ("bundled network stands in for ResNet-50: " in result.err) == stands_in


def test_a_models_slowed_layers_do_not_set_the_rate():
    graph = load_graph(shipped("cfg/large-detector.cfg"))
    for layer in graph.layers:
        for parameter in layer.parameters:
            parameter.value = np.array([-1, 1]) * (0.02 if layer.index <= 74 else 0.16)
    assert fitting_rate(graph) == 0.0012


@pytest.mark.parametrize("model", ["tiny", "tiny.cfg", "tiny.weights"])
def test_classes_that_a_model_knows_by_name_are_found_as_before(cli, model):
    write_model()
    write_squares(SET)
    (SET / "set.names").write_text("Sea Lion\nfox\ncat\nowl\n")
    graph = made(cli, "-from", model, "-width", 64)
    assert (graph.settings.adam, graph.settings.batch, graph.detectors[0].aligned_cells) == (True, 4, 10)

    def found(network, name):
        return [(one.confidence, *one.box) for one in network.detect(photo()) if one.name.lower() == name]

    old, new = pydn.load("tiny"), pydn.load(SET / "set.cfg", SET / "set_pretrained.weights")
    for name in ("cat", "sea lion"):
        assert found(old, name)
        np.testing.assert_allclose(found(new, name), found(old, name), rtol=1e-4)
    assert "Trained to iteration 2" in cli("train", SET, "-epochs", 1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-from", "tiny", "-scratch"], "-from and -scratch contradict"),
        (["-from", "nowhere"], "no model called nowhere"),
        (["-from", "shakespeare"], "cannot be the template"),
        (["-from", "cfg/small-detector.cfg"], "no weights"),
        (["-template", "large-detector"], "PYDN_OFFLINE is set"),
        (["-template", "large-detector", "-scratch"], "freezes its first layers"),
    ],
)
def test_a_start_that_cannot_be_had_is_an_error_and_nothing_is_written(cli, no_models, flags, message):
    write_squares(SET, 4)
    before, result = sorted(SET.iterdir()), cli("new", SET, *flags)
    assert (result.status, sorted(SET.iterdir())) == (1, before)
    assert message in result.err


def write_staged_model(stem, filters):
    """A detector with random weights, whose layers are at strides 2, 4, 8, 16 and 32."""
    stage = f"[conv]\nbatch_normalize=1\nfilters={filters}\nsize=3\nstride=2\npad=1\nactivation=leaky\n"
    head = "[convolutional]\nfilters=6\nactivation=linear\n[yolo]\nanchors=30,30\nclasses=1\n"
    Path(f"{stem}.cfg").write_text(f"[net]\nwidth=64\nheight=64\nchannels=3\nletter_box=1\n{stage * 5}{head}")
    network = load_network(Path(f"{stem}.cfg"), None, Backend(), seed=0)
    network.save(Path(f"{stem}.weights"))
    return network.graph


def write_photos(sizes, box=0.05):
    rng = np.random.default_rng(0)
    for number, (width, height) in enumerate(sizes):
        coarse = rng.integers(256, size=(6, 6, 3), dtype=np.uint8)
        write_image(SET / f"{number}.jpg", cv2.resize(coarse, (width, height)))
        (SET / f"{number}.txt").write_text(f"0 0.5 0.5 {box} {box}")


def test_a_named_model_keeps_its_finest_layers_and_learns_most_in_its_predictions(cli):
    model = write_staged_model("light", 8)
    write_photos([(640, 480)] * 2)
    graph = made(cli, "-from", "light")
    assert graph.last_frozen() == 1
    assert [layer.learning_rate for layer in graph.layers if layer.parameters] == [1, 1, 1, 1, 1, 5]
    spread = model.layers[3].projection.weights.value.std()
    assert graph.settings.learning_rate == pytest.approx(0.0075 * spread, rel=0.15)


def test_a_lighter_model_gets_a_larger_input_and_more_iterations(cli):
    write_photos([(640, 480)] * 2)
    write_staged_model("light", 8)
    write_staged_model("heavy", 512)
    usual = made(cli).settings
    light = made(cli, "-from", "light").settings
    heavy = made(cli, "-from", "heavy").settings
    assert (light.window, usual.window, heavy.window) == (384, 320, 320)
    assert light.width > usual.width == heavy.width
    assert light.max_batches > usual.max_batches > heavy.max_batches


def test_a_model_that_letterboxes_has_room_for_upright_and_flat_images(cli):
    write_photos([(640, 480), (480, 640)] * 5, box=0.04)
    write_staged_model("light", 8)
    shape = made(cli, "-from", "light").input_shape
    assert (shape.width, shape.height) == (736, 736)  # 640x640 pixels of each image


def test_the_schedule_follows_the_size_of_the_set(cli):
    write_photos([(64, 48)] * 10, box=0.5)
    few = made(cli).settings.max_batches
    write_photos([(64, 48)] * 200, box=0.5)
    assert few < made(cli).settings.max_batches


def test_training_that_only_harms_a_model_leaves_its_start_as_the_best(cli):
    write_squares(SET)
    cfg = made(cli, "-template", write_cfg(Path("net.cfg")), "-width", 32).path
    assert cli("train", SET, "-epochs", 100, "-srand", 1).status == 0
    start = SET / "set_pretrained.weights"
    assert cli("partial", cfg, SET / "backup/set_best.weights", start, 4).status == 0

    cfg.write_text(cfg.read_text().replace("learning_rate=0.02", "learning_rate=5"))
    result = cli("train", SET, "-epochs", 2, "-clear", "-srand", 1)
    assert "not bettered the score of the starting weights" in result.err
    assert (SET / "backup/set_best.weights").read_bytes()[20:] == start.read_bytes()[20:]

    write_squares(SET, 14)
    assert cli("new", SET, "-update").status == 0
    assert cli("train", SET, "-epochs", 2, "-srand", 1).status == 0
    assert (SET / "backup/set_best.weights").read_bytes()[20:] != start.read_bytes()[20:]
