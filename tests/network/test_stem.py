"""Frozen layers train from a plan, with the results that the plain graph gives."""

import copy

import numpy as np
import pytest

from pydn.backends.geometry import Shape
from pydn.network import stem
from tests.networks import batch, make, scrambled, values

CONV = "conv filters=4 size=3 pad=1 batch_normalize=1 activation=swish"
NET = "width=6 height=6 channels=3 batch=2 learning_rate=.1"
EXCITE = "avgpool | conv filters=4 | scale_channels from=-3"
END = f"{CONV} | route layers=-1,0 | avgpool | connected output=2 activation=linear | cost"
TRUTH = np.eye(2)


def trained(tmp_path, layers):
    network = scrambled(make(tmp_path, f"{NET} | {layers} | {END}"))
    for seed, side in enumerate((6, 6, 8, 6)):
        network.train_step(batch(network, seed=seed, shape=Shape(side, side, 3)), TRUTH)
        if seed == 0:
            network = scrambled(copy.deepcopy(network), 1)
        if seed == 1:
            scrambled(network, 2)
    return network


@pytest.mark.parametrize(
    ("layers", "length"),
    [
        (f"{CONV} | {CONV} | {EXCITE} | shortcut from=0 stopbackward=1", 6),
        (f"{CONV} stopbackward=1 | {CONV} stopbackward=3", 1),
        (f"{CONV} | dropout probability=.5 | {CONV} stopbackward=1", 1),
        (f"{CONV} | {CONV} xnor=1 bin_output=1 stopbackward=1", 1),
        (f"{CONV} | {CONV} stopbackward=1 | {CONV} share_index=1", 0),
        (CONV, 0),
    ],
)
def test_it_changes_nothing(tmp_path, monkeypatch, layers, length):
    planned = trained(tmp_path, layers)
    assert planned.trainer._stem.length == length
    monkeypatch.setattr(stem, "_is_plain", lambda layer: False)
    for key, value in values(trained(tmp_path, layers)).items():
        np.testing.assert_allclose(values(planned)[key], value, atol=1e-9)
