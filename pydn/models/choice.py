"""From the files that a user names, or a project's folder, to those of a model."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydn.data.data_file import DataFile, read_data
from pydn.errors import PydnError
from pydn.files.kinds import Kind, kind_of
from pydn.files.reading import exists, locate, missing
from pydn.models.files import ModelFiles
from pydn.models.finding import find_cfg, find_file, find_model, find_weights, weights_beside
from pydn.models.names import with_data
from pydn.models.origin import cfg_of, project_of
from pydn.models.project_folder import ProjectFolder, find_data_set, find_project, is_project

if TYPE_CHECKING:
    from typing_extensions import Self

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    """The parts of a model that the user has named."""

    data: DataFile | None = None
    model: str | None = None  # a cfg, a stem, a folder or a name in the catalogue
    weights: str | None = None
    names: str | None = None
    project: ProjectFolder | None = None  # if the data and the model are both its

    @classmethod
    def of(cls, project: ProjectFolder, weights: str | None = None) -> "Self":
        """A project's data and cfg, with its best weights unless others are named."""
        return cls(project.data, str(project.cfg), weights, project=project)

    @property
    def names_no_model(self) -> bool:
        """Whether no part at all is named, so that a default model may run."""
        return not (self.model or self.weights or self.data or self.names)

    def required_data(self) -> DataFile:
        """The .data file, for a command that cannot do without one."""
        if self.data is None:
            fix = "Name one, or a project's folder. `pydn new` makes one."
            raise PydnError("no .data file is named", fix=fix)
        return self.data

    def completed(self) -> "Self":
        """Fill in what follows from the named parts: the project of weights, or the cfg of a .data file."""
        if self.model:
            return self
        weights = find_file(self.weights) if self.weights else None
        if weights and self.data is None and (project := project_of(weights)):
            return replace(self, data=project.data, model=str(project.cfg), project=project)
        cfg = cfg_of(weights) if weights else None
        if cfg is None and self.data:
            cfg = _cfg_of_data(self.data)
        return replace(self, model=str(cfg)) if cfg else self

    def files(self, *, needs_weights: bool = True) -> ModelFiles:
        """The model's files, downloaded if need be.

        As in darknet, a plain .data file names the model's classes. A project's only names those of a model
        that has no names of its own, since they are the names of its set.
        """
        files = self.own_files(needs_weights=needs_weights)
        if self.data is None:
            return files
        if self.names:
            return files._replace(data=self.data)
        if self.data.home is None:
            return with_data(files, self.data)
        return files if files.names or files.data else files._replace(data=self.data)

    def own_files(self, *, needs_weights: bool = True) -> ModelFiles:
        """The model's files, without the .data file that it is to be scored on."""
        files = self._cfg_and_weights(needs_weights)
        if needs_weights and files.weights is None:
            raise PydnError("no weights are named, and there are none beside this cfg", path=files.cfg)
        return files._replace(names=find_file(self.names)) if self.names else files

    def _cfg_and_weights(self, needs_weights: bool) -> ModelFiles:
        if self.project and needs_weights:
            return _project_files(self.project, self.weights)
        model = self.completed().model if self.data else self.model
        if model is None and self.weights:
            return _weights_files(find_file(self.weights))
        if model is None:
            fix = "Name a cfg and its weights, or one of the models that `pydn models` lists."
            raise PydnError("no model is named", fix=fix)
        files = model_named(model, self.weights)
        if needs_weights and files.weights is None and (weights := weights_beside(files.cfg)):
            log.info("Weights: %s.", weights)
            return files._replace(weights=weights)
        return files


def model_named(word: str, weights: str | None = None) -> ModelFiles:
    """The model that one word stands for: a project's folder, a weights file, or what `find_model` finds."""
    path = locate(word)
    if is_project(path):
        return _project_files(find_project(path), weights)
    if weights is None and kind_of(path) is Kind.WEIGHTS:
        return _weights_files(find_file(word))
    return find_model(word, weights)


def cfg_named(word: str) -> Path:
    """A cfg, by its project's folder or as `find_cfg` finds it."""
    folder = locate(word)
    return find_project(folder).cfg if is_project(folder) else find_cfg(word)


def data_named(word: str) -> DataFile:
    """A .data file, by its path or by its project's folder."""
    path = find_file(word)
    if exists(path) and path.is_dir():
        data, _ = find_data_set(path)
        return data
    return read_data(path)


def _project_files(project: ProjectFolder, named_weights: str | None) -> ModelFiles:
    """Weights from another run or another place keep the cfg and the names that they were trained with."""
    if named_weights:
        weights = find_weights(named_weights)
        return ModelFiles(cfg_of(weights) or project.cfg, weights, data=project.data)
    weights = project.trained_weights()
    log.info("Weights: %s.", weights)
    return with_data(ModelFiles(project.cfg_for(weights), weights), project.data)


def _weights_files(weights: Path) -> ModelFiles:
    if not exists(weights):
        raise missing(weights, "a weights file")
    cfg = cfg_of(weights)
    if cfg is None:
        raise PydnError(
            "no cfg is named, and none is called after these weights", path=weights, fix="Name it."
        )
    return ModelFiles(cfg, weights)


def _cfg_of_data(data: DataFile) -> Path | None:
    namesake = data.path.with_suffix(".cfg")
    if exists(namesake):
        return namesake
    if data.home and is_project(data.path.parent):
        return find_project(data.path.parent).cfg
    return None
