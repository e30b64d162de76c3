"""That the plan does save work and memory. test_random_graphs.py shows that it computes the right thing."""

import numpy as np
import pytest

from tests.networks import make

CONV = "conv filters=4 activation=linear"


def plan_for(folder, layers):
    network = make(folder, f"width=8 height=8 channels=4 | {layers}")
    return network.plan(1, network.graph.input_shape, network.results)


@pytest.mark.parametrize(
    ("layers", "ops"),
    [
        (f"{CONV} batch_normalize=1 | activation activation=mish | dropout", "Convolve"),
        (f"{CONV} | {CONV} | shortcut from=0 activation=relu", "Convolve Convolve"),
        (f"{CONV} | activation activation=relu | shortcut from=0", "Convolve Activate Add"),
        (f"{CONV} | route layers=0 groups=2 | {CONV} | route layers=0,2", "Convolve Convolve"),
        (f"{CONV} | route layers=0,0", "Convolve Activate"),
        (f"{CONV} | maxpool | route layers=0", "Convolve"),
        ("rnn output=4 hidden=4", "Convolve Convolve Convolve"),
    ],
)
def test_steps(tmp_path, layers, ops):
    assert [type(step.op).__name__ for step in plan_for(tmp_path, layers).steps] == ops.split()


def test_a_chain_takes_turns_between_two_buffers(tmp_path):
    steps = plan_for(tmp_path, " | ".join([CONV] * 6)).steps
    assert len({step.output.ctypes.data for step in steps}) == 2
    assert not any(np.shares_memory(step.inputs[0], step.output) for step in steps)
