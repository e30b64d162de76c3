import math

import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.network.schedule import Schedule
from tests.networks import batch, make

RATES = {
    "policy=constant": {1: 2, 1000: 2},
    "policy=step step=10 scale=.5": {9: 2, 10: 1, 25: 0.5},
    "policy=steps steps=10,20 scales=.1,5": {9: 2, 10: 0.2, 19: 0.2, 20: 1},
    "policy=steps steps=-1,20,5 scales=.1,5,7": {1: 0.2, 6: 0.2, 20: 7},
    "policy=exp gamma=.5": {1: 1, 3: 0.25},
    "policy=poly power=2 max_batches=10": {5: 0.5, 10: 0, 11: 0},
    "policy=sigmoid gamma=.1 step=50": {40: 2 / (1 + math.exp(-1)), 50: 1, 10**6: 0},
    "policy=sgdr sgdr_cycle=10 learning_rate_min=1": {5: 1.5, 10: 1, 20: 1.5, 30: 1, 50: 1.5},
    "policy=sgdr max_batches=10 sgdr_mult=1 learning_rate_min=0": {5: 1, 10: 0, 15: 1, 20: 0},
    "policy=exp gamma=.5 burn_in=4 power=2": {1: 2 / 16, 3: 18 / 16, 4: 2 / 16},
}


def network_with(folder, keys):
    return make(folder, f"inputs=1 learning_rate=2 {keys} | connected | cost")


@pytest.mark.parametrize("keys", RATES)
def test_policy(tmp_path, keys):
    settings = network_with(tmp_path, keys).graph.settings
    assert {t: settings.rate(t, None) for t in RATES[keys]} == pytest.approx(RATES[keys])


def test_the_random_policy(tmp_path):
    settings, rng = network_with(tmp_path, "policy=random power=3").graph.settings, np.random.default_rng(0)
    rates = [settings.rate(1, rng) for _ in range(4)]
    assert rates == pytest.approx(2 * np.random.default_rng(0).random(4) ** 3)


def test_every_policy_is_tested():
    tested = {keys.split()[0].removeprefix("policy=") for keys in RATES}
    assert tested | {"random"} == set(Schedule.keys["policy"].choices)


def test_the_iteration_follows_from_the_samples_seen(tmp_path):
    network = network_with(tmp_path, "batch=4 subdivisions=2 policy=exp gamma=.5")
    network.seen = 8
    network.train_step(batch(network, 4), np.zeros((4, 1)))
    assert (network.seen, network.trainer.rate) == (12, 2 * 0.5**3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("policy=steps steps=1,2 scales=.1", "a scale for each step"),
        ("policy=poly", "needs max_batches"),
        ("policy=sgdr", "needs max_batches"),
        ("policy=polly", "Did you mean poly"),
        ("policy=exp gamma=1e30", "without bound"),
    ],
)
def test_a_bad_policy_stops_training_only(tmp_path, keys, message):
    network = network_with(tmp_path, keys)
    network.seen = 100
    assert network.trace(batch(network))[-1].shape == (2, 1, 1, 1)
    with pytest.raises(PydnError, match=f"net.cfg:4: .*{message}"):
        network.train_step(batch(network), np.zeros((2, 1)))
