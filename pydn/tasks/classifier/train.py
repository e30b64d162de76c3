"""What the training loop needs in order to train a classifier."""

import logging
import secrets
from collections.abc import Generator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from pydn.data.data_file import DataFile
from pydn.data.dataset import Sample
from pydn.data.scored import record_training
from pydn.models.files import ModelFiles
from pydn.tasks.classifier import class_tree, classes
from pydn.tasks.classifier.batches import ClassifierBatches
from pydn.tasks.classifier.check import check
from pydn.tasks.classifier.predict import Classifier
from pydn.tasks.classifier.score import accuracy, validating
from pydn.tasks.model import Options, load_model
from pydn.training.job import Batch, Evaluation, Job, Run
from pydn.training.prefetch import loaders_for, prefetch
from pydn.vision.images import write_image
from pydn.wording import counted

log = logging.getLogger(__name__)

_EPOCHS_BETWEEN_SCORES = 2
_LEAST_PERIOD = 100  # iterations
_REHEARSED_IMAGES = 2


def train(files: ModelFiles, options: Options, data: DataFile, run: Run, *, top: int | None = None) -> Job:
    """The job of training a classifier. The data set is checked first."""
    network = load_model(files, options, seed=run.seed, fine_tune=True, trains=True).network
    graph, team, conventions = network.graph, network.team, options.conventions
    outputs = classes(graph)
    data.ignore("pydn trains on one class for each image", "tag")
    data.ignore("the tree of the cfg's [softmax] counts", "tree")
    data.ignore("it is for detectors", "saveweights", "savelast")
    dataset = check(data, graph, ["train", "valid"] if run.scores else ["train"], run.skips_bad)
    dataset.faults.settle()
    samples = dataset.on("train").samples
    log.info("Training on %s of %s.", counted(len(samples), "image"), counted(outputs, "class"))
    top = min(top or data.top or 5, outputs)
    latest: dict[str, float] = {}

    def source(seed: int) -> ClassifierBatches:
        return ClassifierBatches(graph, samples, outputs, class_tree(graph), seed, team, options.reader)

    def batches(seed: int, first: int) -> Generator[Batch, None, None]:
        make, iterations = source(seed), count(first, team.batches)
        return prefetch(lambda i, rng: Batch(*make(i, rng)), seed, iterations, loaders_for(network.backend))

    def top1(classifier: Classifier, some: Sequence[Sample]) -> float:
        """The best weights are chosen by this, since top-5 soon stops telling them apart."""
        score = accuracy(classifier, dataset.with_samples(some), top)
        if top < outputs:
            latest[f"top{top}"] = score.top_k
        return score.top1

    source(0).explain_unused_keys()
    if run.shows_images and team.leads:
        seed = secrets.randbits(32) if run.seed is None else run.seed
        _show(source(seed), seed, dataset.names, run.folder)
    epoch = len(samples) // graph.settings.rows
    naming, evaluation = conventions.classifier_saves(epoch), None
    if run.scores:
        classifier, held_out = validating(network, data, options.reader), dataset.on("valid").samples
        evaluation = Evaluation(
            "top1",
            lambda: top1(classifier, held_out),
            period=max(_EPOCHS_BETWEEN_SCORES * epoch, _LEAST_PERIOD),
            start=graph.settings.burn_in,
            rehearse=lambda: top1(classifier, held_out[:_REHEARSED_IMAGES]),
            others=latest.copy,
        )
    backup = data.folder("backup")
    return Job(
        network,
        batches,
        naming,
        backup,
        files.weights,
        evaluation,
        run,
        may_be_endless=True,
        epoch=len(samples),
        names=dataset.names,
        on_start=partial(record_training, data, samples),
    )


def _show(source: ClassifierBatches, seed: int, names: Sequence[str], folder: Path) -> None:
    """Save a batch like those that training will see."""
    for number, (image, shares) in enumerate(source.examples(1, np.random.default_rng(seed))):
        write_image(path := folder / f"aug_{number}.jpg", image)
        log.info("%s: %s", path, ", ".join(f"{names[class_id]} {share:.0%}" for class_id, share in shares))
