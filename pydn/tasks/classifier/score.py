"""Running a classifier over a list of images, and counting how often it is right."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from pydn.ahead import ahead
from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Sample
from pydn.errors import OnError, PydnError, reraise
from pydn.formats.conventions import Conventions
from pydn.formats.lists import read_names
from pydn.network.graph import Graph
from pydn.network.network import Network
from pydn.progress import tracked
from pydn.tasks import CLASSIFIER
from pydn.tasks.batch import each
from pydn.tasks.classifier import class_tree
from pydn.tasks.classifier.predict import Classifier, Framing, Mask, Scores
from pydn.tasks.classifier.results import ClassifierScore, Guess
from pydn.tasks.classifier.views import Views
from pydn.tasks.matching import Matching, match_classes
from pydn.tasks.model import Model
from pydn.vision.fitting import Pixels
from pydn.vision.images import ImageReader

# Small images go through the network together, up to about this many pixels and this many images.
_PIXELS_AT_A_TIME = 224 * 224
_IMAGES_AT_A_TIME = 64

Viewed = Iterable[tuple[Sample, Scores]]
"""Each image that could be read, with a score for each of the model's classes."""


def score(
    model: Model,
    dataset: Dataset,
    data: DataFile,
    on_error: OnError = reraise,
    *,
    top: int | None = None,
    views: Views | None = None,
    on_guess: Callable[[Guess, Scores], None] = lambda guess, scores: None,
) -> ClassifierScore:
    """Score a model on a set, whose classes it meets by name. All of the model's classes compete.

    With `views`, an image's scores are the mean over those. `on_guess` gets each image's result as it comes.
    """
    classifier = validating(model.ready_for(CLASSIFIER).network, data, model.reader)
    matching = match_classes(model, dataset.names)
    spare_names = [model.names[class_id] for class_id in matching.spare]
    team = model.network.team
    samples = team.share(dataset.samples)
    errors: list[PydnError] = []
    if views is None:
        viewed = _viewed_once(classifier, samples, errors.append)
    else:
        viewed = _averaged(classifier, samples, views, model.options.conventions, errors.append)

    guesses = []
    for guess, scores in _guesses(viewed, matching):
        guesses.append(guess)
        on_guess(guess, scores)

    for error in chain(*team.gather(errors)):
        on_error(error)
    guesses = list(chain(*team.gather(guesses)))
    if not guesses:
        raise PydnError("there is no image to score the classifier on")
    names = [*matching.names, *spare_names]
    return ClassifierScore(names, len(matching.names), guesses, top_of(model, data, top), matching.unknown)


def top_of(model: Model, data: DataFile, asked: int | None) -> int:
    """Among how many classes the right one may be: as asked, or else as the .data file says."""
    return min(asked or data.top or 1, model.classes)


def accuracy(classifier: Classifier, dataset: Dataset, top: int) -> ClassifierScore:
    """Score a classifier on the set that it learns. The ranks of a team share the images."""
    team = classifier.network.team
    viewed = _viewed_once(classifier, team.share(dataset.samples), reraise)
    own = [guess for guess, _ in _guesses(viewed, Matching.by_number(dataset.names))]
    return ClassifierScore(dataset.names, len(dataset.names), list(chain(*team.gather(own))), top)


def scan(classifier: Classifier, images: Sequence[Path], on_error: OnError) -> Iterator[Scores | None]:
    """Give the network's outputs for each image, or None if it cannot be read."""

    def load(path: Path) -> Pixels | PydnError:
        try:
            return classifier.prepare(classifier.reader.read(path))
        except PydnError as error:
            return error

    shape = classifier.network.graph.input_shape
    rows = max(1, min(_PIXELS_AT_A_TIME // (shape.width * shape.height), _IMAGES_AT_A_TIME))
    chunks = (images[start : start + rows] for start in tracked(range(0, len(images), rows), "batch"))
    for _, loading in ahead(lambda chunk: list(map(load, chunk)), chunks):
        loaded = loading.result()
        inputs = [pixels for pixels in loaded if not isinstance(pixels, PydnError)]
        outputs = iter(classifier.outputs(inputs) if inputs else ())
        for item in loaded:
            if isinstance(item, PydnError):
                on_error(item)
                yield None
            else:
                yield next(outputs)


def validating(network: Network, data: DataFile, reader: ImageReader) -> Classifier:
    """A classifier as darknet validates it: pjreddie's letterboxes to predict, but crops to validate."""
    view: Framing = "square" if network.graph.settings.classifier_fit == "letterbox" else "crop"
    return Classifier(network, view, scored_leaves(network.graph, data), reader)


def scored_leaves(graph: Graph, data: DataFile) -> Mask | None:
    """Which nodes of a tree compete in a validation: its leaves, or those that `leaves` names."""
    tree = class_tree(graph)
    if tree is None:
        data.ignore("this network has no tree", "leaves")
        return None
    return np.isin(tree.names, read_names(data.file("leaves"))) if data.leaves else tree.is_leaf


def _guesses(viewed: Viewed, matching: Matching) -> Iterator[tuple[Guess, Scores]]:
    """Judge each image. A class that only the model has is numbered after the set's."""
    class_ids = matching.partners.copy()
    class_ids[matching.spare] = len(matching.names) + np.arange(len(matching.spare))
    for sample, scores in viewed:
        order = np.argsort(-scores, kind="stable")
        ranked_ids = class_ids[order]
        ranked_scores = np.nan_to_num(scores[order])
        ranks = np.flatnonzero(ranked_ids == sample.class_id)
        rank = int(ranks[0]) if len(ranks) else None
        truth_score = 0.0 if rank is None else float(ranked_scores[rank])
        best = int(ranked_ids[0])
        best_score = float(ranked_scores[0])
        yield Guess(sample.image, sample.class_id, best, rank, best_score, truth_score), scores


def _viewed_once(classifier: Classifier, samples: Sequence[Sample], on_error: OnError) -> Viewed:
    outputs = scan(classifier, [sample.image for sample in samples], on_error)
    for sample, output in zip(samples, outputs, strict=True):
        if output is not None:
            yield sample, classifier.scores(output)


def _averaged(
    classifier: Classifier,
    samples: Sequence[Sample],
    views: Views,
    conventions: Conventions,
    on_error: OnError,
) -> Viewed:
    network = classifier.network

    def load(sample: Sample) -> list[Pixels]:
        return views(classifier.reader.read(sample.image), network.graph.input_shape, conventions)

    for sample, batches in each(samples, load, lambda _, batches: batches, on_error):
        outputs = [classifier.outputs(list(network.backend.array(batch))) for batch in batches]
        if any(batch.shape[1:] != (classifier.classes,) for batch in outputs):
            cause = "at another input size, this network does not give one value for each class"
            raise PydnError(cause, path=network.graph.path, fix="Use `valid` or `valid10`.")
        yield sample, classifier.scores(np.concatenate(outputs)).mean(0)
