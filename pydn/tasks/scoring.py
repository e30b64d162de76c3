"""What scoring is in every task: its settings, the list that it reads, and its results."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Side, numbered_name
from pydn.data.scored import trained_on_by
from pydn.errors import OnError, PydnError
from pydn.files.reading import PathLike, identity
from pydn.files.writing import replacing
from pydn.formats.lists import read_names
from pydn.models.choice import Choice
from pydn.models.files import ModelFiles
from pydn.models.names import with_data
from pydn.models.origin import project_of
from pydn.reports.pages import Page
from pydn.reports.records import results_suffix
from pydn.reports.spreadsheets import Row, write_csv
from pydn.tasks import ImageTask, image_task_of
from pydn.tasks.model import Model, Options, graph_in
from pydn.wording import counted

log = logging.getLogger(__name__)

JSON_VERSION = 1


@dataclass(frozen=True)
class ScoreSettings:
    """How to score. Each task reads the settings that bear on it."""

    data: DataFile  # some of its keys are settings too
    thresh: float | None = None  # above which a box counts in precision and recall, if not the model's own
    top: int | None = None  # among how many classes the right one may be, if not the .data file's
    quick: bool = False  # score as training does, which may give a little less


class Results(ABC):
    """Figures that can be written to a file, and that show as a table."""

    @abstractmethod
    def document(self) -> dict[str, Any]:
        """All figures, ready for `json.dumps`."""

    @abstractmethod
    def rows(self) -> list[Row]:
        """The figures as a table for a spreadsheet. The first row has the headings."""

    def write(self, path: PathLike) -> None:
        """Write the figures as JSON or as CSV, as the suffix says."""
        path = Path(path)
        if results_suffix(path) == ".csv":
            headings, *rows = self.rows()
            write_csv(path, [str(heading) for heading in headings], rows)
            return
        text = json.dumps({"version": JSON_VERSION, **self.document()}, indent=1, ensure_ascii=False)
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))


class Score(Results):
    """How well a model does on a list of images."""

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """The few shares that sum it up, by their headings."""

    @abstractmethod
    def class_figures(self) -> list[tuple[str, float | None]]:
        """Each class of the set with its chief figure, or with None if the model or the list lacks it."""

    @abstractmethod
    def write_page(self, page: Page, model: Model, side: Side) -> None:
        """Write a web page of the model's mistakes, and a CSV with a row for each image."""


def scoring_task(data: DataFile, files: ModelFiles, options: Options) -> ImageTask:
    """The task of a project's set is that of the project's cfg. Any other set is taken to suit the model."""
    own_cfg = Choice(data).completed().model if data.home else None
    return image_task_of(graph_in(Path(own_cfg) if own_cfg else files.cfg, options))


def read_scored(
    task: ImageTask,
    model: Model,
    data: DataFile,
    side: Side,
    on_error: OnError,
    rivals: Iterable[ModelFiles] = (),
) -> Dataset:
    """Read the list that a model is to be scored on, perhaps beside some `rivals`.

    A bad image or row is reported and left out. So is an image that any model is known to have learnt.
    """
    data = without_wrong_count(data, model)
    dataset = task.read(data, [side])
    if not len(dataset.labels):
        dataset.faults.settle()
        raise task.no_labels(data.file(side))
    dataset.faults.hand_over(on_error)
    for weights in dict.fromkeys(files.weights for files in (model.files, *rivals)):
        dataset = _without_learnt(dataset, data, weights)

    names = dataset.names
    if not (data.names or data.labels or data.classes):  # nothing says how many classes the set has
        names = [*names, *map(numbered_name, range(len(names), model.classes))]
    return replace(dataset, names=names, samples=model.network.team.from_leader(dataset.samples))


def without_wrong_count(data: DataFile, model: Model) -> DataFile:
    """Drop a .data file's `classes` if all else agrees with the model. As in darknet, the cfg's counts."""
    if data.classes in (None, model.classes):
        return data
    names_file = with_data(ModelFiles(data.path), data).names
    agrees = len(read_names(names_file)) == model.classes if names_file else model.own_names is None
    if not agrees:
        return data
    log.warning("%s says classes=%s, but the cfg has %d.", data.path, data.classes, model.classes)
    data = copy(data)
    data.classes = None
    return data


def _without_learnt(dataset: Dataset, data: DataFile, weights: Path | None) -> Dataset:
    """Leave out what another project has trained its weights on. Reading does that for the set's own."""
    project = project_of(weights) if weights else None
    if project is None or identity(project.data.path) == identity(data.path):
        return dataset
    learnt = {sample.image for sample in trained_on_by(project.data, dataset.samples)}
    if not learnt:
        return dataset
    if learnt.issuperset(dataset.images):
        fix = "Score it on images that it has never seen."
        raise PydnError("this project has trained on every image of the list", path=project.folder, fix=fix)
    log.warning(
        "%s has trained on %s of the list, which no model is scored on.",
        project.folder,
        counted(len(learnt), "image"),
    )
    return dataset.with_samples(sample for sample in dataset.samples if sample.image not in learnt)


def score_list(
    task: ImageTask, model: Model, side: Side, settings: ScoreSettings, on_error: OnError, report: Path | None
) -> Score:
    """Score a model on one list. `report` is a folder for a web page of its mistakes."""
    page = Page(report) if report else None
    dataset = read_scored(task, model.ready_for(task), settings.data, side, on_error)
    score = task.score(model, dataset, settings, on_error)
    if page and model.network.team.leads:
        score.write_page(page, model, side)
    return score
