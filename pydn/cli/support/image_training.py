"""`pydn train`, for a task that learns from labelled images."""

import logging
from dataclasses import replace

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import expect_none
from pydn.cli.support.training import rest_of, run_training
from pydn.cli.support.training_log import TrainingLog
from pydn.errors import PydnError, quoted
from pydn.projects.report import report_on_run
from pydn.projects.training import job_for
from pydn.tasks import ImageTask
from pydn.tasks.model import Options
from pydn.training.job import Run

log = logging.getLogger(__name__)


def train_on_images(
    task: ImageTask, training_log: TrainingLog, arguments: Arguments, options: Options, run: Run
) -> int:
    """Train, report on the best weights, and say what to type next. Returns the exit status."""
    if arguments.data is None:
        cause = f"this is a {task.noun}, and no .data file is named"
        raise PydnError(cause, path=arguments.model, fix="Name one, or make a project with `pydn new`.")
    expect_none(arguments.rest)
    run = replace(run, scores=run.scores or arguments.data.valid is not None)
    with job_for(task.train, arguments, options, run) as job:
        status = run_training(job, options, training_log, for_people=True)

    project = arguments.project
    if status == 0:
        report_on_run(task, arguments, options, job)
    if project and status == 0:
        log.info("Score it with: pydn test %s", quoted(project.folder))
    elif project:
        log.info("Or just run: pydn train %s%s", quoted(project.folder), rest_of(run))
    return status
