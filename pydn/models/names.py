"""Finding a model's class names."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from pydn.data.data_file import DataFile, read_data
from pydn.errors import PydnError
from pydn.files.reading import exists, missing, spellings
from pydn.formats.lists import read_names
from pydn.models.bundled import bundled, is_bundled
from pydn.models.files import ModelFiles

log = logging.getLogger(__name__)

Name = TypeVar("Name", bound=str | bytes)


def with_data(files: ModelFiles, data: DataFile) -> ModelFiles:
    """With the names that a .data file points to."""
    written = data.names or data.labels
    if written is None:
        return files._replace(data=data)
    path = data.companion(written)
    if not exists(path) and not exists(path := bundled(spellings(written)[-1]) or path):
        key, fix = "names" if data.names else "labels", missing(path, "the class names").fix
        raise data.section.error(f"the names file {written} is not there", key=key, fix=fix)
    return files._replace(names=path, data=data)


def darknets_names(files: ModelFiles, data_path: Path, classes: int) -> list[str] | None:
    """Those of the .data file that one of darknet's short commands reads, if it is there and fits.

    Names that were given, or that carry the model's stem, come first.
    """
    if files.names or not exists(data_path) or any(map(exists, _namesakes(files))):
        return None
    try:
        return _listed_names(with_data(files, read_data(data_path)), classes)
    except PydnError as error:
        log.info("%s is not used: %s.", data_path, error.cause)
        return None


def checked_names(names: Sequence[Name], classes: int) -> Sequence[Name]:
    if len(names) != classes:
        raise PydnError(f"there are {len(names)} names, but the network has {classes} classes")
    return names


def class_names(files: ModelFiles, classes: int, given: Sequence[str] | None = None) -> list[str]:
    """The names given, or else the model's own, or else the class numbers with a notice."""
    if given is not None:
        return [str(name) for name in checked_names(given, classes)]
    if names := _listed_names(files, classes) or _own_names(files, classes):
        return names
    log.warning("%s: no class names were found beside it, so classes go by number.", files.cfg)
    return [str(number) for number in range(classes)]


def _listed_names(files: ModelFiles, classes: int) -> list[str] | None:
    """A .data file that agrees with the network may list more, unless pydn's list stands in for its own."""
    if files.names is None:
        return None
    agrees = files.data is not None and files.data.classes == classes
    return read_names(files.names, classes, may_have_more=agrees and not is_bundled(files.names))


def _namesakes(files: ModelFiles) -> list[Path]:
    paths = filter(None, (files.cfg, files.weights))
    return [path.with_suffix(suffix) for path in paths for suffix in (".names", ".data")]


def _own_names(files: ModelFiles, classes: int) -> list[str] | None:
    for path in filter(exists, _namesakes(files)):
        named = with_data(files, read_data(path)) if path.suffix == ".data" else files._replace(names=path)
        if names := _listed_names(named, classes):
            return names

    # A names file under another name counts if it is the only one in the folder that fits.
    folders = dict.fromkeys(path.parent for path in _namesakes(files))
    patterns = "*.names", "classes.txt"
    nearby = [file for folder in folders for pattern in patterns for file in sorted(folder.glob(pattern))]
    fitting = {tuple(found): file for file in nearby if len(found := _names_if_readable(file)) == classes}
    if len(fitting) == 1:
        ((only, file),) = fitting.items()
        log.info("Class names: %s.", file)
        return list(only)
    coco = bundled("data/coco.names")
    if not fitting and coco and len(found := read_names(coco)) == classes:
        message = "%s: no class names were found beside it. It has 80 classes, so COCO's are used."
        log.warning(message, files.cfg)
        return found
    return None


def _names_if_readable(path: Path) -> list[str]:
    try:
        return read_names(path)
    except PydnError:
        return []
