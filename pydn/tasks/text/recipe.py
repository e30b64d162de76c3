"""The cfg of a text's own model: the bundled network, at a size that suits the text and the budget."""

import logging
import math
import re
from pathlib import Path
from typing import NamedTuple

from pydn.files.reading import exists
from pydn.files.text import read_lines
from pydn.files.writing import replacing
from pydn.formats.checkpoint_names import base_name
from pydn.models.finding import SHAKESPEARE, bundled_model
from pydn.network.cfg_edits import Edits, edited
from pydn.network.loading import load_graph
from pydn.training.job import Run
from pydn.training.runs import holding, set_run_aside

log = logging.getLogger(__name__)

SYMBOLS = 256
"""The inputs of the network: one for each byte."""


class Size(NamedTuple):
    """One size of the network, with the batch and the rate that go with it."""

    units: int
    batch: int
    learning_rate: float

    @property
    def weights(self) -> int:
        """Those of the GRU's three gates, and of the layer after it."""
        return 3 * self.units * (SYMBOLS + self.units) + self.units * SYMBOLS


SIZES = (
    Size(128, 32, 0.008),
    Size(192, 32, 0.008),
    Size(256, 32, 0.008),
    Size(320, 64, 0.008),
    Size(512, 64, 0.005),
    Size(768, 64, 0.003),
    Size(1024, 64, 0.002),
)

_TIME_STEPS = 32
_SYMBOLS_FOR_A_WEIGHT = 4  # a network that reads fewer in all is too large to be filled
_MOST_EPOCHS = 20  # after this many, it begins to learn the text by heart
_USUAL_MINUTES = 5
_LEAST_ITERATIONS = 300
# Symbols times weights in a minute, on about two cores. It is not measured, so that a run can be repeated.
_WORK_IN_A_MINUTE = 1.5e12


def plan(length: int, run: Run) -> tuple[Size, int]:
    """The largest size that a run on a text of this length can fill, and the iterations for it."""

    def symbols_read(size: Size) -> float:
        if run.epochs:
            return min(run.epochs, _MOST_EPOCHS) * length
        work = (run.minutes or _USUAL_MINUTES) * _WORK_IN_A_MINUTE
        return min(work / size.weights, _MOST_EPOCHS * length)

    filled = [size for size in SIZES if symbols_read(size) >= _SYMBOLS_FOR_A_WEIGHT * size.weights]
    size = filled[-1] if filled else SIZES[0]
    iterations = math.ceil(symbols_read(size) / (size.batch * _TIME_STEPS))
    return size, max(iterations, _LEAST_ITERATIONS)


def cfg_path(text: Path) -> Path:
    """In the working directory. A text with no suffix would otherwise be taken for its own model."""
    return Path(f"{base_name(text)}.cfg" if text.suffix else f"{base_name(text)}_text.cfg")


def write_cfg(path: Path, length: int, run: Run, backup: Path) -> None:
    """Write the cfg for a text of this length, unless the user has one of that name, or has edited it."""
    if exists(path) and not _is_untouched(path):
        log.warning("%s is used as it is. To have the network sized for the text, rename that file.", path)
        return
    size, iterations = plan(length, run)
    with holding(backup):
        set_run_aside(path, backup, run.folder, names=())  # its weights may not fit the new size
        with replacing(path) as file:
            file.write(_cfg_text(size, iterations).encode())
    log.info("%s: a GRU of %d units.", path, size.units)


def _is_untouched(path: Path) -> bool:
    """Whether a cfg says just what one of `write_cfg` would."""
    lines = [line.text for line in read_lines(path, "a cfg file")]
    iterations = re.search(r"^max_batches=(\d{1,9})$", "\n".join(lines), re.MULTILINE)
    if iterations is None:
        return False
    written = (_cfg_text(size, int(iterations[1])) for size in SIZES)
    return any(" ".join(lines).split() == text.split() for text in written)


def _cfg_text(size: Size, iterations: int) -> str:
    template = load_graph(bundled_model(SHAKESPEARE).cfg, quiet=True)
    schedule = {"batch": size.batch, "time_steps": _TIME_STEPS, "max_batches": iterations}
    edits: Edits = {
        template.settings.section.line: {**schedule, "learning_rate": size.learning_rate},
        template.layers[0].section.line: {"output": size.units},
    }
    return edited(template, edits, "sized by `pydn train` for a text")
