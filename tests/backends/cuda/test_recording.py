"""Training from recorded passes gives the same bits as training from plain ones, in few launches."""

import copy
import gc

import numpy as np
import pytest

from pydn.backends.cuda import convolution
from pydn.backends.cuda.backend import CudaBackend
from pydn.network.trainer import DivergedError
from tests.networks import infer, make

CONV = "conv filters=8 size=3 pad=1 batch_normalize=1"
DETECTOR = (
    f"{CONV} activation=mish {{first}} | {CONV} activation=leaky | shortcut from=0 activation=leaky"
    " | route layers=-1 groups=2 group_id=1 | maxpool size=2 stride=2 | upsample | route layers=-1,2"
    " | conv filters=7 activation=linear | yolo classes=2 anchors=4,4"
)
CLASSIFIER = (
    f"{CONV} activation=elu | avgpool | conv filters=8 activation=logistic | scale_channels from=0"
    " | sam from=0 | shortcut from=0 weights_type=per_channel | local_avgpool size=2 stride=2"
    " | activation activation=tanh | maxpool maxpool_depth=1 out_channels=3"
    " | {more}connected output=2 activation=linear | softmax | cost"
)
WITHOUT_ANCHORS = (
    f"{CONV} activation=swish | conv filters=8{{more}}"
    " | conv filters=14 activation=linear | anchor_free classes=2 bins=3 stride=1"
    " | conv filters=7 stride=2 activation=linear | yolox classes=2 stride=2"
)
NETWORKS = {
    "without anchors": ("", WITHOUT_ANCHORS.format(more="")),
    "with attention": ("", WITHOUT_ANCHORS.format(more=" | self_attention layers=0,1,0 heads=2")),
    "a detector": ("", DETECTOR.format(first="")),
    "in three mini-batches": ("subdivisions=3 adam=1", DETECTOR.format(first="")),
    "frozen until the third step": ("", DETECTOR.format(first="stopbackward=3")),
    "with a frozen stem": ("", DETECTOR.format(first="stopbackward=1")),
    "a classifier": ("", CLASSIFIER.format(more="")),
    "with dropout": ("", CLASSIFIER.format(more="dropout probability=0.3 | ")),
}


def network_named(name, folder):
    settings, layers = NETWORKS[name]
    description = f"width=8 height=8 channels=3 batch=6 learning_rate=0.01 {settings} | {layers}"
    return make(folder, description, backend=CudaBackend())


def step(network, number, side=8, gain=1):
    rng = np.random.default_rng(number)
    x = gain * rng.random((6, side, side, 3), np.float32)
    classes = rng.integers(2, size=6)
    if network.graph.detectors:
        return network.train_step(x, [[(one, *rng.uniform(0.3, 0.6, 4))] for one in classes])
    return network.train_step(x, np.eye(2)[classes])


def assert_same_as_plain(name, folder, monkeypatch, schedule):
    results = []
    for records in (True, False):
        network = network_named(name, folder)
        if not records:
            monkeypatch.setattr(network.backend, "recorder", lambda: None)
        losses = schedule(network)
        weights = [network.backend.to_host(parameter.value).ravel() for parameter in network.graph.parameters]
        results.append(np.concatenate([losses, *weights]))
    assert np.isfinite(results[0]).all()
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("least_for_cudnn", [0, convolution.LEAST_FOR_CUDNN])
@pytest.mark.parametrize("name", NETWORKS)
def test_recorded_steps_equal_plain_ones(cuda, tmp_path, monkeypatch, name, least_for_cudnn):
    monkeypatch.setattr(convolution, "LEAST_FOR_CUDNN", least_for_cudnn)
    assert_same_as_plain(name, tmp_path, monkeypatch, lambda network: [step(network, n) for n in range(6)])


def test_a_recording_outlives_nothing_that_it_depends_on(cuda, tmp_path, monkeypatch):
    def schedule(network):
        losses = [step(network, n, side) for n, side in enumerate((8, 8, 8, 12, 12, 8, 8))]
        with pytest.raises(DivergedError):
            step(network, 0, gain=np.nan)
        losses += [step(network, 7), infer(network, np.ones((1, 8, 8, 3), np.float32)).sum()]
        losses += [step(network, 8), step(network, 9)]
        for parameter in network.graph.parameters:
            parameter.value = parameter.value / 2
        network.weights_changed()
        return [*losses, step(network, 10), step(network, 11)]

    assert_same_as_plain("a detector", tmp_path, monkeypatch, schedule)


def test_a_recording_gives_its_memory_back(cuda, tmp_path):
    network = network_named("a detector", tmp_path)
    pool = network.backend.xp.get_default_memory_pool()
    step(network, 0)
    gc.collect()
    before = pool.used_bytes()
    step(network, 1)
    assert pool.used_bytes() > before
    network.weights_changed()
    assert pool.used_bytes() == before


def test_a_copy_of_a_network_records_for_itself(cuda, tmp_path):
    network = network_named("a detector", tmp_path)
    for number in range(3):
        step(network, number)
    twin = copy.deepcopy(network)
    assert [step(twin, n) for n in range(3)] == [step(network, n) for n in range(3)]


@pytest.mark.parametrize("name", ["a detector", "a classifier"])
def test_a_step_is_two_graphs_and_four_kernels(double, tmp_path, name):
    network = network_named(name, tmp_path)
    for number in range(3):
        double.launches = []
        step(network, number)
    assert double.launches == ["accumulate", "graph", "graph", "accumulate", "find_infinite", "sgd"]


@pytest.mark.parametrize(
    ("libraries", "has_cudnn"), [(("cublas", "cudart", "cudnn"), True), (("cublas",), False)]
)
def test_cudnn_is_used_where_it_is_installed(double, tmp_path, monkeypatch, libraries, has_cudnn):
    monkeypatch.setattr(convolution, "LEAST_FOR_CUDNN", 0)
    double.libraries = libraries
    step(network_named("a detector", tmp_path), 0)
    assert ({"conv_fprop", "conv_dgrad", "conv_wgrad"} <= set(double.launches)) == has_cudnn
    assert ("unfold" in double.launches) != has_cudnn
