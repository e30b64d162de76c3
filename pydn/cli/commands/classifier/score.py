"""`classifier valid`, `test` and `label`: a classifier over the lists of a .data file."""

from collections.abc import Sequence
from typing import Any

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.classifying import classifier_files, classifier_flags, top_flag
from pydn.cli.support.flags import Command, command, report_flag
from pydn.data.data_file import DataFile
from pydn.tasks.classifier.report import label_lines, output_lines, report
from pydn.tasks.classifier.views import Views, several_scales, ten_crops, whole
from pydn.tasks.model import Model, Options, load_model


def _validation(name: str, views: Views | None, looks_at: str) -> Command:
    def run(words: Sequence[str], options: Options, **flags: Any) -> None:
        report(*_load(words, options), "valid", console.result, console.fail, views=views, **flags)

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
    console.results(output_lines(*_load(words, options), console.fail))


@command("label", classifier_flags)
def label(words: Sequence[str], options: Options) -> None:
    """DATA [MODEL] [WEIGHTS]

    Print the best class of each image of the test list.

    An image that cannot be read gets an empty line, so that the lines match the list's.
    """
    console.results(label_lines(*_load(words, options), console.fail))


def _load(words: Sequence[str], options: Options) -> tuple[Model, DataFile]:
    data = (arguments := Arguments.alone(words, needs_data=True)).required_data()
    return load_model(classifier_files(arguments), options), data
