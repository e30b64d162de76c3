"""`pydn new -from` a model as an export leaves it: without batch norm, and with any of today's heads."""

import re
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.backends.reference import Backend
from pydn.network.loading import load_network
from pydn.vision.images import read_image
from tests.networks import batch, infer, make, record, scrambled
from tests.squares import write_squares

SET = Path("set")
BODY = (
    "width=64 height=64 channels=3 | conv filters=8 size=4 stride=4 activation=swish"
    " | conv filters=8 size=3 pad=1 stride=2 groups=8 activation=swish"
    " | self_attention layers=1,1,1 heads=2 | shortcut from=1"
)
LINEAR = "activation=linear"
CLASSES = f"route layers=3 | conv filters=3 {LINEAR}"
HEADS = {
    "v5": "conv filters=8 activation=logistic | yolo classes=3 anchors=16,16 new_coords=1 scale_x_y=2",
    "v8": f"conv filters=16 {LINEAR} | {CLASSES} | route layers=4,6 | anchor_free classes=3 bins=4 stride=8",
    "26": f"conv filters=4 {LINEAR} | {CLASSES} | route layers=4,6 | anchor_free classes=3 bins=1 stride=8",
    "X": f"conv filters=5 {LINEAR} | {CLASSES} | route layers=4,6 | yolox classes=3 stride=8",
}


@pytest.fixture(params=HEADS)
def networks(request, cli):
    """The model, and the start of a project whose first class is the model's last."""
    write_squares(SET)
    (SET / "set.names").write_text("owl\nnew\n")
    source = scrambled(make(Path(), f"{BODY} | {HEADS[request.param]}", backend=Backend()))
    source.save(Path("net.weights"))
    Path("net.names").write_text("cat\ndog\nowl\n")
    result = cli("new", SET, "-from", "net.cfg", "-width", 64, "-height", 64)
    assert result.status == 0, result.err
    (weights,) = SET.glob("*.weights")
    return source, load_network(SET / "set.cfg", weights, Backend())


def decoded(network, x):
    with network.infer(x, network.results) as (y,):
        return network.graph.detectors[0].decode_all(network.inference_pass(1, network.graph.input_shape), y)


def test_the_project_starts_with_the_models_boxes_and_known_classes(networks):
    source, start = networks
    x = batch(source)
    (boxes, scores), (kept_boxes, kept_scores) = decoded(source, x), decoded(start, x)
    np.testing.assert_allclose(kept_boxes, boxes, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(kept_scores[..., 0], scores[..., 2], atol=1e-5)
    assert kept_scores.shape[-1] == 2


def test_batch_norm_is_back_and_changes_little_on_the_projects_images(networks):
    _, start = networks
    assert [layer.index for layer in start.graph.layers if getattr(layer, "batch_normalize", 0)] == [0, 1]
    x = np.stack([read_image(path) for path in sorted(SET.glob("**/*.png"))]) / np.float32(255)
    at_inference = infer(start, x)
    in_training = record(start, x, training=True).outputs[len(start.graph.layers) - 1]
    assert abs(in_training - at_inference).mean() < 0.1 * at_inference.std()


def test_it_trains(networks, cli):
    cfg = SET / "set.cfg"
    cfg.write_text(re.sub(r"max_batches=\d+", "max_batches=3", cfg.read_text()))
    result = cli("train", SET)
    assert result.status == 0, result.err
    trained = pydn.load(cfg, SET / "backup/set_final.weights", device="numpy")._engine.graph
    for before, after in zip(networks[1].graph.layers, trained.layers, strict=True):
        pairs = zip(before.parameters, after.parameters, strict=True)
        has_changed = any(not np.array_equal(old.value, new.value) for old, new in pairs)
        assert has_changed == (after.has_parameters and after.index > trained.last_frozen())
