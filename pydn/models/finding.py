"""Finding a model's files from what the user wrote: a path, a stem, or a name."""

import logging
from pathlib import Path

from pydn.errors import PydnError, misspelling_of
from pydn.files.kinds import Kind, kind_of
from pydn.files.reading import exists, locate, missing
from pydn.formats.checkpoint_names import BY_MERIT, PLAIN, first_saved
from pydn.models.bundled import bundled, shipped
from pydn.models.catalog import MODELS
from pydn.models.download import fetch, is_cached
from pydn.models.files import ModelFiles
from pydn.models.foreign import is_onnx, refuse_foreign

log = logging.getLogger(__name__)

STARTER = "starter"
SHAKESPEARE = "shakespeare"
BUNDLED = (STARTER, SHAKESPEARE)
DEFAULT_DETECTOR = "yolov4-tiny"

_PATIENCE_SECONDS = 4.0  # with a download that the user has not asked for


def bundled_model(name: str = STARTER) -> ModelFiles:
    """The files of a model that ships with pydn. The starter is a detector that also dreams."""
    cfg = shipped(f"cfg/{name}.cfg")
    weights = shipped(f"data/{name}.weights")
    names = shipped("data/coco.names") if name == STARTER else None
    return ModelFiles(cfg, weights, names)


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


def similar_model(word: str) -> str | None:
    """A fix that offers the model whose name a word misspells, or None if there is none."""
    return misspelling_of(word, [*MODELS, *BUNDLED])


def is_model_folder(path: Path) -> bool:
    """Whether a folder has a cfg and weights in it, as a download of one model does."""
    return exists(path) and path.is_dir() and any(path.glob("*.cfg")) and any(path.glob("*.weights"))


def find_cfg(written: str) -> Path:
    """A cfg, by its path, by that without the suffix, by its model's folder, or by a bundled one's name.

    An ONNX file stands for the cfg that it is converted to.
    """
    if is_onnx(Path(written)):
        return _onnx_files(locate(written)).cfg
    if kind_of(locate(written)) is not Kind.CFG:
        refuse_foreign(Path(written))
    for candidate in (written, f"{written}.cfg", f"cfg/{written}", f"cfg/{written}.cfg"):
        path = find_file(candidate)
        if exists(path) and not path.is_dir():
            return path
    if is_model_folder(locate(written)):
        return _only_cfg(locate(written))
    if Path(written).suffix.lower() == ".cfg":
        raise missing(Path(written), "a cfg file")
    if exists(locate(f"{written}.onnx")):
        raise PydnError(f"there is no model called {written}", fix=f"Did you mean {written}.onnx?")
    fix = similar_model(written) or "Name a cfg file, or one of the models that `pydn models` lists."
    raise PydnError(f"there is no model called {written}", fix=fix)


def find_model(model: str, weights: str | None = None) -> ModelFiles:
    """Find a model's files. A cfg's path means just that file, and any other word brings its weights."""
    given = None if weights is None else find_weights(weights)
    path = locate(model)
    if is_onnx(path):
        files = _onnx_files(path)
        return files._replace(weights=given or files.weights)
    if path.suffix.lower() == ".cfg" or (exists(path) and not path.is_dir()):
        return ModelFiles(find_cfg(model), given, is_spelt_out=given is not None)

    by_stem = locate(f"{model}.cfg")
    if exists(by_stem) and (found := given or weights_beside(by_stem)):
        return ModelFiles(by_stem, found)
    if is_model_folder(path):
        cfg = _only_cfg(path)
        return ModelFiles(cfg, given or weights_beside(cfg))
    name = model.lower()
    if name in BUNDLED or (name in MODELS and not given):
        files = zoo_model(name)
        return files._replace(weights=given or files.weights)
    return ModelFiles(find_cfg(model), given)


def find_weights(written: str) -> Path:
    """Find weights as `find_file` does. Another program's model is an error."""
    path = find_file(written)
    if kind_of(path) is not Kind.WEIGHTS:
        refuse_foreign(path)
    return path


def weights_beside(cfg: Path) -> Path | None:
    """The weights that carry the cfg's name, beside it or in a backup folder there."""
    for folder in (cfg.parent, cfg.parent / "backup"):
        if weights := first_saved(folder, cfg.stem, (PLAIN, *BY_MERIT)):
            return weights
    return None


def _onnx_files(path: Path) -> ModelFiles:
    from pydn.models.onnx_cache import onnx_model

    return onnx_model(path)


def _only_cfg(folder: Path) -> Path:
    cfgs = sorted(folder.glob("*.cfg"))
    if len(cfgs) > 1:
        cause = f"this folder holds more than one model ({cfgs[0].name}, {cfgs[1].name})"
        raise PydnError(cause, path=folder, fix="Name a cfg in place of the folder.")
    return cfgs[0]
