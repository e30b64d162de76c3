"""Finding a model's class names."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydn.data.data_file import DataFile, read_data
from pydn.data.partners import partners_by_name
from pydn.errors import PydnError
from pydn.files.reading import exists, missing, spellings
from pydn.formats.lists import read_names
from pydn.models.bundled import bundled, is_bundled, shipped
from pydn.models.files import ModelFiles
from pydn.models.origin import project_of, trained_name
from pydn.wording import counted

log = logging.getLogger(__name__)

Name = TypeVar("Name", bound=str | bytes)

COCO_CLASSES = 80

_NAMESAKE_SUFFIXES = (".names", ".data")


def with_data(files: ModelFiles, data: DataFile) -> ModelFiles:
    """Give a model the class names that a .data file points to."""
    written = data.names or data.labels
    if written is None:
        return files._replace(data=data)
    path = data.companion(written)
    if not exists(path):
        path = bundled(spellings(written)[-1]) or path
    if not exists(path):
        key = "names" if data.names else "labels"
        fix = missing(path, "the class names").fix
        raise data.section.error(f"the names file {written} is not there", key=key, fix=fix)
    return files._replace(names=path, data=data)


def darknets_names(files: ModelFiles, data_path: Path, classes: int) -> list[str] | None:
    """The names in the .data file that one of darknet's short commands reads, if it is there and fits.

    Names that were given, or that are called after the model, come first.
    """
    if files.names or files.data or not exists(data_path) or any(map(exists, _namesakes(files))):
        return None
    try:
        return _listed_names(with_data(files, read_data(data_path)), classes)
    except PydnError as error:
        log.info("%s is not used: %s.", data_path, error.cause)
        return None


def checked_names(names: Sequence[Name], classes: int) -> Sequence[Name]:
    """Return `names`, if there is one for each class."""
    if len(names) != classes:
        raise PydnError(
            f"the list has {counted(len(names), 'name')}, but the network has {counted(classes, 'class')}"
        )
    return names


def holds_names(path: Path, names: Sequence[str]) -> bool:
    """Whether `path` is a .names file with just these names."""
    return path.suffix == ".names" and _names_if_readable(path) == list(names)


def class_names(files: ModelFiles, classes: int) -> list[str]:
    """A name for each class: the model's own, or else a guess with a notice."""
    return own_names(files, classes) or guessed_names(files, classes)


def own_names(files: ModelFiles, classes: int) -> list[str] | None:
    """The names that are known to belong to a model, from the surest source that has any."""
    return (
        _given_names(files, classes)
        or _trained_names(files, classes)
        or _namesake_names(files, files.named, classes)
        or _nearby_names(files, classes)
        or _data_names(files, files.data, classes)
    )


def guessed_names(files: ModelFiles, classes: int) -> list[str]:
    """COCO's names for a model with as many classes, and the class numbers for any other."""
    if classes == COCO_CLASSES:
        message = "%s: no class names were found beside it. It has 80 classes, so COCO's are used."
        log.warning(message, files.named)
        return read_names(shipped("data/coco.names"))
    log.warning("%s: no class names were found beside it, so classes go by number.", files.named)
    return [str(number) for number in range(classes)]


def _given_names(files: ModelFiles, classes: int) -> list[str] | None:
    """The names that came with the files. A .data file may rename a model's classes, but not reorder them."""
    names = _listed_names(files, classes)
    if names is None or files.data is None:
        return names
    with suppress(PydnError):  # names that were not asked for need not fit
        if with_data(ModelFiles(files.cfg), files.data).names != files.names:
            return names  # they are from a names file that the user has named
        own = _trained_names(files, classes) or _namesake_names(files, files.named, classes) or names
        partners = partners_by_name(own, names)
        if any(partner not in (None, class_id) for class_id, partner in enumerate(partners)):
            log.warning(
                "%s has the model's classes in another order, so its own names are used.", files.names
            )
            return own
    return names


def _listed_names(files: ModelFiles, classes: int) -> list[str] | None:
    """A .data file that agrees with the network may list more, unless pydn's list stands in for its own."""
    if files.names is None:
        return None
    agrees = files.data is not None and files.data.classes == classes
    return read_names(files.names, classes, may_have_more=agrees and not is_bundled(files.names))


def _trained_names(files: ModelFiles, classes: int) -> list[str] | None:
    """The names that are kept with the weights, or else those of the project that trained them."""
    if files.weights is None:
        return None
    if names := _namesake_names(files, files.weights, classes):
        return names
    of_the_run = _names_if_readable(files.weights.with_name(f"{trained_name(files.weights)}.names"))
    if len(of_the_run) == classes:
        return of_the_run
    project = project_of(files.weights)
    return _data_names(files, project and project.data, classes)


def _namesakes(files: ModelFiles) -> list[Path]:
    paths = filter(None, (files.weights, files.named))
    return [path.with_suffix(suffix) for path in paths for suffix in _NAMESAKE_SUFFIXES]


def _namesake_names(files: ModelFiles, path: Path, classes: int) -> list[str] | None:
    """The names in the .names or the .data file that has the stem of `path`."""
    names_file, data_file = (path.with_suffix(suffix) for suffix in _NAMESAKE_SUFFIXES)
    if exists(names_file):
        return _listed_names(files._replace(names=names_file), classes)
    if exists(data_file):
        return _listed_names(with_data(files, read_data(data_file)), classes)
    return None


def _nearby_names(files: ModelFiles, classes: int) -> list[str] | None:
    """A names file under another name counts if it is the only one in the model's folders that fits."""
    fitting: dict[tuple[str, ...], Path] = {}
    for folder in dict.fromkeys(path.parent for path in _namesakes(files)):
        for file in [*sorted(folder.glob("*.names")), folder / "classes.txt"]:
            names = _names_if_readable(file)
            if len(names) == classes:
                fitting[tuple(names)] = file
    if len(fitting) != 1:
        return None
    ((only, file),) = fitting.items()
    log.info("Class names: %s.", file)
    return list(only)


def _data_names(files: ModelFiles, data: DataFile | None, classes: int) -> list[str] | None:
    """The names that a .data file points to, if they fit."""
    if data is None:
        return None
    try:
        return _listed_names(with_data(files, data), classes)
    except PydnError:
        return None


def _names_if_readable(path: Path) -> list[str]:
    try:
        return read_names(path) if exists(path) else []
    except PydnError:
        return []
