"""Exported graphs, run by ONNX Runtime and by OpenCV, against pydn's reference backend."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from pydn.backends import ops
from pydn.backends.activations import ACTIVATIONS
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.layers.convolutional import Convolutional
from pydn.network.export.model import write_model
from pydn.network.export.recording import record
from pydn.network.loading import load_network
from tests.networks import batch, make, scrambled

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "conformance/cases").glob("*/*/net.cfg"))
REFUSED = [case for case in CASES if case.name.startswith(("seq_", "implicit"))]
EXPORTED = [case for case in CASES if case not in REFUSED and not case.name.startswith("train_")]
SMALL = "width=12 height=8 channels=3"


def cases(chosen):
    return pytest.mark.parametrize("case", chosen, ids=lambda case: f"{case.parent.name}/{case.name}")


def load(case):
    return load_network(case / "net.cfg", case / "net.weights", Backend())


def small(tmp_path, description, **options):
    return scrambled(make(tmp_path, f"{SMALL} | {description}", backend=Backend(), **options))


def export(network, tmp_path, decode=False):
    path = tmp_path / "net.onnx"
    write_model(path, "net", record(network, decode=decode), {})
    onnx.checker.check_model(path, full_check=True)
    return path


def by_onnxruntime(path, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, {"input": x})


def by_opencv(path, x):
    net = cv2.dnn.readNetFromONNX(str(path))
    net.setInput(x)
    return net.forward([output.name for output in onnx.load(path).graph.output])


RUNTIMES = [by_onnxruntime, *[by_opencv] * (int(cv2.__version__.partition(".")[0]) >= 5)]


def assert_runs_as(path, network, x, wanted):
    planar = np.ascontiguousarray(x.transpose(0, 3, 1, 2))
    for run in RUNTIMES:
        outputs = run(path, planar if network.graph.input_shape.is_image else planar[..., 0, 0])
        for got, want in zip(outputs, wanted, strict=True):
            assert len(got) == len(x), run.__name__
            assert np.abs(got.reshape(want.shape) - want).max() <= 1e-4 * np.abs(want).max(), run.__name__


def assert_exports(network, tmp_path, rows=3):
    x = batch(network, rows)
    with network.outputs(x) as outputs:
        wanted = [network.backend.export(output) for output in outputs]
    assert_runs_as(export(network, tmp_path), network, x, wanted)


def kinds(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


@cases(EXPORTED)
def test_every_layer_of_the_conformance_cases(case, tmp_path):
    """The network is also cut after each layer whose output the next one does not take."""
    network = load(case)
    layers = network.graph.layers
    for end in range(len(layers), 0, -1):
        if end == len(layers) or not any(end - 1 in layer.sources for layer in layers[end : end + 1]):
            network.graph.layers = layers[:end]
            vars(network).pop("results", None)
            assert_exports(network, tmp_path)


@cases([case for case in EXPORTED if "boxes" in np.load(case / "expect.npz") and "tree" not in case.name])
def test_decoded_boxes_and_scores_are_the_detectors(case, tmp_path):
    assert_decodes(load(case), tmp_path)


@pytest.mark.parametrize(
    "head",
    [
        "conv filters=22 activation=linear | anchor_free classes=2 bins=5 stride=2",
        "conv filters=6 activation=linear | anchor_free classes=2 bins=1 stride=2",
        "conv filters=7 activation=linear | yolox classes=2 stride=2",
    ],
)
def test_attention_and_the_heads_without_anchors(head, tmp_path):
    sources = "conv filters=4 stride=2 | conv filters=4 | conv filters=6"
    network = small(tmp_path, f"{sources} | self_attention layers=0,1,2 heads=2 | {head}")
    assert_exports(network, tmp_path)
    assert_decodes(network, tmp_path)


def assert_decodes(network, tmp_path):
    x, run = batch(network), network.inference_pass(1, network.graph.input_shape)
    with network.infer(x, network.results) as maps:
        heads = list(zip(network.graph.detectors, maps, strict=True))
        found = [[head.decode(run, y[row], -np.inf) for head, y in heads] for row in range(len(x))]
    boxes = np.stack([np.concatenate([head.boxes for head in row]) for row in found])
    scores = np.stack([np.concatenate([head.scores for head in row]) for row in found])
    assert_runs_as(export(network, tmp_path, decode=True), network, x, [boxes, scores])


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation(activation, tmp_path):
    assert_exports(small(tmp_path, f"conv filters=4 activation={activation}"), tmp_path)


@pytest.mark.parametrize("rows", [1, 7, 8])
def test_any_batch(rows, tmp_path):
    network = small(
        tmp_path, "conv filters=28 activation=leaky | reorg stride=2 | connected output=7 | softmax"
    )
    assert_exports(network, tmp_path, rows)


def test_a_detector_stays_nchw_in_forms_that_runtimes_fuse(tmp_path):
    network = small(
        tmp_path,
        "conv filters=8 size=3 pad=1 batch_normalize=1 activation=mish | route layers=-1 groups=2 group_id=1"
        "| conv filters=8 activation=leaky | shortcut from=0 | maxpool size=2 stride=2 | upsample stride=2"
        "| route layers=-1,0 | conv filters=14 activation=linear | yolo classes=2 num=2 scale_x_y=1.1",
    )
    found = kinds(export(network, tmp_path))
    assert [found[kind] for kind in ("Conv", "Softplus", "LeakyRelu", "Sigmoid", "Resize")] == [3, 1, 1, 1, 1]
    assert not found.keys() & {"Transpose", "BatchNormalization", "Exp", "Gather", "Mish"}


def test_a_classifier_is_plain(tmp_path):
    network = small(tmp_path, "conv filters=5 activation=swish | avgpool | softmax")
    found = kinds(export(network, tmp_path))
    assert found.keys() - {"Reshape"} == {"Conv", "Sigmoid", "Mul", "GlobalAveragePool", "Softmax"}


@cases(REFUSED)
def test_a_layer_without_an_onnx_form_is_refused_by_name(case):
    refusal = r"net.cfg:\d+: layer \d \[(c?rnn|gru|(conv_)?lstm|implicit)\] cannot be exported"
    with pytest.raises(PydnError, match=refusal):
        record(load(case), decode=False)


def test_an_unknown_op_is_refused_even_if_its_parent_is_known(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Twisted(ops.Convolve):
        pass

    def lower(layer, lowering, x, plain=Convolutional.lower):
        node = plain(layer, lowering, x)
        return replace(node, op=Twisted(node.op.filters, node.op.window))

    monkeypatch.setattr(Convolutional, "lower", lower)
    with pytest.raises(PydnError, match=r"layer 1 \[convolutional\] .* needs the op Twisted"):
        record(small(tmp_path, "maxpool | conv filters=2"), decode=False)


def test_a_tree_of_classes_is_not_decoded():
    (case,) = (case for case in CASES if case.name == "region_tree")
    with pytest.raises(PydnError, match=r"\[region\] .* Leave out decode=True"):
        record(load(case), decode=True)
