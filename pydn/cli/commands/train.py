"""`train`, for any task."""

from collections.abc import Sequence
from pathlib import Path

import click

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.by_task import ROWS
from pydn.cli.support.flags import Number, command, option, switch
from pydn.cli.support.training import skip_bad_flag, training_flags
from pydn.errors import PydnError
from pydn.tasks import TEXT, task_of
from pydn.tasks.model import Options, graph_in
from pydn.training.budget import BUDGETS
from pydn.training.job import Run
from pydn.vision.images import is_image


@command(
    "train",
    option("-epochs N", Number(*BUDGETS), "Fit the schedule to this many passes over the data in all."),
    option("-minutes N", Number(*BUDGETS), "Or fit it to end this long from now."),
    switch("-show_imgs", "Save the first augmented images as aug_*.jpg."),
    click.option("-map", "-topk", "scores", is_flag=True, hidden=True),  # implied by a valid list
    click.option("-file", hidden=True),  # darknet's way to name a text
    skip_bad_flag,
    training_flags,
)
def train(
    words: Sequence[str],
    options: Options,
    epochs: float | None,
    minutes: float | None,
    srand: int | None,
    clear: bool,
    scores: bool,
    show_imgs: bool,
    skip_bad: bool,
    file: str | None,
) -> int:
    """DIR [WEIGHTS] | DATA CFG [WEIGHTS] | [CFG] [WEIGHTS] TEXT

    Train a project, a detector, a classifier or a text model.

    It scores on the valid list as it goes, keeps the best weights, and ends with a report of their mistakes.
    A project goes on from its last checkpoint, or with -clear starts over.
    Each task's own `train` command has more flags.
    """
    if not (words or file):
        raise PydnError("nothing is named", fix="Name a project's folder, or a model and its data.")
    arguments = Arguments.sort(words, file, needs_data=True).with_model()
    if arguments.data or arguments.model or arguments.weights:
        task = task_of(graph_in(arguments.files(needs_weights=False).cfg, options))
    elif arguments.rest and is_image(Path(arguments.rest[0])):
        fix = "Make one of the images' folder with `pydn new`."
        raise PydnError("this is an image, not a project", path=arguments.rest[0], fix=fix)
    else:
        task = TEXT  # a text alone gets a model of its own
    run = Run(srand, clear, scores, show_imgs, skip_bad, epochs=epochs, minutes=minutes)
    return ROWS[task].train(arguments, options, run)
