"""Whole networks on a GPU: precision, what crosses to the host, memory, and threads."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pydn
from pydn.backends.cuda import convolution
from pydn.backends.cuda.backend import CudaBackend
from pydn.backends.loss_scale import LossScale
from pydn.backends.precision import Precision
from pydn.backends.reference import Backend
from pydn.network.trainer import DivergedError
from pydn.tasks.detector.predict import Criteria, Detector
from tests.networks import infer, make
from tests.tiny_detector import write_model

SMOOTH = (
    "width=12 height=12 channels=3 batch=8 learning_rate=0.1 decay=0"
    " | conv filters=16 size=3 pad=1 activation=mish"
    " | conv filters=16 size=3 stride=2 activation=swish groups=2"
    " | conv filters=4 activation=linear | avgpool | cost {cost}"
)
X = np.random.default_rng(0).random((8, 12, 12, 3), np.float32)
TRUTH = np.random.default_rng(1).random((8, 4), np.float32)


def smooth(folder, backend, cost=""):
    return make(folder, SMOOTH.format(cost=cost), backend=backend)


def weights(network):
    return np.concatenate([network.backend.to_host(p.value).ravel() for p in network.graph.parameters])


def gradient(network, truth=TRUTH):
    """The optimiser's velocity after one step."""
    network.train_step(X, truth)
    buffers = network.trainer.optimiser.buffers.values()
    return np.concatenate([network.backend.to_host(velocity).ravel() for (velocity,) in buffers])


def error(got, want):
    return np.abs(got - want).max() / np.abs(want).max()


@pytest.fixture
def rounding(cuda, monkeypatch):
    monkeypatch.setattr(convolution, "LEAST_ROUNDED", 0)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("TF32", 3e-3), ("float16", 3e-3)])
def test_each_precision_has_its_tolerance(rounding, tmp_path, precision, tolerance):
    network, exact = smooth(tmp_path, CudaBackend(0, Precision(precision))), smooth(tmp_path, Backend())
    assert error(infer(network, X), infer(exact, X)) < tolerance
    assert error(gradient(network), gradient(exact)) < tolerance


@pytest.mark.parametrize("precision", [Precision.TF32, Precision.FLOAT16])
def test_only_large_products_are_rounded(double, tmp_path, monkeypatch, precision):
    want = gradient(smooth(tmp_path, Backend()))
    for least, is_rounded in ((1 << 22, False), (1 << 16, True)):
        monkeypatch.setattr(convolution, "LEAST_ROUNDED", least)
        assert (error(gradient(smooth(tmp_path, CudaBackend(0, precision))), want) > 1e-5) == is_rounded


@pytest.mark.parametrize(("scale", "is_accurate"), [(1.0, False), (2.0**16, True)])
def test_loss_scaling_keeps_small_gradients(rounding, tmp_path, scale, is_accurate):
    network = smooth(tmp_path, CudaBackend(0, Precision.FLOAT16), cost="scale=1e-5")
    network.backend.loss_scale.value = scale
    assert (
        error(gradient(network), gradient(smooth(tmp_path, Backend(), cost="scale=1e-5"))) < 3e-3
    ) == is_accurate


def test_a_step_that_overflows_is_done_again_at_a_lower_scale(rounding, tmp_path):
    network = smooth(tmp_path, CudaBackend(0, Precision.FLOAT16))
    assert error(gradient(network, 1e5 * TRUTH), gradient(smooth(tmp_path, Backend()), 1e5 * TRUTH)) < 3e-3
    assert network.backend.loss_scale.value < LossScale.value
    before = weights(network)
    with pytest.raises(DivergedError):
        network.train_step(X * np.nan, TRUTH)
    np.testing.assert_array_equal(weights(network), before)


def test_the_loss_scale_grows_back():
    scale = LossScale(4)
    for _ in range(2000):
        scale.note_success()
    assert scale.value == 16


def test_a_frame_goes_in_as_bytes_and_only_candidates_come_out(double, tmp_path):
    write_model(tmp_path)
    net = pydn.load(tmp_path / "tiny.cfg", tmp_path / "tiny.weights", device="cuda")
    (head,), frame = (
        net._engine.graph.detectors,
        np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype=np.uint8),
    )
    want = pydn.load(tmp_path / "tiny.cfg", tmp_path / "tiny.weights", device="numpy").detect(frame, nms=0)
    for _ in range(3):
        double.uploads, double.downloads, double.launches = [], [], []
        found = net.detect(frame, nms=0)
    np.testing.assert_allclose([one.box for one in found], [one.box for one in want], atol=1e-3)
    grid = 3 * sum(net._engine.graph.input_shape.sides)
    assert double.uploads == [(np.float32, grid), (np.uint8, frame.size)]
    candidates = len({one.box for one in found})
    assert candidates
    total, slots, values = (size for _, size in double.downloads)
    assert (total, values) == (1, slots * (5 + head.classes))
    assert candidates <= slots < net._engine.graph.shapes[head.index].size / (5 + head.classes)
    assert double.launches == ["interpolate", "graph", "screen"]


def test_a_detector_trains_on_bytes_and_downloads_little_but_boxes(double, tmp_path):
    description = (
        "width=16 height=16 channels=3 | conv filters=85 size=3 pad=1 activation=linear | yolo classes=80"
    )
    network, x = make(tmp_path, description, backend=CudaBackend()), np.zeros((2, 16, 16, 3), np.uint8)
    double.uploads, double.downloads = [], []
    network.train_step(x, [[(3, 0.5, 0.5, 0.9, 0.9)]] * 2)
    assert max(double.uploads, key=lambda upload: upload[1]) == (np.uint8, x.size)
    assert sum(size for _, size in double.downloads) < 5 * 2 * 16 * 16


def test_attention_and_the_heads_without_anchors_match_the_reference(cuda, tmp_path):
    description = (
        "width=12 height=12 channels=3 | conv filters=8 stride=2 | conv filters=8"
        " | self_attention layers=0,1,0 heads=2"
        " | conv filters=14 activation=linear | anchor_free classes=2 bins=3 stride=2"
        " | conv filters=7 activation=linear | yolox classes=2 stride=2"
    )
    networks = [make(tmp_path, description, backend=backend) for backend in (CudaBackend(), Backend())]
    image = (255 * X[0]).astype(np.uint8)
    found = [Detector(network, "ab").detect(image, Criteria(0.1, nms=0)).detections for network in networks]
    assert found[1]
    np.testing.assert_allclose(*([one.confidence for one in own] for own in found), atol=1e-5)
    assert error(*(gradient(network, [[(1, 0.4, 0.5, 0.3, 0.6)]] * 8) for network in networks)) < 1e-4


def test_running_out_of_memory_splits_the_mini_batch(double, tmp_path, caplog):
    network = smooth(tmp_path, CudaBackend())
    gc.collect()
    double.free = double.used + 200_000
    got = gradient(network)
    assert len(network.trainer.mini_batches.members) > 1
    assert "would not fit in memory" in caplog.text
    assert error(got, gradient(smooth(tmp_path, Backend()))) < 1e-5

    caplog.clear()
    network.train_step(X, TRUTH)
    assert not caplog.text

    before, double.free = weights(network), double.used + 35_000
    with pytest.raises(pydn.PydnError, match="one sample at a time ran out of memory"):
        network.train_step(X, TRUTH)
    np.testing.assert_array_equal(weights(network), before)


def test_a_card_that_would_spill_to_the_host_is_held_to_its_free_memory(double):
    gc.collect()
    double.taken = double.memory - double.used - (40 << 20)
    backend = CudaBackend()
    assert backend.memory() < double.used + (40 << 20)
    with pytest.raises(MemoryError):
        backend.empty(4 << 20)


def test_any_thread_can_use_a_network_on_the_second_card(double, tmp_path):
    description = "width=8 height=8 channels=3 | conv filters=6 activation=linear | yolo classes=1"
    detector = Detector(make(tmp_path, description, backend=CudaBackend(1)), ["thing"], letterbox=True)
    image = np.zeros((10, 20, 3), np.uint8)
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as runner:
        fitted = reader.submit(detector.prepare, image).result()
        found = runner.submit(detector.detect, image, Criteria(0.1), fitted).result()
    assert found.detections and found == detector.detect(image, Criteria(0.1))


@pytest.mark.parametrize("layer", ["lstm output=5", "lstm output=5 batch_normalize=1", "gru output=5"])
def test_recurrent_training_matches_the_reference(cuda, tmp_path, layer):
    description = (
        f"inputs=4 batch=3 time_steps=5 adam=1 | {layer} | connected output=4 activation=linear | softmax"
    )
    x = np.eye(4, dtype=np.float32)[np.random.default_rng(0).integers(4, size=18)]
    losses = [
        [network.train_step(x[:15, None, None], x[3:]) for _ in range(4)]
        for network in (
            make(tmp_path, description, backend=backend) for backend in (CudaBackend(), Backend())
        )
    ]
    np.testing.assert_allclose(*losses, rtol=1e-4)
