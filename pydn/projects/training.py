"""Training a project, which goes on from where it left off, or any other model with a .data file."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from pydn.data.data_file import DataFile
from pydn.errors import PydnError, argument
from pydn.files.reading import identity
from pydn.models.choice import Choice
from pydn.models.files import ModelFiles
from pydn.tasks.model import Options
from pydn.training.job import Job, Run
from pydn.training.loop import FinishedError, LevelledError

log = logging.getLogger(__name__)

MakeJob = Callable[[ModelFiles, Options, DataFile, Run], Job]

_LATER_RATE = 0.25  # of the cfg's: the full rate would undo more than a short run makes good


@contextmanager
def job_for(train: MakeJob, choice: Choice, options: Options, run: Run) -> Iterator[Job]:
    """The job, to be carried out inside the block. `train` is a task's, perhaps with other settings.

    With no weights named, a project goes on from its checkpoint or, with `clear`, from its start.
    """
    data, project = choice.required_data(), None if choice.weights else choice.project
    if choice.project:
        run = replace(run, folder=choice.project.folder)
    if project and (weights := (not run.clear and project.checkpoint) or project.start):
        log.info("Weights: %s.", weights)
        choice = replace(choice, weights=str(weights))
    try:
        job = train(_trainable(choice.files(needs_weights=False)), options, data, run)
        if _is_later_round(choice, job, is_chosen=bool(project)):
            # Its start never stays the best: a few valid images could then keep new labels from being learnt.
            yield replace(job, feature_rate=_LATER_RATE)
        else:
            yield replace(job, scores_start=bool(project and project.start))
    except PydnError as error:  # advice on weights that the user has not named
        if project and isinstance(error, FinishedError) and error.path == project.checkpoint:
            if isinstance(error, LevelledError):
                more = f"set patience=0 in {project.cfg}"
            elif run.epochs:
                more = f"raise {argument('epochs', None)}"
            else:
                more = f"raise max_batches in {project.cfg}"
            error.fix = (
                f"To go on, {more}, or give {argument('minutes', None)}. Or add {argument('clear')}"
                " to move this run to a numbered folder, and start a new one from"
                f" {project.start or 'scratch'}."
            )
        elif project and project.start and error.path == project.start:
            error.fix = "`pydn new` made this file for the cfg as it was. Delete it to train from scratch."
        raise


def _trainable(files: ModelFiles) -> ModelFiles:
    if files.source:
        fix = f"Make a project of your images with `pydn new` and {argument('from_', str(files.source))}."
        raise PydnError("an ONNX file does not say how to train", path=files.source, fix=fix)
    return files


def _is_later_round(choice: Choice, job: Job, *, is_chosen: bool) -> bool:
    """Whether a run is a later round: from the weights that the project chose, or from its checkpoints.

    A run that is resumed with its state has the rate that it had, whatever this says.
    """
    home = choice.required_data().home
    if not (home and home.record and home.record.start_is_trained and job.weights):
        return False
    return is_chosen or identity(job.weights.parent) == identity(job.backup)
