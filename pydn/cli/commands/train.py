"""`train`, for any task."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.by_task import ROWS
from pydn.cli.support.flags import Number, command, expect_none, option, switch, unused
from pydn.cli.support.text_training import train_on_text
from pydn.cli.support.training import rest_of, run_training, skip_bad_flag, training_flags
from pydn.errors import PydnError, quoted
from pydn.projects.report import report_on_run
from pydn.projects.training import job_for
from pydn.tasks import TEXT, ImageTask, task_of
from pydn.tasks.model import Options, graph_in
from pydn.training.budget import BUDGETS
from pydn.training.job import Run
from pydn.vision.images import is_image

log = logging.getLogger(__name__)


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
    run = Run(srand, clear, epochs=epochs, minutes=minutes)
    arguments = Arguments.sort(words, file, needs_data=True).with_model()
    is_bare_text = bool(arguments.rest) and not (arguments.data or arguments.model or arguments.weights)
    if is_bare_text and is_image(Path(arguments.rest[0])):
        fix = "Make one of the images' folder with `pydn new`."
        raise PydnError("this is an image, not a project", path=arguments.rest[0], fix=fix)
    cfg = None if is_bare_text else arguments.files(needs_weights=False).cfg
    task = task_of(graph_in(cfg, options)) if cfg else TEXT
    if not isinstance(task, ImageTask):  # then it learns from a text
        unused(f"here a {task.noun} has no use for it", show_imgs=show_imgs, skip_bad=skip_bad)
        return train_on_text(arguments, options, run, for_people=True)

    if arguments.data is None:
        fix = "Name one, or make a project with `pydn new`."
        raise PydnError(f"this is a {task.noun}, and no .data file is named", path=cfg, fix=fix)
    expect_none(arguments.rest)
    run = replace(
        run, scores=scores or arguments.data.valid is not None, shows_images=show_imgs, skips_bad=skip_bad
    )
    with job_for(task.train, arguments, options, run) as job:
        status = run_training(job, options, ROWS[task].training_log, for_people=True)
    if not status:
        report_on_run(task, arguments, options, job)
    if arguments.project:
        advice = "Or just run: pydn train" if status else "Score it with: pydn test"
        log.info("%s %s%s", advice, quoted(arguments.project.folder), rest_of(run) if status else "")
    return status
