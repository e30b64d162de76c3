"""Binary and XNOR convolutions, and the straight-through estimator, against their definitions."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pydn.backends.devices import backend_for
from pydn.errors import PydnError
from tests.networks import batch, infer, make, record, trace

NET = "width=5 height=4 channels=6"
CONV = "conv filters=4 size=3 pad=1 activation=linear"


def sign(x):
    return np.where(x > 0, 1.0, -1.0)


def binarised(weights):
    return sign(weights) * np.abs(weights).mean((1, 2, 3), keepdims=True)


def patches(x, border):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=border)
    return sliding_window_view(padded, (3, 3), (1, 2))


def scaled_sign(x):
    return sign(x) * np.abs(x).mean(-1, keepdims=True)


forms = pytest.mark.parametrize(
    ("keys", "dialect", "operand", "border"),
    [
        ("binary=1", "alexeyab", np.array, 0),
        ("xnor=1", "alexeyab", sign, -1),
        ("xnor=1", "pjreddie", sign, 0),
        ("xnor=1 xnor_input_scale=1", "alexeyab", scaled_sign, 0),
        ("xnor=1 xnor_input_scale=1", "pjreddie", scaled_sign, 0),
    ],
)


@forms
def test_forward(tmp_path, device, keys, dialect, operand, border):
    network = make(tmp_path, f"{NET} | {CONV} {keys}", dialect=dialect, backend=backend_for(device))
    x, weights = batch(network), network.graph.layers[0].projection.weights.value
    kernel = binarised(network.backend.to_host(weights))
    x[0, 1] = 0  # counts as negative
    expected = np.einsum("nyxcij,fcij->nyxf", patches(operand(x), border), kernel)
    assert infer(network, x) == pytest.approx(expected, abs=1e-5)
    assert trace(network, x)[0] == pytest.approx(expected, abs=1e-5)


@forms
def test_straight_through_estimator(tmp_path, keys, dialect, operand, border):
    network = make(tmp_path, f"{NET} | {CONV} {keys}", dialect=dialect)
    x, weights, gradients = batch(network), network.graph.layers[0].projection.weights, {}
    dy = np.random.default_rng(0).normal(size=(2, 4, 5, 4))
    dx = record(network, x, training=True, gradients=gradients).backward([(0, dy)])

    assert gradients[weights] == pytest.approx(
        np.einsum("nyxcij,nyxf->fcij", patches(operand(x), border), dy)
    )
    through = np.einsum("nyxfij,fcij->nyxc", patches(dy, 0), binarised(weights.value)[..., ::-1, ::-1])
    assert dx == pytest.approx(through * (np.abs(x) < 1) if "xnor" in keys else through)


def test_an_xnor_network_learns(tmp_path):
    network = make(
        tmp_path,
        "width=3 height=3 channels=4 batch=32 learning_rate=.05 | conv filters=16 batch_normalize=1 "
        "activation=linear | conv filters=2 size=3 xnor=1 activation=linear | softmax",
    )
    x = batch(network, 32)
    labels = (x[..., 0].sum((1, 2)) > 0).astype(int)
    for _ in range(80):
        network.train_step(x, np.eye(2)[labels])
    assert (infer(network, x)[:, 0, 0].argmax(1) == labels).mean() > 0.9


def test_bin_output_skips_the_activation_at_inference_only(tmp_path):
    network = make(tmp_path, f"{NET} | conv filters=4 xnor=1 bin_output=1 activation=relu")
    x = batch(network)
    raw = infer(network, x)
    assert raw.min() < 0
    assert network.trace(x)[0] == pytest.approx(raw)
    assert record(network, x, training=True).outputs[0] == pytest.approx(raw.clip(0))


@pytest.mark.parametrize(("dialect", "channels", "notices"), [("alexeyab", 6, 1), ("pjreddie", 3, 0)])
def test_groups(tmp_path, caplog, dialect, channels, notices):
    network = make(tmp_path, f"{NET} | {CONV} xnor=1 groups=2", dialect=dialect)
    assert network.graph.layers[0].projection.weights.shape == (4, channels, 3, 3)
    assert caplog.text.count("net.cfg:11: groups is ignored") == notices


def test_a_crnn_binarises_all_three_convolutions(tmp_path):
    network = make(tmp_path, f"{NET} | crnn output=2 hidden=3 pad=1 xnor=1 activation=linear")

    def apply(projection, x):
        return np.einsum("nyxcij,fcij->nyxf", patches(sign(x), -1), binarised(projection.weights.value))

    a, s, o = network.graph.layers[0].projections(network.graph.dialect.layout)
    h = np.zeros((2, 4, 5, 3))
    for seed in range(3):
        x = batch(network, seed=seed)
        h = apply(a, x) + apply(s, h)
        assert infer(network, x) == pytest.approx(apply(o, h))


def test_the_input_scale_needs_xnor(tmp_path):
    with pytest.raises(PydnError, match="needs xnor=1"):
        make(tmp_path, f"{NET} | {CONV} xnor_input_scale=1")
