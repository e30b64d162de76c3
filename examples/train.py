"""Train a detector from scratch with the engine's own parts, as `pydn detector train -srand 1` does.

    python examples/train.py obj.data obj.cfg obj.weights

`pydn new PHOTOS -scratch` makes the first two files, and the last is written. This leaves out what the
command does besides: checks, checkpoints, scores, subdivisions, and frozen or averaged weights.
docs/yolo.md explains each step.
"""

import sys
from pathlib import Path

import numpy as np

from pydn.backends.devices import backend_for
from pydn.backends.geometry import Shape
from pydn.data.data_file import read_data
from pydn.layers.context import Pass
from pydn.layers.heads.losses import losses_of
from pydn.network.loading import load_network
from pydn.network.optimisers import optimiser_for
from pydn.network.passes import Tape
from pydn.tasks import DETECTOR
from pydn.tasks.detector import letterboxes
from pydn.tasks.detector.batches import DetectorBatches
from pydn.training.prefetch import prefetch

SEED = 1


def gradients_of(network, batch):
    """Run a batch forwards and backwards. Return its loss, and the gradient of each parameter."""
    heads = network.graph.detectors
    x = batch.x * np.float32(1 / 255)
    gradients = {}  # the layers add to it on the way back
    run = Pass(network.backend, Shape.of(x), training=True, gradients=gradients)

    tape = Tape(network.graph.layers, x, lambda layer: run)
    truths = {head: head.read_truth(batch.truth, len(x), Shape.of(x)) for head in heads}
    losses = losses_of(run, tape.outputs, truths)
    tape.backward([(head.loss_source, losses[head].gradient) for head in heads])
    return np.mean([loss.cost for loss in losses.values()]) / len(x), gradients


def train(data_file, cfg, weights):
    network = load_network(cfg, None, backend_for("cpu"), seed=SEED)
    settings = network.graph.settings
    optimiser = optimiser_for(settings, network.backend)
    rng = np.random.default_rng(SEED)

    samples = DETECTOR.read(read_data(data_file), ["train"]).samples
    augmenter = DetectorBatches(network.graph, samples, letterboxes(network.graph), SEED)
    batches = prefetch(augmenter.batch, SEED, range(1, settings.max_batches + 1))

    for iteration, batch in enumerate(batches, start=1):
        loss, gradients = gradients_of(network, batch)
        rates = dict.fromkeys(gradients, settings.rate(iteration, rng))
        optimiser.update(rates, gradients, len(batch.x))
        network.seen += len(batch.x)
        print(f"{iteration}: {loss:f}")
    network.save(weights)


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:]))
