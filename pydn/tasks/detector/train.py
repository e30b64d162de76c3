"""What the training loop needs in order to train a detector."""

import itertools
import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.dataset import Sample
from pydn.data.scored import record_training
from pydn.formats.checkpoint_names import THRESHOLDS, base_name
from pydn.layers.heads.assignment import is_aligned
from pydn.models.files import ModelFiles
from pydn.models.thresholds import keep_threshold
from pydn.network.network import Network
from pydn.tasks import DETECTOR
from pydn.tasks.detector import letterboxes
from pydn.tasks.detector.batches import DetectorBatches, Example
from pydn.tasks.detector.check import check
from pydn.tasks.detector.mistakes import Sweep
from pydn.tasks.detector.predict import Detector
from pydn.tasks.detector.results import DetectorScore
from pydn.tasks.detector.score import mean_average_precision
from pydn.tasks.detector.sequences import SequenceBatches
from pydn.tasks.detector.sizes import Sizes, windows_in
from pydn.tasks.model import Options, load_model
from pydn.training.checkpoints import may_fail
from pydn.training.job import Batch, Evaluation, Job, Run
from pydn.training.prefetch import loaders_for, prefetch
from pydn.vision.drawing import class_colour
from pydn.vision.images import write_image
from pydn.vision.opencv import opencv
from pydn.wording import counted

log = logging.getLogger(__name__)

_LEAST_MAP_PERIOD = 100
_IMAGES_SHOWN = 32


def train(
    files: ModelFiles,
    options: Options,
    data: DataFile,
    run: Run,
    *,
    letterbox: bool | None = None,
    epochs_between_scores: int = 4,
    iou_thresh: float = 0.5,
    saveweights: int | None = None,
) -> Job:
    """The job of training a detector. The data set is checked first."""
    network = load_model(files, options, seed=run.seed, fine_tune=True, trains=True).network
    graph, settings, conventions = network.graph, network.graph.settings, options.conventions
    DETECTOR.classes(graph)
    data.ignore("`detector train` does not use it", "map", "leaves", "tree", "tag")
    dataset = check(
        data, graph, ["train", "valid"] if data.valid and run.scores else ["train"], run.skips_bad
    )
    dataset.faults.settle()
    samples = dataset.on("train").samples
    detector = Detector(network, dataset.names, letterbox, options.reader)
    log.info("Training on %s at %s.", counted(len(samples), "image"), detector)

    def batches(seed: int, first: int) -> Generator[Batch, None, None]:
        source = (SequenceBatches if settings.track else DetectorBatches)(
            graph, samples, letterboxes(graph, letterbox), seed, network.team, options.reader
        )
        with _one_opencv_thread():
            if run.shows_images and network.team.leads:
                _show(prefetch(source.examples, seed, itertools.count(first)), run.folder)
            iterations = itertools.count(first, network.team.batches)
            yield from prefetch(source.batch, seed, iterations, loaders_for(network.backend))

    # Task-aligned heads tighten their boxes long after the mAP at 0.5 has stopped telling weights apart.
    is_strict = iou_thresh == 0.5 and is_aligned(graph.detectors[-1])

    def score_on(some: Sequence[Sample]) -> DetectorScore:
        return mean_average_precision(detector, dataset.with_samples(some), iou_thresh=iou_thresh, quick=True)

    def mean_ap() -> float:
        score = score_on(held_out)
        if dataset.on("valid").samples and network.team.leads:
            _keep_best_threshold(score, network, data.folder("backup"))
        return score.map_50_95 if is_strict else score.map

    if run.scores and not data.valid:
        log.warning("%s names no valid list, so the mAP is that of the training images.", data.path)
    held_out = dataset.on("valid").samples or samples
    windows = windows_in(graph.input_shape, settings.window)
    evaluation = Evaluation(
        f"mAP@{iou_thresh:.2f}{':0.95' if is_strict else ''}",
        mean_ap,
        period=max(int(epochs_between_scores * windows * len(samples)) // settings.rows, _LEAST_MAP_PERIOD),
        start=settings.burn_in,
        rehearse=partial(score_on, held_out[:1]),
    )
    naming = conventions.detector_saves(settings.max_batches, data.saveweights, data.savelast)
    naming = replace(naming, period=saveweights or naming.period)
    backup = data.folder("backup")
    scored = evaluation if run.scores else None
    return Job(
        network,
        batches,
        naming,
        backup,
        files.weights,
        scored,
        run,
        epoch=len(samples),
        work=Sizes(graph, seed=0).work,
        names=dataset.names,
        on_start=partial(record_training, data, samples),
    )


def _keep_best_threshold(score: DetectorScore, network: Network, backup: Path) -> None:
    """Keep it for the weights as they are now, whichever checkpoints they are saved in."""
    if thresh := Sweep.of(score).best_threshold:
        with may_fail():
            keep_threshold(backup / (base_name(network.graph.path) + THRESHOLDS), network, thresh)


@contextmanager
def _one_opencv_thread() -> Iterator[None]:
    """Turn off OpenCV's pool. On images this small it doubles the cost, and takes the network's cores."""
    cv2 = opencv()
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def _show(batches: Iterator[list[Example]], folder: Path) -> None:
    """Save the first images that the network will see. Boxes have no captions, which would hide them."""
    for number, example in enumerate(itertools.islice(itertools.chain.from_iterable(batches), _IMAGES_SHOWN)):
        picture = example.image.copy()
        for class_id, box in zip(example.labels[:, 0], example.pixel_boxes(), strict=True):
            opencv().rectangle(picture, tuple(map(round, box)), class_colour(int(class_id)))
        write_image(folder / f"aug_{number:02}.jpg", picture)
    log.info("The first %d training images are saved as %s.", _IMAGES_SHOWN, folder / "aug_*.jpg")
