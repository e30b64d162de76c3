"""The update rules, and the keys that hold layers back from them."""

from collections import Counter

import numpy as np
import pytest

from pydn.backends.reference import Backend
from pydn.errors import PydnError
from tests.networks import batch, infer, make, scrambled, values

LINEAR = "connected output=2 activation=linear | cost"
TRUTH = np.random.default_rng(0).normal(size=(4, 2))


def linear_gradients(x, weights, biases):
    error = x[:, 0, 0] @ weights.T + biases - TRUTH
    return [error.T @ x[:, 0, 0], error.sum(0)]


def linear_values(network):
    return [values(network)[0, name] for name in ("weights", "biases")]


def assert_linear_values(network, expected):
    for got, want in zip(linear_values(network), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-9)


@pytest.mark.parametrize("subdivisions", [1, 2, 3])
def test_sgd(tmp_path, subdivisions):
    net = f"inputs=3 batch=4 subdivisions={subdivisions} learning_rate=.1 momentum=.8 decay=.05"
    network = scrambled(make(tmp_path, f"{net} | {LINEAR}"))
    x, (w, b), w_velocity, b_velocity = batch(network, 4), linear_values(network), 0, 0
    for _ in range(3):
        loss = np.square(x[:, 0, 0] @ w.T + b - TRUTH).sum() / 4
        dw, db = linear_gradients(x, w, b)
        w_velocity, b_velocity = 0.8 * w_velocity + dw + 0.05 * 4 * w, 0.8 * b_velocity + db
        w, b = w - 0.1 / 4 * w_velocity, b - 0.1 / 4 * b_velocity
        assert network.train_step(x, TRUTH) == pytest.approx(loss)
    assert_linear_values(network, [w, b])


def test_adam(tmp_path):
    net = "inputs=3 batch=4 adam=1 B1=.7 B2=.9 eps=.01 learning_rate=.1 decay=.05"
    network = scrambled(make(tmp_path, f"{net} | {LINEAR}"))
    x, expected, m, v = batch(network, 4), linear_values(network), [0, 0], [0, 0]
    for t in (1, 2, 3):
        for i, gradient in enumerate(linear_gradients(x, *expected)):
            g = gradient + 0.05 * 4 * expected[i]
            m[i], v[i] = 0.7 * m[i] + 0.3 * g, 0.9 * v[i] + 0.1 * g**2
            expected[i] -= 0.1 * m[i] / (1 - 0.7**t) / (np.sqrt(v[i] / (1 - 0.9**t)) + 0.01)
        network.train_step(x, TRUTH)
    assert_linear_values(network, expected)


@pytest.mark.parametrize("adam", [0, 1])
def test_decoupled_decay_shrinks_the_weights_beside_their_step(tmp_path, adam):
    net = f"inputs=3 batch=4 adam={adam} learning_rate=.1 decay=0"
    plain, decaying = (scrambled(make(tmp_path, f"{net} decoupled_decay={d} | {LINEAR}")) for d in (0, 0.5))
    x, (first_w, _) = batch(plain, 4), linear_values(plain)
    plain.train_step(x, TRUTH)
    decaying.train_step(x, TRUTH)
    w, b = linear_values(plain)
    assert_linear_values(decaying, [w - 0.1 * 0.5 * first_w, b])


def three_layers(folder, middle="", net="decay=0", **options):
    conv = "conv filters=2 batch_normalize=1 activation=tanh"
    layers = f"{conv} | {conv} {middle} | {conv} | avgpool | cost"
    return make(folder, f"width=3 height=3 channels=2 batch=4 {net} | {layers}", **options)


def step(network):
    """How much one update changes each parameter."""
    before = values(network)
    network.train_step(batch(network, 4), TRUTH)
    return {key: value - before[key] for key, value in values(network).items()}


def moved(changes, name="weights"):
    return [layer for layer in range(3) if changes[layer, name].any()]


def test_a_layers_learning_rate(tmp_path):
    plain, scaled = (step(three_layers(tmp_path, keys)) for keys in ("", "learning_rate=.25"))
    for name in ("weights", "biases", "scales"):
        for layer, factor in enumerate((1, 0.25, 1)):
            assert scaled[layer, name] == pytest.approx(factor * plain[layer, name])
    assert moved(plain) == [0, 1, 2]


@pytest.mark.parametrize(
    ("keys", "learning"),
    [
        ("stopbackward=1", [[2], [2], [2]]),
        ("stopbackward=3", [[2], [2], [0, 1, 2]]),
        ("onlyforward=1", [[2], [2], [2]]),
        ("train_only_bn=1", [[2], [2], [2]]),
        ("learning_rate=0", [[0, 2], [0, 2], [0, 2]]),
        ("dont_update=1", [[0, 2], [0, 2], [0, 2]]),
        ("dont_update=2", [[0, 2], [0, 2], [0, 1, 2]]),
        ("burnin_update=2", [[0, 2], [0, 1, 2], [0, 1, 2]]),
    ],
)
def test_which_layers_learn_at_each_iteration(tmp_path, keys, learning):
    network = three_layers(tmp_path, keys, "decay=0 burn_in=1")
    assert [moved(step(network)) for _ in learning] == learning


@pytest.mark.parametrize(
    ("keys", "dialect", "decaying", "tracking"),
    [
        ("stopbackward=1", "alexeyab", [2], [2]),
        ("stopbackward=1", "pjreddie", [0, 1, 2], [0, 1, 2]),
        ("onlyforward=1", "alexeyab", [0, 1, 2], [0, 1, 2]),
        ("train_only_bn=1", "alexeyab", [2], [0, 1, 2]),
        ("dont_update=1", "alexeyab", [0, 2], [0, 1, 2]),
    ],
)
def test_decay_and_statistics_of_layers_held_back(tmp_path, keys, dialect, decaying, tracking):
    changes = step(three_layers(tmp_path, keys, "decay=.1", dialect=dialect))
    assert (moved(changes), moved(changes, "rolling means")) == (decaying, tracking)


class Counting(Backend):
    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def convolve_input_gradient(self, *arguments):
        self.calls["input"] += 1
        return super().convolve_input_gradient(*arguments)

    def convolve_weight_gradient(self, *arguments):
        self.calls["weights"] += 1
        return super().convolve_weight_gradient(*arguments)


@pytest.mark.parametrize("dialect", ["alexeyab", "pjreddie"])
@pytest.mark.parametrize(
    ("keys", "inputs", "weights"), [("", 2, 3), ("stopbackward=1", 0, 1), ("dont_update=1", 2, 2)]
)
def test_no_gradient_is_computed_in_vain(tmp_path, dialect, keys, inputs, weights):
    network = three_layers(tmp_path, keys, backend=Counting(), dialect=dialect)
    step(network)
    assert network.backend.calls == Counter(input=inputs, weights=weights)


@pytest.mark.parametrize(
    ("middle", "net", "clipped"),
    [("clip=.01", "", [1]), ("", "clip=.01", [0, 1, 2]), ("clip=9", "clip=.01", [0, 2])],
)
def test_clip(tmp_path, middle, net, clipped):
    network = three_layers(tmp_path, middle, net)
    step(network)
    after = values(network)
    assert [layer for layer in range(3) if np.abs(after[layer, "weights"]).max() == 0.01] == clipped
    assert after[1, "scales"].min() > 0.9


def test_shared_parameters_are_updated_once_with_both_gradients(tmp_path):
    conv = "conv activation=linear"
    net = "width=1 height=1 channels=1 learning_rate=.01 decay=.5"
    network = make(tmp_path, f"{net} | {conv} weights=3 | {conv} share_index=0 | cost")
    network.train_step(np.ones((1, 1, 1, 1)), [[7]])
    # y = w(wx + b) + b = 9, so the error is 2, dy/dw = 2w and dy/db = w + 1.
    assert values(network)[0, "weights"].item() == pytest.approx(3 - 0.01 * (2 * 6 + 0.5 * 3))
    assert values(network)[0, "biases"].item() == pytest.approx(-0.01 * 2 * 4)


def test_inference_sees_an_update(tmp_path):
    network = three_layers(tmp_path, net="learning_rate=.5")
    x = batch(network)
    before = infer(network, x)
    step(network)
    assert infer(network, x) == pytest.approx(network.trace(x)[-1])
    assert infer(network, x) != pytest.approx(before)


def test_a_diverged_step_changes_nothing(tmp_path):
    network = three_layers(tmp_path)
    before = values(network)
    with pytest.raises(PydnError, match="diverged"):
        network.train_step(batch(network, 4) * np.inf, TRUTH)
    np.testing.assert_equal(values(network), before)
    assert network.seen == 0


@pytest.mark.parametrize(
    ("description", "truth", "message"),
    [
        ("inputs=3 | connected output=2", TRUTH, "no loss"),
        (f"inputs=3 | {LINEAR} onlyforward=1", TRUTH, "no loss"),
        (f"inputs=3 time_steps=3 | {LINEAR}", TRUTH, "cannot have 4 rows"),
        (f"inputs=3 | {LINEAR}", TRUTH[:3], r"shape \(4, 2\)"),
        (f"inputs=3 | {LINEAR}", TRUTH * np.nan, "NaN"),
    ],
)
def test_what_cannot_be_trained(tmp_path, description, truth, message):
    network = make(tmp_path, description)
    with pytest.raises(PydnError, match=message):
        network.train_step(batch(network, 4), truth)
