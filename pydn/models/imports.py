"""`pydn import`: from a name on the hub, or a file, to a cfg, weights and names."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from pydn.errors import PydnError, argument
from pydn.files.reading import exists, locate, missing
from pydn.files.writing import Guard, replacing_together
from pydn.models.files import ModelFiles
from pydn.models.foreign import foreign_format, is_onnx, refuse_foreign
from pydn.models.hub import import_repository
from pydn.models.importers.imported import Imported
from pydn.models.importers.timm.conversion import converted
from pydn.models.importers.timm.files import CONFIG, TENSORS, Config, read_config
from pydn.models.names import class_names, holds_names

log = logging.getLogger(__name__)

_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+")
_FILE_SUFFIXES = (".safetensors", ".pth", ".bin")


def import_model(source: str, out: str | None, force: bool) -> list[Path]:
    """Convert a model, and return its files. `out` is their path without a suffix, or their folder."""
    if out and foreign_format(Path(out)):
        fix = "Leave out the suffix. `pydn export` then writes ONNX."
        raise PydnError("an import gives a cfg, weights and names", path=out, fix=fix)
    name, model = _imported(source)
    is_folder = out is None or out.endswith(("/", "\\")) or not Path(out).name or _is_folder(Path(out))
    stem = Path(out or "", name) if is_folder else Path(re.sub(r"\.(cfg|weights)$", "", str(out)))
    paths = model.paths(stem)
    fix = f"Use another {argument('out', None)}, or add {argument('force')}."
    # An export has its names beside it already.
    changed = [path for path in paths if not holds_names(path, model.names)]
    for path in changed:
        Guard(force=force).check(path, must_be_new=fix)
    with replacing_together(changed):
        model.write(stem)
    say_license(source, model.settings.get("license"))
    return paths


def say_license(source: str | Path, license: object) -> None:
    """Tell the user a model's licence, if it has one."""
    if license:
        log.warning("%s is under this licence, as what you make of it may be: %s.", source, license)


def _imported(source: str) -> tuple[str, Imported]:
    """A name for the model, and the model itself."""
    path = locate(source)
    if is_onnx(path):
        return path.stem, _from_onnx(path)
    if path.suffix.lower() == ".pt":
        refuse_foreign(path)
    if not exists(path):
        if _REPOSITORY.fullmatch(source) and path.suffix not in _FILE_SUFFIXES:
            return path.name, import_repository(source)
        raise missing(path, "an ONNX or a safetensors file, or a name such as timm/resnet18.a1_in1k")
    if _is_folder(path):
        path /= TENSORS
    config = path.with_name(CONFIG)
    described = exists(config)
    model = converted(str(path), path, read_config(config) if described else Config())
    if not described:
        message = "%s has no %s beside it, so it is taken for a plain ResNet with ImageNet's normalisation."
        log.warning(message, path, CONFIG)
    folder = path.absolute().parent.name
    return folder if folder and path.name == TENSORS else path.stem, model


def _from_onnx(path: Path) -> Imported:
    from pydn.models.importers.onnx.conversion import convert

    model, _ = convert(path)
    for notice in model.notices:
        log.warning("%s: %s.", path, notice)
    return replace(model, names=model.names or class_names(ModelFiles(path), model.classes))


def _is_folder(path: Path) -> bool:
    return exists(path) and path.is_dir()
