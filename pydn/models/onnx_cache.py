"""An ONNX file as a model. It is converted once, and from then on read as any cfg and weights are.

A conversion is filed under a digest of the importer's sources and of the file's contents, so neither a new
export nor a new pydn meets an old one. Until a file has to be converted, the onnx package is not imported.
"""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.cache import cache_folder
from pydn.files.reading import exists, reading
from pydn.files.writing import make_folder
from pydn.models.files import ModelFiles
from pydn.models.importers.imported import write_text
from pydn.version import __version__

log = logging.getLogger(__name__)

_CHUNK_BYTES = 2**20
_EXTERNAL = "external.txt"  # the files beside the model that hold some of its tensors
_NOTICES = "notices.txt"


def onnx_model(path: Path) -> ModelFiles:
    """The darknet files of an ONNX model."""
    importer = sorted(Path(__file__).with_name("importers").rglob("*.py"))
    entry = _writable_cache() / _digest([*importer, path])
    stem = _stem(path, entry)
    if stem is None or not exists(_with(stem, "weights")):
        stem = _convert(path, entry)
    for notice in _lines(stem.with_name(_NOTICES)):
        log.warning("%s: %s.", path, notice)
    names = _with(stem, "names")
    return ModelFiles(
        _with(stem, "cfg"), _with(stem, "weights"), names if exists(names) else None, source=path
    )


def _convert(path: Path, entry: Path) -> Path:
    from pydn.models.importers.onnx.conversion import convert

    model, external = convert(path)
    write_text(entry / _EXTERNAL, "".join(f"{name}\n" for name in external))
    stem = _stem(path, entry)
    if stem is None:
        raise PydnError("this model's tensors went away while it was being read", path=path)
    write_text(stem.with_name(_NOTICES), "".join(f"{notice}\n" for notice in model.notices))
    model.write(stem)
    return stem


def _stem(path: Path, entry: Path) -> Path | None:
    """Where the conversion belongs, unless it is not yet known which other files it depends on."""
    if not exists(entry / _EXTERNAL):
        return None
    external = [path.parent / name for name in _lines(entry / _EXTERNAL)]
    if not all(file.is_file() for file in external):
        return None
    return entry / _digest(external) / path.stem


def _writable_cache() -> Path:
    """The cache's folder for conversions. Without one, as in a read-only container, they last for one run."""
    with suppress(PydnError):
        folder = cache_folder() / "onnx"
        make_folder(folder)
        if os.access(folder, os.W_OK):
            return folder
    log.info("The cache cannot be written to, so the model is converted on every run. Set PYDN_CACHE.")
    temporary = tempfile.mkdtemp(prefix="pydn-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256(__version__.encode())
    for path in paths:
        with reading(path, "an ONNX model") as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
    return digest.hexdigest()[:24]


def _lines(path: Path) -> list[str]:
    with reading(path, "a file of pydn's cache") as file:
        return file.read().decode().splitlines()


def _with(stem: Path, suffix: str) -> Path:
    return stem.with_name(f"{stem.name}.{suffix}")
