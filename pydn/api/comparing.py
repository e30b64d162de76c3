"""Comparing models on a project's data, for `Project.test`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydn.api import checks
from pydn.api.network import Network, model_of
from pydn.data.data_file import DataFile
from pydn.errors import PydnError, reraise
from pydn.files.kinds import Kind, kind_of
from pydn.files.reading import PathLike, locate
from pydn.models.choice import Choice
from pydn.models.files import ModelFiles
from pydn.models.project_folder import find_project
from pydn.tasks import image_task_of
from pydn.tasks.comparison import Comparison, compare
from pydn.tasks.devices import Hardware
from pydn.tasks.model import Model, Options, graph_in
from pydn.tasks.scoring import ScoreSettings

Contender = PathLike | Network
Models = Contender | Iterable[Contender] | Mapping[str, Contender]


def compare_on(
    folder: Path, models: Models, side: str | None, report: PathLike | None, device: str
) -> Comparison:
    """Score each model on a list of the project in `folder`."""
    project = find_project(folder)
    options = Options(Hardware(device))
    contenders = {name: _found(model, project.data) for name, model in _named(models).items()}
    if not contenders:
        raise PydnError("models names no model")

    task = image_task_of(graph_in(project.cfg, options))
    report_folder = checks.path_or_none(report, "report")
    held_out = checks.side(side) or project.data.held_out
    return compare(task, contenders, options, held_out, ScoreSettings(project.data), reraise, report_folder)


def _found(model: Contender, data: DataFile) -> Model | ModelFiles:
    """A network's model, or the files that a path or a name stands for. Lone weights take the set's cfg."""
    if isinstance(model, Network):
        return model_of(model)
    word = checks.path(model, "each of models")
    is_weights = kind_of(locate(word)) is Kind.WEIGHTS
    choice = Choice(data, weights=word) if is_weights else Choice(data, model=word)
    return choice.own_files()


def _named(models: Models) -> Mapping[str, Contender]:
    """A path is called as it is written, and a network after its file. A repeated name gets a number."""
    if isinstance(models, Mapping):
        return models
    listed = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    named: dict[str, Contender] = {}
    for number, model in enumerate(listed, start=1):
        name = (
            model_of(model).path.name if isinstance(model, Network) else checks.path(model, "each of models")
        )
        named[f"{name} ({number})" if name in named else name] = model
    return named
