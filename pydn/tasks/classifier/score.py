"""Running a classifier over a list of images, and counting how often it is right."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from pydn.ahead import ahead
from pydn.data.data_file import DataFile
from pydn.data.dataset import Sample, Side
from pydn.data.faults import Faults
from pydn.errors import OnError, PydnError, reraise
from pydn.formats.conventions import Conventions
from pydn.formats.lists import read_names
from pydn.network.graph import Graph
from pydn.network.network import Network
from pydn.progress import tracked
from pydn.tasks import CLASSIFIER
from pydn.tasks.batch import each
from pydn.tasks.classifier import class_tree
from pydn.tasks.classifier.dataset import read_class_labels, read_list
from pydn.tasks.classifier.predict import Classifier, Framing, Mask, Scores
from pydn.tasks.classifier.views import Views
from pydn.tasks.model import Model
from pydn.vision.fitting import Pixels
from pydn.vision.images import ImageReader

# Small images go through the network together, up to about this many pixels.
_PIXELS_AT_A_TIME = 224 * 224


class Accuracy(NamedTuple):
    """How often a classifier is right, over the images so far."""

    top: int
    images: int = 0
    first: int = 0  # whose class came first
    within: int = 0  # whose class was among the `top`

    @property
    def top1(self) -> float:
        return self.first / self.images

    @property
    def top_k(self) -> float:
        return self.within / self.images

    def __repr__(self) -> str:
        return f"top 1: {self.top1:.1%}, top {self.top}: {self.top_k:.1%}, of {self.images:,} images"

    def including(self, scores: Scores, class_id: int) -> "Accuracy":
        (rank,) = np.flatnonzero(np.argsort(-scores, kind="stable") == class_id).tolist()
        return Accuracy(self.top, self.images + 1, self.first + (rank == 0), self.within + (rank < self.top))


def score(model: Model, data: DataFile, key: str, on_error: OnError = reraise) -> Accuracy:
    return overall(running_accuracy(model, data, key, on_error))


def overall(running: Iterable[tuple[Sample, Scores, Accuracy]]) -> Accuracy:
    if accuracy := total(running):
        return accuracy
    raise PydnError("there is no image to score the classifier on")


def total(running: Iterable[tuple[Sample, Scores, Accuracy]]) -> Accuracy | None:
    return max((accuracy for _, _, accuracy in running), default=None)


def running_accuracy(
    model: Model,
    data: DataFile,
    key: str,
    on_error: OnError,
    top: int | None = None,
    views: Views | None = None,
) -> Iterator[tuple[Sample, Scores, Accuracy]]:
    """Each image of the list under `key`, with its scores and the totals so far."""
    faults = Faults()
    classifier = validating(model.ready_for(CLASSIFIER).network, data, model.reader)
    samples = read_list(data, cast(Side, key), read_class_labels(data, model.graph, faults), faults)
    if not samples:
        faults.settle()
    faults.hand_over(on_error)
    top = min(top or data.top or 1, classifier.classes)
    if views is None:
        return tally(classifier, samples, top, on_error)
    return _counted(_averaged(classifier, samples, views, model.options.conventions, on_error), top)


def tally(
    classifier: Classifier, samples: Sequence[Sample], top: int, on_error: OnError
) -> Iterator[tuple[Sample, Scores, Accuracy]]:
    outputs = zip(samples, scan(classifier, [one.image for one in samples], on_error), strict=True)
    return _counted(((one, classifier.scores(output)) for one, output in outputs if output is not None), top)


def _counted(scored: Iterable[tuple[Sample, Scores]], top: int) -> Iterator[tuple[Sample, Scores, Accuracy]]:
    accuracy = Accuracy(top)
    for sample, scores in scored:
        yield sample, scores, (accuracy := accuracy.including(scores, sample.class_id))


def _averaged(
    classifier: Classifier,
    samples: Sequence[Sample],
    views: Views,
    conventions: Conventions,
    on_error: OnError,
) -> Iterator[tuple[Sample, Scores]]:
    """Each image that can be read, with the mean score of its views."""
    network = classifier.network

    def load(sample: Sample) -> list[Pixels]:
        return views(classifier.reader.read(sample.image), network.graph.input_shape, conventions)

    for sample, batches in each(samples, load, lambda _, batches: batches, on_error):
        outputs = [classifier.outputs(list(network.backend.array(batch))) for batch in batches]
        if any(batch.shape[1:] != (classifier.classes,) for batch in outputs):
            cause = "at another input size, this network does not give one value for each class"
            raise PydnError(cause, path=network.graph.path, fix="Use `valid` or `valid10`.")
        yield sample, classifier.scores(np.concatenate(outputs)).mean(0)


def scan(classifier: Classifier, images: Sequence[Path], on_error: OnError) -> Iterator[Scores | None]:
    """For each image the network's outputs, or None if it cannot be read."""

    def load(path: Path) -> Pixels | PydnError:
        try:
            return classifier.prepare(classifier.reader.read(path))
        except PydnError as error:
            return error

    shape = classifier.network.graph.input_shape
    rows = max(1, min(_PIXELS_AT_A_TIME // (shape.width * shape.height), 64))
    chunks = (images[start : start + rows] for start in tracked(range(0, len(images), rows), "batch"))
    for _, loading in ahead(lambda chunk: list(map(load, chunk)), chunks):
        loaded = loading.result()
        inputs = [pixels for pixels in loaded if not isinstance(pixels, PydnError)]
        outputs = iter(classifier.outputs(inputs) if inputs else ())
        for item in loaded:
            if isinstance(item, PydnError):
                on_error(item)
            yield None if isinstance(item, PydnError) else next(outputs)


def validating(network: Network, data: DataFile, reader: ImageReader) -> Classifier:
    """pjreddie's darknet letterboxes an image to name it, but validates on its central square."""
    view: Framing = "square" if network.graph.dialect.classifier_fit == "letterbox" else "crop"
    return Classifier(network, view, scored_leaves(network.graph, data), reader)


def scored_leaves(graph: Graph, data: DataFile) -> Mask | None:
    """Which nodes of a tree compete in a validation: its leaves, or those that `leaves` names."""
    tree = class_tree(graph)
    if tree is None:
        data.ignore("this network has no tree", "leaves")
        return None
    return np.isin(tree.names, read_names(data.file("leaves"))) if data.leaves else tree.is_leaf
