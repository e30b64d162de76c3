"""What darknet calls its checkpoints, and how often it writes them, for each task and fork."""

from dataclasses import dataclass
from pathlib import Path

_EARLY = 1000  # iterations


@dataclass(frozen=True)
class Naming:
    """Names are what follows the cfg's base name."""

    period: int  # of the numbered checkpoints
    rolling_period: int = 100
    rolling: str = "_last.weights"
    final: str = "_final.weights"
    early_period: int | None = None  # in place of `period`, during the first thousand iterations
    counts_periods: bool = False  # the number is the epoch, not the iteration

    def numbered(self, iteration: int) -> str | None:
        """The name of this iteration's own checkpoint, if it has one."""
        period = self.early_period if self.early_period and iteration < _EARLY else self.period
        if iteration % period:
            return None
        return f"_{iteration // period if self.counts_periods else iteration}.weights"


def base_name(cfg: Path) -> str:
    """darknet cuts a name at its first dot."""
    return cfg.name.partition(".")[0] or cfg.stem


def detector_naming(
    as_pjreddie: bool, max_batches: int, saveweights: int | None = None, savelast: int | None = None
) -> Naming:
    """`saveweights` and `savelast` are the .data file's."""
    if as_pjreddie:
        return Naming(10_000, rolling=".backup", early_period=100)
    return Naming(saveweights or (1000 if max_batches < 10_000 else 10_000), savelast or 100)


def classifier_naming(as_pjreddie: bool, iterations_per_epoch: int) -> Naming:
    if as_pjreddie:
        return Naming(max(iterations_per_epoch, 1), 1000, ".backup", ".weights", counts_periods=True)
    return Naming(1000)


def rnn_naming(as_pjreddie: bool) -> Naming:
    return Naming(10_000, 100, ".backup") if as_pjreddie else Naming(1000, 10, ".backup")
