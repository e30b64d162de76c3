"""Tracing a weights file back to its cfg and its project, by its name and its place.

Training calls its checkpoints NAME_best.weights and so on, after NAME.cfg. It writes them in backup/, and an
earlier run is set aside in backup/run-N/. So the cfg is beside the weights, or up to two folders above them.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.formats.checkpoint_names import base_name
from pydn.models.bundled import bundled
from pydn.models.project_folder import ProjectFolder, find_project, is_project

_CHECKPOINT = re.compile(r"_(best|final|last|ema|previous|start|pretrained|\d+)$")


def trained_name(weights: Path) -> str:
    """The base name of the cfg that a checkpoint is called after."""
    return _CHECKPOINT.sub("", weights.stem)


def cfg_of(weights: Path) -> Path | None:
    """The nearest cfg that weights are called after. darknet's users keep theirs in a folder called cfg."""
    for parent in _parents(weights):
        for folder in (parent, parent / "cfg"):
            if cfg := _cfg_in(folder, weights):
                return cfg
    return bundled(f"cfg/{weights.stem}.cfg")


def project_of(weights: Path) -> ProjectFolder | None:
    """The project that trained these weights, if they are still in it."""
    for folder in filter(is_project, _parents(weights)):
        with suppress(PydnError):  # a folder with several cfgs, for example
            project = find_project(folder)
            if base_name(project.cfg) == trained_name(weights):
                return project
    return None


def _parents(weights: Path) -> list[Path]:
    return [Path(os.path.normpath(weights.parent / steps)) for steps in (".", "..", "../..")]


def _cfg_in(folder: Path, weights: Path) -> Path | None:
    namesake = folder / f"{weights.stem}.cfg"
    if exists(namesake):
        return namesake
    if not exists(folder):
        return None
    fitting = [cfg for cfg in folder.glob("*.cfg") if base_name(cfg) == trained_name(weights)]
    return fitting[0] if len(fitting) == 1 else None
