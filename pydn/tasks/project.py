"""A project: a folder with a .data file and a cfg, as `pydn new` makes one or a darknet user lays one out."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydn.errors import PydnError
from pydn.formats.cfg import Option
from pydn.formats.data import DataFile, read_data
from pydn.formats.files import exists, locate, missing
from pydn.tasks.models import weights_beside

_FILE_KEYS = ("names", "labels", "train", "valid", "test")
_FOLDER_KEYS = ("backup", "results")


@dataclass(frozen=True)
class Project:
    data: DataFile
    cfg: Path

    @property
    def weights(self) -> Path | None:
        """The best weights that training has left, or else the latest."""
        return weights_beside(self.cfg)


def find_project(folder: Path) -> Project:
    """The folder's .data file and cfg: the only ones there, or the only two that share a name."""
    if not exists(folder):
        raise missing(folder, "a project's folder")
    data, cfgs = (_files(folder, suffix) for suffix in (".data", ".cfg"))
    if not data or not cfgs:
        cause = f"this is not a project: it has no {'cfg' if data else '.data'} file"
        raise PydnError(cause, path=folder, fix=f"Make one with `pydn new {folder}`.")
    pairs = [(one, cfg) for one in data for cfg in cfgs]
    pairs = [(one, cfg) for one, cfg in pairs if one.stem == cfg.stem] or pairs
    if len(pairs) > 1:
        names = ", ".join(dict.fromkeys(path.name for pair in pairs for path in pair))
        cause = f"this folder holds more than one project ({names})"
        raise PydnError(cause, path=folder, fix="Name the .data file and the cfg in place of the folder.")
    return Project(_anchored(read_data(pairs[0][0])), pairs[0][1])


def _files(folder: Path, suffix: str) -> list[Path]:
    paths = (path for path in folder.glob("*") if path.suffix.lower() == suffix)
    return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))


def _anchored(data: DataFile) -> DataFile:
    """A project's own train.txt or backup folder outranks one of that name in the working directory."""
    options = {key: Option(key, 0) for key in _FOLDER_KEYS} | data.section.options
    for key, (value, line) in options.items():
        beside = data.path.parent / locate(value)
        if key in _FOLDER_KEYS or (key in _FILE_KEYS and exists(beside)):
            options[key] = Option(str(beside), line)
    return DataFile(replace(data.section, options=options), data.dialect)
