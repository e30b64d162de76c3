"""From the files that a user names, or a project's folder, to those of a model."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydn.data.data_file import DataFile, read_data
from pydn.errors import PydnError
from pydn.files.reading import PathLike, exists, locate
from pydn.models.files import ModelFiles
from pydn.models.finding import SHAKESPEARE, bundled_model, find_cfg, find_file, find_model, weights_beside
from pydn.models.names import with_data
from pydn.models.project_folder import ProjectFolder, find_data_set, find_project, is_project

if TYPE_CHECKING:
    from typing_extensions import Self

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    """The parts of a model that the user has named."""

    data: DataFile | None = None
    model: str | None = None  # a cfg, a stem or a name in the catalogue
    weights: str | None = None
    names: str | None = None
    project: ProjectFolder | None = None  # if the data and the model are both its

    @classmethod
    def of(cls, project: ProjectFolder, weights: str | None = None) -> "Self":
        return cls(project.data, str(project.cfg), weights, project=project)

    @property
    def names_no_model(self) -> bool:
        return not (self.model or self.weights or self.data or self.names)

    def required_data(self) -> DataFile:
        if self.data is None:
            fix = "Name one, or a project's folder. `pydn new` makes one."
            raise PydnError("no .data file is named", fix=fix)
        return self.data

    def with_namesake(self) -> "Self":
        """With no model named, the cfg is the namesake of the weights or the data, or is in the project."""
        if self.model:
            return self
        if cfg := cfg_beside(self.weights) or cfg_beside(self.data.path if self.data else None):
            return replace(self, model=cfg)
        if self.data and self.data.home:
            return replace(self, model=str(find_project(self.data.home.folder).cfg))
        return self

    def files(self, *, needs_weights: bool = True) -> ModelFiles:
        """The model's files, downloaded if need be. A cfg or weights left out are sought beside the other."""
        model = self.model or cfg_beside(self.weights)
        if needs_weights and self.project and self.weights:
            model = str(self.project.cfg_for(Path(self.weights)))
        if model is None:
            fix = "Name a cfg and its weights, or one of the models that `pydn models` lists."
            raise PydnError("no model is named", fix=fix)
        files = model_named(model, self.weights)
        if needs_weights and files.weights is None:
            weights = self.project.trained_weights() if self.project else weights_beside(files.cfg)
            if weights is None:
                raise PydnError("no weights are named, and there are none beside this cfg", path=files.cfg)
            log.info("Weights: %s.", weights)
            files = files._replace(weights=weights)
        if self.names:
            return files._replace(names=find_file(self.names), data=self.data)
        return with_data(files, self.data) if self.data else files


def cfg_beside(file: PathLike | None) -> str | None:
    return str(cfg) if file and exists(cfg := Path(file).with_suffix(".cfg")) else None


def model_named(word: str, weights: str | None = None) -> ModelFiles:
    """A project's folder, with its best weights unless others are given, or any other model."""
    if not is_project(folder := locate(word)):
        return find_model(word, weights)
    project = find_project(folder)
    path = project.trained_weights() if weights is None else find_file(weights)
    return with_data(ModelFiles(project.cfg_for(path), path), project.data)


def cfg_named(word: str) -> Path:
    return find_project(folder).cfg if is_project(folder := locate(word)) else find_cfg(word)


def data_named(word: str) -> DataFile:
    """A .data file, by its path or by its project's folder."""
    path = find_file(word)
    return find_data_set(path)[0] if exists(path) and path.is_dir() else read_data(path)


def text_model_files(choice: Choice, *, needs_weights: bool) -> ModelFiles:
    """With no cfg named or beside the weights, it is the bundled text model's."""
    if unused := choice.names or (choice.data and choice.data.path):
        raise PydnError(f"a text model has no use for {unused}")
    own, has_cfg = bundled_model(SHAKESPEARE), choice.model or cfg_beside(choice.weights)
    files = (choice if has_cfg else replace(choice, model=str(own.cfg))).files(needs_weights=False)
    if files.weights or not needs_weights:
        return files
    # `rnn train` writes to the working directory's backup folder, wherever the cfg is.
    trained = choice.model and (weights_beside(files.cfg) or weights_beside(Path(files.cfg.name)))
    if not (weights := trained or (files.cfg.resolve() == own.cfg.resolve() and own.weights)):
        fix = "Name its weights, or train some with `pydn rnn train`."
        raise PydnError("no weights are named, and there are none for this cfg", path=files.cfg, fix=fix)
    log.info("Weights: %s.", weights)
    return files._replace(weights=weights)
