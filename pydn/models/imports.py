"""`pydn import`: from a name on the hub, or a file, to a cfg, weights and names."""

import logging
import re
from pathlib import Path

from pydn.errors import PydnError, argument
from pydn.files.reading import exists, locate, missing
from pydn.files.writing import Guard, replacing_together
from pydn.models.foreign import foreign_format
from pydn.models.hub import import_repository
from pydn.models.importers.timm.conversion import Imported, converted
from pydn.models.importers.timm.files import CONFIG, TENSORS, Config, read_config

log = logging.getLogger(__name__)

_REPOSITORY = re.compile(r"\w[\w.-]*/[\w.-]+")
_FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")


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
    for path in paths:
        Guard(force=force).check(path, must_be_new=fix)
    with replacing_together(paths):
        model.write(stem)
    return paths


def _imported(source: str) -> tuple[str, Imported]:
    """A name for the model, and the model itself."""
    path = locate(source)
    if not exists(path):
        if _REPOSITORY.fullmatch(source) and path.suffix not in _FILE_SUFFIXES:
            return path.name, import_repository(source)
        raise missing(path, "a safetensors file, or a name such as timm/resnet18.a1_in1k")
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


def _is_folder(path: Path) -> bool:
    return exists(path) and path.is_dir()
