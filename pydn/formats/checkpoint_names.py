"""What darknet calls its checkpoints, and how often it writes them, for each task and fork."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydn.files.reading import exists

# A checkpoint's name is the cfg's base name and one of these endings, or else _N.weights.
LAST = "_last.weights"
PJREDDIE_LAST = ".backup"
FINAL = "_final.weights"
PLAIN = ".weights"  # the final weights of pjreddie's classifiers
BEST = "_best.weights"
AVERAGE = "_ema.weights"
LEFTOVERS = ("_previous.weights", "_start.weights")  # pydn 0.1.0 kept an earlier run's weights as these
THRESHOLDS = ".thresholds"  # not weights, but the best threshold of each that was scored

ROLLING = (LAST, PJREDDIE_LAST)
BY_MERIT = (BEST, FINAL, *ROLLING)

# These follow the name of a rolling checkpoint.
STATE = ".state"
PENDING_STATE = ".state.new"
CHART = "chart.png"

_EARLY = 1000  # iterations


@dataclass(frozen=True)
class Naming:
    """When a task's checkpoints are written, and what follows the cfg's base name in their names."""

    period: int  # of the numbered checkpoints
    rolling_period: int = 100
    rolling: str = LAST
    final: str = FINAL
    early_period: int | None = None  # in place of `period`, during the first thousand iterations
    counts_periods: bool = False  # the number is the epoch, not the iteration

    def numbered(self, iteration: int) -> str | None:
        """The name of this iteration's own checkpoint, if it has one."""
        period = self.early_period if self.early_period and iteration < _EARLY else self.period
        if iteration % period:
            return None
        return f"_{iteration // period if self.counts_periods else iteration}.weights"


def base_name(cfg: Path) -> str:
    """A file's name up to its first dot, where darknet cuts it."""
    return cfg.name.partition(".")[0] or cfg.stem


def first_saved(folder: Path, name: str, endings: Iterable[str]) -> Path | None:
    """The first of these checkpoints that is in the folder, if any."""
    return next(filter(exists, (folder / f"{name}{ending}" for ending in endings)), None)


def run_files(folder: Path, cfg: Path) -> list[Path]:
    """The checkpoints, states and thresholds in a folder that carry this cfg's base name, in any task."""
    base = base_name(cfg)
    # Without pjreddie's rolling checkpoint beside it, BASE.weights is a user's own file.
    plain = [PLAIN] if first_saved(folder, base, [PJREDDIE_LAST]) else []
    endings = "|".join(map(re.escape, [*BY_MERIT, AVERAGE, THRESHOLDS, *LEFTOVERS, *plain]))
    pattern = rf"{re.escape(base)}({endings}|_\d+\.weights)({re.escape(STATE)}|{re.escape(PENDING_STATE)})?"
    return sorted(path for path in folder.glob("*") if re.fullmatch(pattern, path.name) and path.is_file())


def chart_name(cfg: Path) -> str:
    """The name under which a cfg's chart is written, besides `CHART`."""
    return f"chart_{base_name(cfg)}.png"
