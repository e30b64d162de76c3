"""Fetching a model's files into the user's cache, where only a verified file is ever used."""

import hashlib
import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from pydn import progress
from pydn.errors import PydnError
from pydn.files.cache import cache_folder
from pydn.files.reading import exists, reading
from pydn.files.text import refuse_web_page
from pydn.files.writing import replacing
from pydn.models.bundled import bundled
from pydn.models.catalog import DarknetModel, FileSource, HubModel, Remote
from pydn.models.files import ModelFiles

log = logging.getLogger(__name__)

# The limit is on silence, not on the whole download, so a slow line still gets there.
TIMEOUT_SECONDS = 30.0


def models_folder() -> Path:
    return cache_folder().absolute() / "models"


def is_offline() -> bool:
    """Return whether `PYDN_OFFLINE` forbids all downloads."""
    return os.environ.get("PYDN_OFFLINE", "").strip().lower() not in ("", "0", "false", "no", "off")


def is_cached(model: DarknetModel | HubModel) -> bool:
    """Return whether `fetch` has nothing to download."""
    try:
        if isinstance(model, HubModel):
            return all(exists(path) for path in _converted_files(model).paths if path)
        return all(exists(models_folder() / remote.name) for remote in model.remotes)
    except PydnError:  # there is no cache
        return False


def fetch(model: DarknetModel | HubModel, patience: float = TIMEOUT_SECONDS) -> ModelFiles:
    """Return a model's files, and download any that are missing, bearing `patience` seconds of silence."""
    if isinstance(model, DarknetModel):
        cfg = _obtain(model.cfg, patience)
        weights = _obtain(model.weights, patience)
        return ModelFiles(cfg, weights, _obtain(model.names, patience))
    if not is_cached(model):
        from pydn.models.hub import import_repository

        imported = import_repository(model.repository, model.revision, model.backbone)
        imported.write(_converted_files(model).cfg.with_suffix(""))
    return _converted_files(model)


def _converted_files(model: HubModel) -> ModelFiles:
    """Return paths in a folder of their own, where no other model will find these class names."""
    cfg = models_folder() / model.name / f"{model.name}.cfg"
    return ModelFiles(cfg, cfg.with_suffix(".weights"), None if model.backbone else cfg.with_suffix(".names"))


def _obtain(source: FileSource, patience: float) -> Path:
    if isinstance(source, Path):
        if path := bundled(source):
            return path
        raise PydnError("this file is missing from pydn's installation", path=source, fix="Reinstall pydn.")
    path = models_folder() / source.name
    if not exists(path):
        _download(source, path, patience)
    elif _has_receipt(path, source):
        return path
    elif fault := _fault(path, source):
        fix = f"Delete it to have it downloaded, or replace it with {source.urls[0]}"
        raise PydnError(fault, path=path, fix=fix)
    _leave_receipt(path, source)
    return path


def _fault(path: Path, remote: Remote) -> str | None:
    """Return how a file differs from the published one, if it does."""
    with reading(path, remote.name) as file:
        try:
            refuse_web_page(file.read(4096), path, remote.name)
        except PydnError as error:
            return error.cause
        size = path.stat().st_size
        if size < remote.size:
            return f"the file is cut short, at {size:,} of {remote.size:,} bytes"
        if size > remote.size:
            return f"the file is longer than the published {remote.size:,} bytes"
        file.seek(0)
        checksum = hashlib.sha256()
        while block := file.read(1 << 20):
            checksum.update(block)
    if (digest := checksum.hexdigest()) != remote.sha256:
        return f"the file's SHA-256 checksum is {digest}, not the published {remote.sha256}"
    return None


def _receipt(path: Path, remote: Remote) -> tuple[Path, bytes]:
    """Return the place and text of a note that spares later runs the hashing, until the file is changed."""
    status = path.stat()
    text = f"{remote.sha256} {status.st_size} {status.st_mtime_ns}\n"
    return path.with_name(f".{path.name}.verified"), text.encode()


def _has_receipt(path: Path, remote: Remote) -> bool:
    place, text = _receipt(path, remote)
    try:
        return place.read_bytes() == text
    except OSError:
        return False


def _leave_receipt(path: Path, remote: Remote) -> None:
    place, text = _receipt(path, remote)
    try:
        with replacing(place, durable=False) as file:
            file.write(text)
    except PydnError:
        log.warning("%s is checked on every run, since its folder cannot be written to.", path)


class _DownloadError(Exception):
    """A fault of the network or the server, as opposed to one of the cache folder."""


class _UnreachableError(_DownloadError):
    """A fault that the host's other URLs would meet too."""


def _download(remote: Remote, path: Path, patience: float) -> None:
    """Download a file from the first of its URLs that gives the published file."""
    by_hand = f"download {remote.urls[0]} by hand and save it as {path}"
    if is_offline():
        cause = f"{remote.name} is not in the cache, and PYDN_OFFLINE is set"
        raise PydnError(cause, fix=f"Unset it, or {by_hand}")
    faults, unreachable = [], set()
    for url in remote.urls:
        if (host := urlsplit(url).netloc) in unreachable:
            continue
        try:
            return _download_from(url, remote, path, patience)
        except _DownloadError as error:
            faults.append(f"from {host}: {error}")
            if isinstance(error, _UnreachableError):
                unreachable.add(host)
        except PydnError as error:
            fix = f"Set PYDN_CACHE to a folder that you can write to, or put {url} there by hand."
            raise PydnError(error.cause, path=path, fix=fix) from error
    cause = f"cannot download {remote.name} {'; nor '.join(dict.fromkeys(faults))}"
    raise PydnError(cause, fix=f"Try again, or {by_hand}")


def _download_from(url: str, remote: Remote, path: Path, patience: float) -> None:
    # No lock is needed: each process writes a temporary file of its own, and renames the same bytes.
    with replacing(path) as file:
        with _reply(url, patience) as chunks, progress.bar(remote.size, "B", remote.name) as show:
            log.info("Downloading %s to %s", url, path)
            for chunk in chunks:
                file.write(chunk)
                if file.tell() > remote.size:  # an endless reply must not fill the disk
                    break
                show(file.tell())
        file.flush()
        if fault := _fault(Path(file.name), remote):
            raise _DownloadError(fault)


@contextmanager
def _reply(url: str, patience: float) -> Iterator[Iterator[bytes]]:
    """Give the body, in chunks. A thread asks for it, since no timeout covers looking up the host's name."""
    import requests

    answer: Future[requests.Response] = Future()

    def ask() -> None:
        try:
            answer.set_result(requests.get(url, stream=True, timeout=patience))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, name="pydn-download", daemon=True).start()
    try:
        if not wait([answer], patience).done:
            raise TimeoutError  # before Python 3.11, that of `result` is another class
        with answer.result() as reply:
            if not reply.ok:
                raise _DownloadError(f"the server answered {reply.status_code} {reply.reason}")
            yield reply.iter_content(1 << 16)
    except requests.exceptions.ChunkedEncodingError as error:
        raise _DownloadError("the transfer was cut short") from error
    except (requests.RequestException, TimeoutError) as error:
        raise _UnreachableError(_connection_fault(error, patience)) from error


def _connection_fault(error: BaseException, patience: float) -> str:
    """Return the socket's own complaint, which requests and urllib3 wrap in several of theirs."""
    while not isinstance(error, TimeoutError) and not getattr(error, "strerror", None) and error.__context__:
        error = error.__context__
    if isinstance(error, TimeoutError):
        return f"timed out after {patience:g} seconds without an answer"
    return f"cannot reach the server ({getattr(error, 'strerror', None) or error})"
