"""That the plan does save work and memory. test_random_graphs.py shows that it computes the right thing."""

import numpy as np
import pytest

from tests.networks import batch, infer, make, scrambled, trace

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


def test_an_upsampled_map_is_mixed_before_it_is_repeated(tmp_path):
    neck = "conv filters=6 stride=2 | upsample | route layers=-1,0 | conv filters=5 activation=swish"
    network = scrambled(make(tmp_path, f"width=8 height=8 channels=4 | {CONV} | {neck} batch_normalize=1"))
    steps = network.plan(2, network.graph.input_shape, network.results).steps
    assert [step.output.shape[1:] for step in steps[2:]] == [(4, 4, 5), (8, 8, 5), (8, 8, 5)]
    np.testing.assert_allclose(infer(network, batch(network)), trace(network, batch(network))[-1])


def test_a_chain_takes_turns_between_two_buffers(tmp_path):
    steps = plan_for(tmp_path, " | ".join([CONV] * 6)).steps
    assert len({step.output.ctypes.data for step in steps}) == 2
    assert not any(np.shares_memory(step.inputs[0], step.output) for step in steps)
