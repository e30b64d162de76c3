"""The backup folder of a run.

Two files cannot be replaced in one step. So a new state is written under a pending name, then the weights
are replaced, then the state takes its own name. Whenever the process dies, one of the two states fits.
"""

import glob
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.reading import exists, identity
from pydn.files.writing import patiently
from pydn.formats.checkpoint_names import (
    AVERAGE,
    BEST,
    LEFTOVERS,
    PENDING_STATE,
    STATE,
    THRESHOLDS,
    base_name,
    run_files,
)
from pydn.network.network import Network
from pydn.network.trainer import DivergedError
from pydn.training.history import History
from pydn.training.job import Job, Saved
from pydn.training.runs import are_alike, cfg_of_run, copy, set_run_aside
from pydn.training.state import (
    Cfg,
    TrainingState,
    belongs_to,
    read_history,
    read_state,
    write_state,
)

log = logging.getLogger(__name__)


class Checkpoints:
    """The files that one run writes. In a team, saving does nothing but on the leader."""

    def __init__(self, job: Job, report: Callable[[Saved], None]) -> None:
        self._network, self._folder, self._report = job.network, job.backup, report
        self._chart_folder, self._feature_rate = job.run.folder, job.feature_rate
        self._cfg = Cfg.read(job.network.graph.path, job.names)
        self._own: set[Path] = set()  # the weights that it may write over; any others are set aside
        self._is_settled = True
        self._base = base_name(job.network.graph.path)
        self.rolling, self.final = self.path(job.naming.rolling), self.path(job.naming.final)
        self.best, self.average = self.path(BEST), self.path(AVERAGE)

    def path(self, name: str) -> Path:
        return self._folder / f"{self._base}{name}"

    def rehearse(self) -> None:
        """Fail now, not hours from now, if the folder cannot take a weights file."""
        trial = self._folder / f".{self._base}.trial"
        try:
            self._network.save(trial)
        except PydnError as error:
            cause = error.cause.replace("this file", "checkpoints in this folder")
            raise PydnError(cause, path=self._folder, fix="Choose another backup folder.") from error
        with suppress(OSError):
            patiently(trial.unlink)
        for path in (self.rolling, self.final, self.best):
            if path.is_dir():
                raise PydnError("this is a folder, but a checkpoint needs its name", path=path)

    def sweep(self) -> None:
        """Remove the temporary files that a killed run was writing."""
        for checkpoint in (self.rolling, self.final, self.best, self.average):
            for path in self._folder.glob(f".{glob.escape(checkpoint.name)}.*.tmp"):
                with suppress(OSError):
                    path.unlink()

    def take_over(self, resumed: Path | None, state: TrainingState) -> None:
        """Make the folder this run's: set aside the run that is there, unless this is its continuation."""
        origin = self._origin(resumed) if resumed else None
        history = state.history
        is_from_here = origin is not None and identity(origin) == identity(self._folder)
        aside = None
        if not (resumed and is_from_here and are_alike(resumed, self.rolling)):
            cfg = self._network.graph.path
            aside = set_run_aside(cfg, self._folder, self._chart_folder, self._cfg.names)
            # Under another cfg, the best weights of an earlier run would not score what they did.
            is_alike = origin and are_alike(origin / cfg.name, cfg)
            source = aside if is_from_here else origin if is_alike else None
            if resumed and source:
                self._inherit(source, resumed, history)
        if not exists(self.best):
            history.best = None
        if history.best:
            self._own.add(self.best)
        if state.average.updates:
            self._own.add(self.average)
        if resumed and aside:  # a run that is killed must leave a place to resume from
            self.save_rolling(state)

    def _inherit(self, source: Path, resumed: Path, history: History) -> None:
        """Copy an earlier run's best weights, and the numbered checkpoint that this one goes on from."""
        names = [self.best.name, self.path(THRESHOLDS).name] if history.best else []
        if resumed.stem.removeprefix(f"{self._base}_").isdecimal():
            names.append(resumed.name)
        for name in names:
            if exists(source / name):
                copy(source / name, self._folder / name)

    def _origin(self, weights: Path) -> Path | None:
        """The folder of the run that wrote these weights, if that was a run of this cfg."""
        folder = self._folder if are_alike(weights, self.rolling) else weights.parent
        files = run_files(folder, self._network.graph.path)
        is_its_own = any(are_alike(weights, path) for path in files if not path.name.endswith(LEFTOVERS))
        return folder if is_its_own and (cfg_of_run(files) or self._cfg).name == self._cfg.name else None

    def save(self, path: Path) -> None:
        require_finite(self._network)
        if self._network.team.leads:
            self._write(path)
            self._report(Saved(path))

    def save_rolling(self, state: TrainingState) -> None:
        """Save the weights that a run is resumed from, with their state."""
        require_finite(self._network)
        if self._network.team.leads:
            if not (self._is_settled or _settle(self.rolling)):  # the pending state is the one that fits
                raise PydnError("cannot replace this file", path=_state(self.rolling))
            self._is_settled = True
            write_state(_pending(self.rolling), state, self._cfg)
            self._write(self.rolling)
            self._is_settled = _settle(self.rolling)
            self._report(Saved(self.rolling))

    def _write(self, path: Path) -> None:
        self._network.save(path, keep_old=path not in self._own)
        self._own.add(path)

    def resume(self, weights: Path) -> TrainingState | None:
        """The state of the network's weights, from beside them or beside a rolling checkpoint."""
        wanted = self._network.fingerprint()
        for owner in dict.fromkeys([weights, weights.with_name(self.rolling.name), self.rolling]):
            if exists(_pending(owner)) and belongs_to(_pending(owner), wanted):
                self._is_settled = _settle(owner) or owner != self.rolling
            for path in (_state(owner), _pending(owner)):
                if exists(path) and belongs_to(path, wanted):
                    self._own = {self.rolling} if owner == self.rolling else set()
                    return read_state(path, self._network, self._feature_rate)
        return None

    def history(self, weights: Path) -> History:
        """The history of the run that wrote these weights, up to its last rolling checkpoint."""
        origin = self._origin(weights)
        if origin and exists(state := _state(origin / self.rolling.name)):
            return read_history(state)
        return History()


@contextmanager
def may_fail() -> Iterator[None]:
    """Let a save fail that a later one makes up for. The disk may be full, or the file open elsewhere."""
    try:
        yield
    except DivergedError:
        raise
    except PydnError as error:
        log.warning("%s This checkpoint is left out.", error)


def require_finite(network: Network) -> None:
    """Refuse weights that have overflowed, which an update can do although its loss was finite."""
    if not all(network.backend.xp.isfinite(parameter.value).all() for parameter in network.graph.parameters):
        raise DivergedError("training diverged: the weights are no longer finite")


def _state(weights: Path) -> Path:
    return weights.with_name(weights.name + STATE)


def _pending(weights: Path) -> Path:
    return weights.with_name(weights.name + PENDING_STATE)


def _settle(weights: Path) -> bool:
    """Give the pending state its own name, and return whether that could be done."""
    with suppress(OSError):
        shutil.copymode(_state(weights), _pending(weights))
    with suppress(OSError):  # in a read-only folder, the pending name serves as well
        patiently(_pending(weights).replace, _state(weights))
        return True
    return False
