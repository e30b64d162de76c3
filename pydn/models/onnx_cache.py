"""An ONNX file as a model. It is converted once, and from then on read as any cfg and weights are.

A conversion is filed under a digest of the importer's sources and of the file's contents, so neither a new
export nor a new pydn meets an old one. Until a file has to be converted, the onnx package is not imported.
"""

import atexit
import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError
from pydn.files.cache import cache_folder
from pydn.files.reading import exists, reading
from pydn.files.writing import make_folder
from pydn.models.files import ModelFiles
from pydn.version import __version__

log = logging.getLogger(__name__)

_CHUNK_BYTES = 2**20


class _Record(NamedTuple):
    """What converting a file has shown of it."""

    external: list[str]  # the files beside it that hold some of its tensors
    has_names: bool
    notices: list[str]


def onnx_model(path: Path) -> ModelFiles:
    """The darknet files of an ONNX model."""
    importer = sorted(Path(__file__).with_name("importers").rglob("*.py"))
    record_path = _writable_cache() / _digest([*importer, path]) / "record.json"
    try:
        record = _Record(*json.loads(record_path.read_bytes()))
        files = _files(path, record_path.parent, record)
        is_whole = all(exists(file) for file in files.paths if file)
    except (OSError, ValueError, PydnError):
        is_whole = False
    if not is_whole:
        record, files = _convert(path, record_path)
    for notice in record.notices:
        log.warning("%s: %s.", path, notice)
    return files


def _convert(path: Path, record_path: Path) -> tuple[_Record, ModelFiles]:
    from pydn.models.importers.imported import write_text
    from pydn.models.importers.onnx.conversion import convert

    model, external = convert(path)
    record = _Record(external, bool(model.names), list(model.notices))
    files = _files(path, record_path.parent, record)
    model.write(files.cfg.with_suffix(""))
    write_text(record_path, json.dumps(record))
    return record, files


def _files(path: Path, entry: Path, record: _Record) -> ModelFiles:
    """Where a conversion belongs. That also depends on the tensors that are kept in other files."""
    cfg = entry / _digest(path.parent / name for name in record.external) / f"{path.stem}.cfg"
    names = cfg.with_suffix(".names") if record.has_names else None
    return ModelFiles(cfg, cfg.with_suffix(".weights"), names, source=path)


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
        if exists(path) and not (path.is_file() or path.is_dir()):  # a device may never end
            raise PydnError("an ONNX model must be a plain file", path=path)
        with reading(path, "an ONNX model") as file:
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
    return digest.hexdigest()[:24]
