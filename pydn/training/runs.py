"""The runs of a backup folder: one at a time works there, and earlier ones lie in run-1/, run-2/…"""

import filecmp
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.reading import identity, reading, reason
from pydn.files.writing import move_into, numbered_folder, replacing
from pydn.formats.checkpoint_names import CHART, PENDING_STATE, STATE, base_name, chart_name, run_files
from pydn.training.state import Cfg, read_cfg_record

log = logging.getLogger(__name__)

LOCK = ".pydn.lock"


@contextmanager
def holding(backup: Path) -> Iterator[None]:
    """Have the folder to this process alone. The system lets go of it however the process ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(backup / LOCK)
    try:
        backup.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        fix = "Wait for it, stop it, or give this one another backup folder."
        raise PydnError("another run is training in this folder", path=backup, fix=fix) from None
    except OSError as error:
        cause = f"cannot write checkpoints in this folder: {reason(error)}"
        raise PydnError(cause, path=backup, fix="Choose another backup folder.") from error
    try:
        yield
    finally:
        lock.release()


def cfg_of_run(files: Sequence[Path]) -> Cfg | None:
    """The cfg that these checkpoints were trained with, if a state among them tells."""
    for path in files:
        if path.name.endswith((STATE, PENDING_STATE)):
            with suppress(PydnError):  # a damaged state is no reason not to start afresh
                if cfg := read_cfg_record(path):
                    return cfg
    return None


def set_run_aside(cfg: Path, backup: Path, chart_folder: Path, others: Sequence[Path] = ()) -> Path | None:
    """Move the run of this cfg's base name to a numbered folder, and return that, if there is a run.

    Its chart and `others` go with it, and copies of its cfg and its class names. The caller is `holding`
    the backup folder.
    """
    files = list({identity(path): path for path in (*run_files(backup, cfg), *others)}.values())
    if not files:
        return None
    folder = numbered_folder(backup, "run")
    _keep_description(cfg, cfg_of_run(files), folder)
    move_into(folder, [*files, *_charts(cfg, chart_folder)])
    log.warning("The last run's weights are now in %s, with their cfg.", folder)
    return folder


def _keep_description(cfg: Path, recorded: Cfg | None, folder: Path) -> None:
    """Copy the class names and the cfg. Unless that is recorded, it may be any with this base name."""
    if recorded:
        cfg = cfg.with_name(Path(recorded.name).name or cfg.name)
        with replacing(folder / cfg.name) as file:
            file.write(recorded.content)
    namesakes = {cfg, *(path for path in cfg.parent.glob("*.cfg") if base_name(path) == base_name(cfg))}
    for path in (cfg.with_suffix(".names"), *([] if recorded else namesakes)):
        if path.is_file():
            copy(path, folder / path.name)


def copy(path: Path, target: Path) -> None:
    with reading(path, "a file of the last run") as source, replacing(target) as file:
        shutil.copyfileobj(source, file)
    with suppress(OSError):
        shutil.copymode(path, target)


def are_alike(one: Path, other: Path) -> bool:
    """Whether these are two files with the same bytes."""
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _charts(cfg: Path, folder: Path) -> list[Path]:
    """chart.png is that of whichever network was trained last."""
    own = folder / chart_name(cfg)
    return [path for path in (own, folder / CHART) if are_alike(path, own)]
