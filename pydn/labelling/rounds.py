"""A round of training: the project takes in the labels, and goes on from its best weights for a while."""

import shutil
import statistics
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydn.data.identity import file_stamp
from pydn.errors import PydnError
from pydn.models.choice import Choice, model_named
from pydn.models.project_folder import find_project, is_project
from pydn.projects.new import new_project
from pydn.projects.start import Wanted
from pydn.projects.sync import contents_in
from pydn.projects.training import job_for
from pydn.projects.update import update_project
from pydn.tasks import image_task_of
from pydn.tasks.model import Options, graph_in, load_model
from pydn.tasks.scoring import ScoreSettings, read_scored
from pydn.training.job import Run
from pydn.training.loop import FinishedError, train


class Teaching(NamedTuple):
    """What the user asks of the model that helps."""

    from_: str | None = None  # drafts at the start, and is what a new project starts from
    minutes: float | None = None  # of a round
    epochs: float | None = None
    trains: bool = True  # by itself

    def check(self) -> None:
        """Raise now what would only fail in the background. The model is downloaded if need be."""
        Run(minutes=self.minutes, epochs=self.epochs)
        if self.from_:
            model_named(self.from_)


class Intake(NamedTuple):
    """What a project is to take in."""

    folder: Path
    sources: Sequence[Path]
    from_: str | None


class Grade(NamedTuple):
    """How good a model is: the mean AP@0.5, or recall, of the classes that the held-out images have."""

    score: float
    images: int
    classes: int


def take_in(intake: Intake) -> None:
    """Make the project or update it, as `pydn new` does. Bad labels are left out: the page shows them."""
    folder, sources, from_ = intake
    project = contents_in(folder)
    known = {project.place(path) for one in project.record.sources for path in (one.path, one.folder)}
    new = [source for source in sources if source not in known]
    if project.data:
        update_project(folder, new.pop() if new else None, skips_bad=True)
    elif new:
        new_project(new.pop(0), folder, Wanted(from_=from_, effort="quick"), skips_bad=True)
    else:
        raise PydnError("no image has been labelled yet")
    for source in new:
        update_project(folder, source, skips_bad=True)


def train_round(intake: Intake, teaching: Teaching, last_round: str) -> str:
    """Take in the labels and train, and return the stamp of the weights. `last_round` is what that returned.

    An update sets the last run aside. If that is the last round, it is dropped: its best weights are now the
    starting weights, and an hour of rounds would otherwise fill gigabytes.
    """
    earlier_runs = _runs(intake.folder) if last_round and last_round == weights_stamp(intake.folder) else None
    take_in(intake)
    for folder in () if earlier_runs is None else _runs(intake.folder) - earlier_runs:
        shutil.rmtree(folder)

    project, options = find_project(intake.folder), Options()
    task = image_task_of(graph_in(project.cfg, options))
    has_valid = project.data.valid is not None
    run = Run(scores=has_valid, skips_bad=True, minutes=teaching.minutes, epochs=teaching.epochs)
    with suppress(FinishedError), job_for(task.train, Choice.of(project), options, run) as job:
        train(job)
    return weights_stamp(intake.folder)


def grade(folder: Path) -> Grade | None:
    """Score a project's best weights on its valid list, if that has any label."""
    project = find_project(folder)
    model = load_model(Choice.of(project).files(), Options())
    task = image_task_of(model.graph)
    try:
        dataset = read_scored(task, model, project.data, "valid", lambda error: None)
    except PydnError:
        return None
    score = task.score(model, dataset, ScoreSettings(project.data, quick=True), lambda error: None)
    figures = [figure for _, figure in score.class_figures() if figure is not None]
    return Grade(statistics.mean(figures), len(dataset.samples), len(figures)) if figures else None


def weights_stamp(folder: Path) -> str:
    """What tells a project's trained weights from any others. It is empty if there are none.

    All of the run's weights count, since a run can be trained further without bettering its best.
    """
    with suppress(PydnError):
        if is_project(folder):
            project = find_project(folder)
            checkpoints = sorted(project.data.folder("backup").glob("*.weights"))
            return " ".join(file_stamp(path.stat()) for path in (project.trained_weights(), *checkpoints))
    return ""


def _runs(folder: Path) -> set[Path]:
    return set(find_project(folder).data.folder("backup").glob("run-*"))
