"""A project: a folder with a .data file and a cfg, as `pydn new` makes one or a darknet user lays one out."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

from pydn.data.data_file import DataFile, read_data
from pydn.errors import PydnError, quoted
from pydn.files.change import finish_change
from pydn.files.reading import exists, missing
from pydn.formats.checkpoint_names import BY_MERIT, ROLLING, base_name, first_saved
from pydn.models.finding import weights_beside


class ProjectFolder(NamedTuple):
    data: DataFile
    cfg: Path

    @property
    def folder(self) -> Path:
        return self.cfg.parent

    @property
    def weights(self) -> Path | None:
        """The best weights that training has left, or else the latest."""
        return self._saved(*BY_MERIT)

    @property
    def checkpoint(self) -> Path | None:
        """Where training left off."""
        return self._saved(*ROLLING)

    @property
    def start(self) -> Path | None:
        """The weights that training begins with, unless it is from scratch."""
        return path if exists(path := pretrained_path(self.cfg)) else None

    def trained_weights(self) -> Path:
        """Not the weights that it starts from, whose predictions are random, unless an update made those."""
        record = self.data.home and self.data.home.record
        carried = self.start if record and record.start_is_trained else None
        if weights := self.weights or weights_beside(self.cfg) or carried:
            return weights
        fix = f"Train it with `pydn train {quoted(self.folder)}`, or name its weights."
        raise PydnError("this project has no weights yet", path=self.folder, fix=fix)

    def cfg_for(self, weights: Path) -> Path:
        """The weights of a run that was set aside have their own cfg beside them, perhaps of another size."""
        return own if exists(own := weights.parent / self.cfg.name) else self.cfg

    def _saved(self, *endings: str) -> Path | None:
        return first_saved(self.data.folder("backup"), base_name(self.cfg), endings)


def pretrained_path(cfg: Path) -> Path:
    return cfg.with_name(f"{base_name(cfg)}_pretrained.weights")


def is_project(folder: Path) -> bool:
    return is_data_set(folder) and bool(_files(folder, ".cfg"))


def is_data_set(folder: Path) -> bool:
    return exists(folder) and bool(_files(folder, ".data"))


def find_project(folder: Path) -> ProjectFolder:
    """The folder's .data file and cfg: the only ones there, or the only two that share a name."""
    data, cfg = find_data_set(folder)
    if cfg is None:
        raise _no_project(folder, "cfg")
    return ProjectFolder(data, cfg)


def find_data_set(folder: Path) -> tuple[DataFile, Path | None]:
    """Like `find_project`, for a folder that need not have a cfg yet."""
    if not exists(folder):
        raise missing(folder, "a project's folder")
    data, cfgs = (_files(folder, suffix) for suffix in (".data", ".cfg"))
    if not data:
        raise _no_project(folder, ".data")
    partners: list[Path | None] = [*cfgs] or [None]
    pairs = list(product(data, partners))
    pairs = [(one, cfg) for one, cfg in pairs if cfg and one.stem == cfg.stem] or pairs
    if len(pairs) > 1:
        names = ", ".join(dict.fromkeys(path.name for pair in pairs for path in pair if path))
        cause = f"this folder holds more than one project ({names})"
        raise PydnError(cause, path=folder, fix="Name the .data file and the cfg in place of the folder.")
    return read_data(pairs[0][0], is_project=True), pairs[0][1]


def _no_project(folder: Path, lacking: str) -> PydnError:
    cause = f"this is not a project: it has no {lacking} file"
    return PydnError(cause, path=folder, fix=f"Make one with `pydn new {quoted(folder)}`.")


def _files(folder: Path, suffix: str) -> list[Path]:
    finish_change(folder)
    paths = (path for path in folder.glob("*") if path.suffix.lower() == suffix)
    return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))
