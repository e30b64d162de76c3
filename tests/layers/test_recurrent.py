import numpy as np
import pytest

from pydn.backends.cpu.backend import CpuBackend
from pydn.backends.devices import backend_for
from pydn.backends.precision import Precision
from pydn.errors import PydnError
from tests.networks import batch, infer, make, record, scrambled, trace

MAP = "width=3 height=2 channels=2"
LAYERS = [
    "rnn output=3 hidden=4 shortcut=1 batch_normalize=1",
    "lstm output=3",
    "gru output=3 batch_normalize=1",
    "crnn output=2 hidden=3 pad=1",
    "conv_lstm output=2 pad=1 peephole=1",
    "conv_lstm output=2 pad=1 bottleneck=1",
    "history history_size=3",
]
STACKS = [
    "connected output=4 | gru output=5 tanh=1 | gru output=5 tanh=1 | shortcut from=-2 | connected output=3",
    "rnn output=5 hidden=5 activation=leaky | rnn output=5 hidden=5 | rnn output=5 hidden=5 shortcut=1",
    "crnn output=2 hidden=2 pad=1 | crnn output=2 hidden=2 pad=1 xnor=1 | route layers=0,1",
]


@pytest.mark.parametrize(
    "layer",
    [
        "lstm output=12",
        "gru output=12",
        "rnn output=12 hidden=12 activation=tanh",
        "crnn output=12 hidden=12 size=1 activation=tanh",
        "conv_lstm output=12 size=1",
    ],
)
def test_it_learns_to_repeat_the_input_of_two_steps_ago(tmp_path, layer):
    steps, streams, rng = 6, 16, np.random.default_rng(0)
    network = make(
        tmp_path,
        f"width=1 height=1 channels=2 time_steps={steps} batch={streams} adam=1 learning_rate=.03 decay=0 "
        f"| {layer} | connected output=2 activation=linear | softmax",
    )

    def sequences():
        network.reset_state()
        bits = rng.integers(2, size=(steps, streams))
        return np.eye(2)[bits].reshape(-1, 1, 1, 2), np.pad(bits, [(2, 0), (0, 0)])[:steps].ravel()

    for _ in range(120):
        x, earlier = sequences()
        network.train_step(x, np.eye(2)[earlier])
    x, earlier = sequences()
    assert (infer(network, x)[:, 0, 0].argmax(1) == earlier).all()  # with no memory, two in three are right


@pytest.mark.parametrize("layer", LAYERS + STACKS)
def test_steps_one_by_one_equal_a_whole_sequence(tmp_path, device, layer):
    network = scrambled(make(tmp_path, f"{MAP} time_steps=4 | {layer}", backend=backend_for(device)))
    x = batch(network, 4 * 3)
    whole = infer(network, x)
    network.reset_state()
    first, second, third, fourth = np.split(x, 4)
    steps = [infer(network, first), trace(network, second)[-1], infer(network, third), infer(network, fourth)]
    assert np.concatenate(steps) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize("layer", LAYERS)
def test_one_stream_can_be_reset(tmp_path, layer):
    network = scrambled(make(tmp_path, f"{MAP} | {layer}"))
    x = batch(network, 3)
    fresh, remembering = infer(network, x), infer(network, x)
    assert not np.allclose(fresh[1], remembering[1])

    network.reset_state()
    (traced,) = network.trace(x)
    network.reset_state(np.array([1]))
    assert traced == pytest.approx(fresh)
    assert infer(network, x) == pytest.approx(np.stack([remembering[0], fresh[1], remembering[2]]))


@pytest.mark.parametrize("layer", LAYERS)
def test_another_number_of_streams_starts_afresh(tmp_path, layer):
    network = make(tmp_path, f"{MAP} | {layer}")
    x = batch(network, 3)
    fresh = infer(network, x)
    assert infer(network, x[:2]) == pytest.approx(fresh[:2])


@pytest.mark.parametrize(("layer", "carries"), [("lstm", True), ("gru", True), ("rnn hidden=3", False)])
def test_state_between_training_batches(tmp_path, layer, carries):
    net = "inputs=2 time_steps=2 batch=4 subdivisions=2 learning_rate=0"
    network = make(tmp_path, f"{net} | {layer} output=3 | cost")
    x, truth = batch(network, 8), np.ones((8, 3))
    first = network.train_step(x, truth)
    assert (network.train_step(x, truth) != first) == carries
    assert not network.states, "training must not disturb inference"
    network.reset_state(np.arange(4))
    assert network.train_step(x, truth) == first


def test_each_time_step_is_normalised_by_its_own_statistics(tmp_path):
    sequence, single = (
        make(tmp_path, f"inputs=2 time_steps={steps} | lstm output=3 batch_normalize=1") for steps in (3, 1)
    )
    x = batch(sequence, 12)
    first_step = record(single, x[:4], training=True).outputs[0]
    assert record(sequence, x, training=True).outputs[0][:4] == pytest.approx(first_step)


@pytest.mark.parametrize(("dialect", "width", "notices"), [("alexeyab", 5, 0), ("pjreddie", 3, 1)])
def test_hidden(tmp_path, caplog, dialect, width, notices):
    network = make(tmp_path, "inputs=2 | rnn output=3 hidden=5 logistic=1", dialect=dialect)
    assert network.graph.layers[0].recurring.weights.shape == (width, width)
    assert caplog.text.count("net.cfg:5: hidden is ignored") == notices
    assert caplog.text.count("net.cfg:6: logistic is ignored") == notices


def test_the_cell_is_clamped(tmp_path):
    network = make(tmp_path, f"{MAP} | conv_lstm output=2 pad=1 state_constrain=.05")
    infer(network, batch(network))
    _, cell = network.states[0]
    assert np.abs(cell).max() == 0.05


def test_convolutions_must_keep_the_size(tmp_path):
    with pytest.raises(PydnError, match="odd size and pad=1"):
        make(tmp_path, f"{MAP} | crnn output=2 hidden=2")


@pytest.mark.parametrize(
    "layer",
    [
        "lstm output=21",
        "lstm output=70",
        "gru output=21",
        "gru output=70 tanh=1",
        "gru output=2",
        "rnn output=21 hidden=9",
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("precision", "tolerance"), [(Precision.FLOAT32, 1e-4), (Precision.BFLOAT16, 5e-2)])
def test_the_tuned_backend_gives_the_references_outputs_and_gradients(
    tmp_path, layer, threads, precision, tolerance
):
    results = []
    for backend in (backend_for("numpy"), CpuBackend(threads, precision)):
        network = scrambled(make(tmp_path, f"inputs=12 time_steps=5 | {layer}", backend=backend))
        network.trace(batch(network, 35, seed=3))  # a state to start from
        gradients = {}
        tape = record(network, batch(network, 35), training=True, states=network.states, gradients=gradients)
        y = tape.outputs[0].copy()
        dx = tape.backward([(0, np.cos(7 * y))])
        results.append([y, dx, *network.states[0], *(gradients[p] for p in network.graph.parameters)])
    for want, got in zip(*results, strict=True):
        np.testing.assert_allclose(got, want, atol=tolerance * abs(want).max())
