"""The losses of [softmax], [logistic] and [cost]."""

import numpy as np
import pytest

from tests.networks import make, slope, values

rng = np.random.default_rng(0)
LOGITS = rng.normal(0, 2, (3, 1, 1, 8))
ONE_HOT = np.eye(8)[[1, 7, 2]]
TARGETS = rng.normal(size=(3, 8))
SPARSE = np.where(rng.random((3, 8)) < 0.5, 0, rng.random((3, 8)))
PATHS = np.array([[1, 0, 1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 0, 1, 0, 0], [1, 0, 0, 0, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("head", "truth", "factor"),
    [
        ("softmax", ONE_HOT, 1),
        ("softmax", 0.8 * ONE_HOT + 0.2 / 8, 1),
        ("softmax groups=2", np.eye(4)[[[0, 3], [1, 1], [2, 0]]].reshape(3, 8), 1),
        ("softmax temperature=3", ONE_HOT, 3),
        ("softmax tree=small.tree", PATHS, 1),
        ("logistic", SPARSE, 1),
        ("cost", TARGETS, 1 / 2),
        ("cost scale=4", TARGETS, 2),
        ("cost type=masked", np.where(SPARSE, TARGETS, -1234), 1 / 2),
        ("cost type=smooth", TARGETS, 1 / 2),
        ("cost type=seg noobj=.3", SPARSE, 1 / 2),
        ("cost type=L1", TARGETS, 1),
        ("cost type=wgan", SPARSE, 1),
    ],
)
def test_the_gradient_is_that_of_the_cost_times_darknets_factor(bench, head, truth, factor):
    bench = bench(head, LOGITS.copy())
    _, delta = bench.loss(truth)
    for direction in np.random.default_rng(1).normal(size=(3, *LOGITS.shape)):
        numerical = slope(lambda: bench.loss(truth)[0], bench.x, direction)
        assert -(delta * direction).sum() == pytest.approx(factor * numerical, rel=1e-6)


@pytest.mark.parametrize(
    ("head", "x", "truth", "cost"),
    [
        ("softmax", np.log([1, 3]), [0, 1], -np.log(0.75)),
        ("logistic", [0, np.log(3)], [1, 0], -np.log(0.5 * 0.25)),
        ("cost", [0.5, 3], [0, 0], 9.25),
        ("cost type=smooth", [0.5, -3], [0, 0], 5.25),
        ("cost type=masked", [0.5, 3], [0, -1234], 0.25),
        ("cost type=l1", [0.5, -3], [0, 0], 3.5),
    ],
)
def test_cost(bench, head, x, truth, cost):
    assert bench(head, np.reshape(x, (1, 1, 1, 2))).loss([truth])[0] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("heads", "times"),
    [("softmax | cost", 2), ("softmax noloss=1 | cost", 1), ("softmax onlyforward=1 | cost", 0)],
)
def test_a_cost_after_a_softmax_adds_the_same_gradient(tmp_path, heads, times):
    def change(heads):
        network = make(tmp_path, f"inputs=8 decay=0 | connected output=8 | {heads}")
        network.train_step(LOGITS, ONE_HOT)
        return values(network)[0, "biases"]

    assert change("softmax").all()
    assert change(heads) == pytest.approx(times * change("softmax"))
