"""Properties of seeded random networks that branch and join."""

import random
from contextlib import suppress

import numpy as np
import pytest

from pydn.backends.devices import backend_for
from pydn.errors import PydnError
from pydn.network.loading import load_graph
from tests.networks import batch, check_gradients, make, scrambled, write_cfg

SMOOTH = ("linear", "linear", "logistic", "tanh", "swish", "mish", "normalize_channels_softmax")


def proposal(rng, shapes, activations):
    """One more layer, or a few, that will probably fit after outputs of these shapes."""
    pick, last = rng.choice, shapes[-1]
    activation = f"activation={pick(activations)}"
    alike = [i for i, shape in enumerate(shapes) if shape == last]
    anchor = pick(shapes)
    aligned = [str(i) for i, shape in enumerate(shapes) if shape.sides == anchor.sides]
    conv = (
        f"conv filters={pick([2, 4, 18, last.channels, last.channels])} size={pick([1, 3])} pad=1 "
        f"groups={pick([1, 1, 2, last.channels])} batch_normalize={pick([0, 1])} {activation}"
    )
    joins = [
        conv,
        f"{conv} | shortcut from={pick(alike)} activation={pick(activations)}",
        f"{conv} | activation activation={pick(activations)}",
        f"route layers={','.join(rng.choices(aligned, k=pick([1, 2, 2, 3])))}",
        f"route layers={','.join(rng.choices(aligned, k=pick([1, 2])))} groups=2 group_id={pick([0, 1])}",
        f"shortcut from={pick(alike)} {activation}",
    ]
    others = [
        f"{conv} stride=2 antialiasing={pick([0, 1])}",
        f"shortcut from={rng.randrange(len(shapes))} beta=.5",
        f"sam from={pick(alike)} {activation}",
        f"avgpool | conv filters={last.channels} | scale_channels from=-3 {activation}",
        f"maxpool size={pick([2, 3])} stride={pick([1, 2])}",
        f"crnn output=4 hidden=2 pad=1 {activation}",
        f"connected output=4 {activation}",
        *("upsample", "reorg3d stride=2", "batchnorm", "lrn alpha=.001", "dropout", "empty", "history"),
    ]
    return pick(pick([joins, joins, others]))


def random_network(folder, seed, activations):
    rng = random.Random(seed)
    first = rng.choice(["empty", "conv filters=4 activation=tanh"])  # [empty] lets a route reach the input
    description = f"width=6 height=4 channels=4 | {first}"
    graph = load_graph(write_cfg(folder, description))
    while len(graph.layers) < 14:
        shapes = [graph.shapes[layer.index] for layer in graph.layers]
        longer = f"{description} | {proposal(rng, shapes, activations)}"
        with suppress(PydnError):
            graph, description = load_graph(write_cfg(folder, longer)), longer
    print(description)  # noqa: T201 (shown if the test fails)
    return description


@pytest.mark.parametrize("seed", range(30))
def test_gradients_add_up_down_to_the_input(tmp_path, seed):
    network = scrambled(make(tmp_path, random_network(tmp_path, seed, SMOOTH)))
    check_gradients(network, training=seed % 3 > 0)


@pytest.mark.parametrize("seed", range(60))
def test_the_plan_equals_the_plain_graph(tmp_path, device, seed):
    description = random_network(tmp_path, seed, (*SMOOTH, "leaky", "relu"))
    plain, planned = (
        scrambled(make(tmp_path, description, backend=backend_for(d))) for d in ("numpy", device)
    )
    rng, layers = random.Random(seed), plain.graph.layers
    # Few outputs leave the most to fuse and to reuse. The loose ends make every layer count.
    consumed = {source for layer in layers for source in layer.sources}
    wanted = [layer.index for layer in layers if layer.index not in consumed or rng.random() < 0.1]

    for call in range(2):  # the second finds the first's values in the buffers
        x = batch(plain, 1 + seed % 3, seed=call)
        expected = plain.trace(x)
        with planned.infer(x, wanted) as outputs:
            for index, output in zip(wanted, map(planned.backend.to_host, outputs), strict=True):
                tolerance = 1e-4 * max(np.abs(expected[index]).max(), 1)
                np.testing.assert_allclose(output, expected[index], atol=tolerance, err_msg=f"layer {index}")
