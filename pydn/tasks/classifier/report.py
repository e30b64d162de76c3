"""What the classifier's commands print: darknet's lines, and JSON."""

from collections.abc import Iterator
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.errors import OnError
from pydn.reports.pages import Page
from pydn.tasks import CLASSIFIER, Say
from pydn.tasks.classifier.dataset import images_of
from pydn.tasks.classifier.predict import Classifier
from pydn.tasks.classifier.review import with_page
from pydn.tasks.classifier.score import running_accuracy, scan, scored_leaves
from pydn.tasks.classifier.views import Views
from pydn.tasks.model import Model


def report(
    model: Model,
    data: DataFile,
    key: str,
    say: Say,
    on_error: OnError,
    *,
    top: int | None = None,
    views: Views | None = None,
    report: Path | None = None,
) -> None:
    """`classifier valid`. Each line has the accuracy so far."""
    running = running_accuracy(model, data, key, on_error, top, views)
    if report:
        running = with_page(Page(report), model, key, running)
    for sample, scores, accuracy in running:
        if model.options.fork == "pjreddie" and views is None:
            say(f"{sample.image}, {sample.class_id}, " + "".join(f"{score:f}, " for score in scores[:2]))
        say(f"{accuracy.images - 1}: top 1: {accuracy.top1:f}, top {accuracy.top}: {accuracy.top_k:f}")


def output_lines(model: Model, data: DataFile, on_error: OnError) -> Iterator[str]:
    """`classifier test`: every output for each image of the test list."""
    images = [image for _, image in images_of(data, "test")]
    classifier = Classifier(model.ready_for(CLASSIFIER).network, "stretch", reader=model.reader)
    for image, outputs in zip(images, scan(classifier, images, on_error), strict=True):
        if outputs is not None:
            yield "\t".join([str(image), *(f"{value:g}" for value in outputs.tolist())])


def label_lines(model: Model, data: DataFile, on_error: OnError) -> Iterator[str]:
    """`classifier label`: the best class of each image of the test list, or nothing if it cannot be read."""
    images = [image for _, image in images_of(data, "test")]
    network = model.ready_for(CLASSIFIER).network
    classifier = Classifier(network, "crop", scored_leaves(model.graph, data), model.reader)
    for outputs in scan(classifier, images, on_error):
        yield "" if outputs is None else model.names[int(classifier.scores(outputs).argmax())]
