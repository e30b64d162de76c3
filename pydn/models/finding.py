"""Finding a model's files from what the user wrote: a path, a stem, or a name."""

import logging
from pathlib import Path

from pydn.errors import PydnError, misspelling_of
from pydn.files.reading import exists, locate, missing
from pydn.formats.checkpoint_names import BY_MERIT, PLAIN, first_saved
from pydn.models.bundled import bundled, shipped
from pydn.models.catalog import MODELS
from pydn.models.download import fetch, is_cached
from pydn.models.files import ModelFiles

log = logging.getLogger(__name__)

STARTER, SHAKESPEARE = "starter", "shakespeare"
BUNDLED = (STARTER, SHAKESPEARE)
DEFAULT_DETECTOR = "yolov4-tiny"

_PATIENCE_SECONDS = 4.0  # with a download that the user has not asked for


def bundled_model(name: str = STARTER) -> ModelFiles:
    """The starter is a detector whose backbone also dreams, and starts new projects."""
    cfg, weights = shipped(f"cfg/{name}.cfg"), shipped(f"data/{name}.weights")
    return ModelFiles(cfg, weights, shipped("data/coco.names") if name == STARTER else None)


def default_detector(*, downloads: bool) -> str:
    """The name of the detector for a user who names none: a good one if it can be had, or the starter."""
    model = MODELS[DEFAULT_DETECTOR]
    if not (downloads or is_cached(model)):
        log.info("This is the small starter model. For photos of your own, %s is downloaded.", model.name)
        return STARTER
    try:
        fetch(model, _PATIENCE_SECONDS)
    except PydnError as error:
        reason = error if error.path else f"{error.cause}."
        log.info("The small starter model stands in for %s: %s", model.name, reason)
        return STARTER
    log.info("Model: %s.", model.name)
    return model.name


def zoo_model(name: str) -> ModelFiles:
    """A model that is bundled or in the catalog, whatever files the working directory holds."""
    return bundled_model(name) if name in BUNDLED else fetch(MODELS[name])


def find_file(written: str) -> Path:
    """A path as typed or, failing that, the file of that name that ships with pydn, such as cfg/coco.data."""
    path = locate(written)
    return path if exists(path) else bundled(path) or path


def is_model_name(word: str) -> bool:
    """Whether a word is a cfg's path without its suffix, or a name in the catalogue."""
    return exists(locate(f"{word}.cfg")) or word.lower() in (*MODELS, *BUNDLED)


def find_cfg(written: str) -> Path:
    """A cfg, by its path, by that without the suffix, or by a bundled one's name."""
    for candidate in (written, f"{written}.cfg", f"cfg/{written}", f"cfg/{written}.cfg"):
        path = find_file(candidate)
        if exists(path) and not path.is_dir():
            return path
    if Path(written).suffix.lower() == ".cfg":
        raise missing(Path(written), "a cfg file")
    guess = misspelling_of(written, [*MODELS, *BUNDLED])
    fix = guess or "Name a cfg file, or one of the models that `pydn models` lists."
    raise PydnError(f"there is no model called {written}", fix=fix)


def find_model(model: str, weights: str | None = None) -> ModelFiles:
    """A cfg's path means just that file. A stem or a name in the catalogue brings weights, unless given."""
    given = None if weights is None else find_file(weights)
    is_path = Path(model).suffix.lower() == ".cfg" or (exists(locate(model)) and not locate(model).is_dir())
    if is_path:
        return ModelFiles(find_cfg(model), given)
    stem = locate(f"{model}.cfg")
    if exists(stem) and (found := given or weights_beside(stem)):
        return ModelFiles(stem, found)
    if model.lower() in BUNDLED or (model.lower() in MODELS and not given):
        return (files := zoo_model(model.lower()))._replace(weights=given or files.weights)
    return ModelFiles(find_cfg(model), given)


def weights_beside(cfg: Path) -> Path | None:
    """The weights that carry the cfg's name, beside it or in a backup folder there."""
    places = cfg.parent, cfg.parent / "backup"
    found = (first_saved(place, cfg.stem, (PLAIN, *BY_MERIT)) for place in places)
    return next(filter(None, found), None)
