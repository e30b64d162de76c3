"""The runs of a backup folder: one at a time works there, and earlier ones lie in run-1/, run-2/…"""

import filecmp
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError
from pydn.files.locks import locked
from pydn.files.reading import identity, reading, reason
from pydn.files.writing import move_into, numbered_folder, replacing
from pydn.formats.checkpoint_names import CHART, PENDING_STATE, STATE, base_name, chart_name, run_files
from pydn.training.state import Cfg, read_cfg_record

log = logging.getLogger(__name__)

LOCK = ".pydn.lock"


class EarlierRun(NamedTuple):
    """A run that is to be set aside."""

    files: list[Path]  # its checkpoints, states and charts
    description: dict[str, bytes]  # its cfg and its class names, by their file names


@contextmanager
def holding(backup: Path) -> Iterator[None]:
    """Have a backup folder to this process alone."""
    fix = "Wait for it, stop it, or give this one another backup folder."
    busy = PydnError("another run is training in this folder", path=backup, fix=fix)
    with ExitStack() as stack:
        try:
            backup.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(backup / LOCK, busy))
        except OSError as error:
            cause = f"cannot write checkpoints in this folder: {reason(error)}"
            raise PydnError(cause, path=backup, fix="Choose another backup folder.") from error
        yield


def cfg_of_run(files: Sequence[Path]) -> Cfg | None:
    """The cfg that these checkpoints were trained with, if a state among them tells."""
    for path in files:
        if path.name.endswith((STATE, PENDING_STATE)):
            with suppress(PydnError):  # a damaged state is no reason not to start afresh
                if cfg := read_cfg_record(path):
                    return cfg
    return None


def earlier_run(
    cfg: Path, backup: Path, chart_folder: Path, names: Sequence[str], others: Sequence[Path] = ()
) -> EarlierRun | None:
    """The run of this cfg's base name in a backup folder, with any `others` that belong to it.

    Its cfg and class names are those that its state recorded. Failing that, they are `names` and any cfg
    with this base name.
    """
    files = list({identity(path): path for path in (*run_files(backup, cfg), *others)}.values())
    if not files:
        return None
    recorded = cfg_of_run(files)
    if recorded:
        cfg = cfg.with_name(Path(recorded.name).name or cfg.name)
        description = {cfg.name: recorded.content}
    else:
        namesakes = {cfg, *(path for path in cfg.parent.glob("*.cfg") if base_name(path) == base_name(cfg))}
        description = {path.name: Cfg.read(path).content for path in namesakes if path.is_file()}
    if names := (recorded and recorded.names) or names:
        description[f"{cfg.stem}.names"] = "".join(f"{name}\n" for name in names).encode()
    return EarlierRun([*files, *_charts(cfg, chart_folder)], description)


def set_run_aside(cfg: Path, backup: Path, chart_folder: Path, names: Sequence[str]) -> Path | None:
    """Move the `earlier_run`, if there is one, to a numbered folder. The caller is `holding` the backup."""
    run = earlier_run(cfg, backup, chart_folder, names)
    if run is None:
        return None
    folder = numbered_folder(backup, "run")
    for name, content in run.description.items():
        with replacing(folder / name) as file:
            file.write(content)
    move_into(folder, run.files)
    log.warning("The last run's weights are now in %s, with their cfg.", folder)
    return folder


def copy(path: Path, target: Path) -> None:
    """Copy a file with its permissions, whole or not at all."""
    with reading(path, "a file of the last run") as source, replacing(target) as file:
        shutil.copyfileobj(source, file)
    with suppress(OSError):
        shutil.copymode(path, target)


def are_alike(one: Path, other: Path) -> bool:
    """Whether these are two files with the same bytes."""
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _charts(cfg: Path, folder: Path) -> list[Path]:
    """The cfg's own chart, and chart.png if that is the same: it is of whichever network was trained last."""
    own = folder / chart_name(cfg)
    return [path for path in (own, folder / CHART) if are_alike(path, own)]
