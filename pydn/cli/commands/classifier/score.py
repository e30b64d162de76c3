"""`classifier valid`, `test` and `label`: a classifier over the lists of a .data file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.classifying import classifier_flags, top_flag, with_classifier
from pydn.cli.support.flags import Command, command, report_flag
from pydn.cli.support.lines import lines_for
from pydn.data.data_file import DataFile
from pydn.reports.pages import Page
from pydn.tasks import CLASSIFIER
from pydn.tasks.classifier.dataset import images_of
from pydn.tasks.classifier.predict import Classifier, Scores
from pydn.tasks.classifier.results import Guess
from pydn.tasks.classifier.score import scan, score, scored_leaves, top_of
from pydn.tasks.classifier.views import Views, several_scales, ten_crops, whole
from pydn.tasks.model import Model, Options, load_model
from pydn.tasks.scoring import read_scored


@dataclass
class _RunningLines:
    """Prints darknet's line for each image, with the accuracy so far."""

    top: int
    lists_scores: bool
    images: int = 0
    first: int = 0  # of the images, those whose class came first
    within: int = 0  # those whose class was among the `top`

    def add(self, guess: Guess, scores: Scores) -> None:
        self.images += 1
        self.first += guess.is_within(1)
        self.within += guess.is_within(self.top)
        if self.lists_scores:
            console.result(f"{guess.image}, {guess.truth}, " + "".join(f"{one:f}, " for one in scores[:2]))
        top1 = self.first / self.images
        top_k = self.within / self.images
        console.result(f"{self.images - 1}: top 1: {top1:f}, top {self.top}: {top_k:f}")


def _validation(name: str, views: Views | None, looks_at: str) -> Command:
    """Make one of darknet's commands for the valid list, which differ in how they look at an image."""

    def run(words: Sequence[str], options: Options, top: int | None, report: Path | None) -> None:
        arguments = Arguments.alone(words, needs_data=True)
        data = arguments.required_data()
        model = load_model(with_classifier(arguments).own_files(), options).ready_for(CLASSIFIER)
        page = Page(report) if report else None
        dataset = read_scored(CLASSIFIER, model, data, "valid", console.fail)
        lists_scores = lines_for(options).lists_first_scores and views is None
        lines = _RunningLines(top_of(model, data, top), lists_scores)
        scored = score(model, dataset, data, console.fail, top=top, views=views, on_guess=lines.add)
        if page:
            scored.write_page(page, model, "valid")

    run.__doc__ = (
        f"DATA [MODEL] [WEIGHTS]\n\nMeasure accuracy on {looks_at} of each valid image.\n\n"
        "Each line has the top-1 and top-k accuracy so far, and so the last has the result."
    )
    return command(name, top_flag, report_flag(), classifier_flags)(run)


valid = _validation("valid", None, "the middle")
valid10 = _validation("valid10", ten_crops, "ten crops")
validmulti = _validation("validmulti", several_scales, "several sizes")
validfull = _validation("validfull", whole, "the whole")


@command("test", classifier_flags)
def test(words: Sequence[str], options: Options) -> None:
    """DATA [MODEL] [WEIGHTS]

    Print every output for each image of the test list.

    As in darknet, the images are stretched to the network's size.
    """
    model, data = _load(words, options)
    images = [image for _, image in images_of(data, "test")]
    classifier = Classifier(model.network, "stretch", reader=model.reader)
    for image, outputs in zip(images, scan(classifier, images, console.fail), strict=True):
        if outputs is not None:
            console.result("\t".join([str(image), *(f"{value:g}" for value in outputs.tolist())]))


@command("label", classifier_flags)
def label(words: Sequence[str], options: Options) -> None:
    """DATA [MODEL] [WEIGHTS]

    Print the best class of each image of the test list.

    An image that cannot be read gets an empty line, so that the lines match the list's.
    """
    model, data = _load(words, options)
    images = [image for _, image in images_of(data, "test")]
    classifier = Classifier(model.network, "crop", scored_leaves(model.graph, data), model.reader)
    for outputs in scan(classifier, images, console.fail):
        console.result("" if outputs is None else model.names[int(classifier.scores(outputs).argmax())])


def _load(words: Sequence[str], options: Options) -> tuple[Model, DataFile]:
    arguments = Arguments.alone(words, needs_data=True)
    data = arguments.required_data()
    return load_model(with_classifier(arguments).files(), options).ready_for(CLASSIFIER), data
