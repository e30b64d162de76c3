"""The cfg of a text's own model: the bundled network, at a size that suits the text and the budget."""

import logging
import math
import zlib
from pathlib import Path
from typing import NamedTuple

from pydn.files.reading import exists
from pydn.files.text import read_lines
from pydn.files.writing import replacing
from pydn.formats.checkpoint_names import base_name
from pydn.layers.dropout import Dropout
from pydn.layers.recurrent.gru import Gru
from pydn.models.finding import SHAKESPEARE, bundled_model
from pydn.network.cfg_edits import Edits, edited
from pydn.network.loading import load_graph
from pydn.training.job import Run
from pydn.training.runs import holding, set_run_aside

log = logging.getLogger(__name__)

SYMBOLS = 256
"""The inputs of the network: one for each byte."""

_EMBEDDING = 64
_TIME_STEPS = 32


class Size(NamedTuple):
    """One size of the network, with the batch and the rate that go with it."""

    units: int
    batch: int
    learning_rate: float

    @property
    def weights(self) -> int:
        """Those of the embedding, of the two GRUs' three gates, and of the last layer."""
        first = 3 * self.units * (_EMBEDDING + self.units)
        second = 3 * self.units * (self.units + self.units)
        return SYMBOLS * _EMBEDDING + first + second + self.units * SYMBOLS


SIZES = (
    Size(128, 32, 0.008),
    Size(192, 32, 0.006),
    Size(256, 32, 0.005),
    Size(320, 64, 0.005),
    Size(384, 64, 0.004),
    Size(480, 64, 0.003),
    Size(768, 64, 0.002),
)


class Plan(NamedTuple):
    """What is trained, and for how long."""

    size: Size
    iterations: int
    passes: float  # over the text


_SYMBOLS_FOR_A_WEIGHT = 6  # a network that reads fewer in all is too large to be filled
_MOST_PASSES = 30  # after this many, it begins to learn the text by heart
_USUAL_MINUTES = 5
_LEAST_ITERATIONS = 300
_AVERAGED_SHARE = 1 / 16  # of the iterations
# Symbols times weights in a minute, on about two cores. It is not measured, so that a run can be repeated.
_WORK_IN_A_MINUTE = 4e12


def plan(length: int, run: Run) -> Plan:
    """The largest size that a run on a text of this length can fill, and the length of that run."""

    def symbols_read(size: Size) -> float:
        if run.epochs:
            return min(run.epochs, _MOST_PASSES) * length
        work = (run.minutes or _USUAL_MINUTES) * _WORK_IN_A_MINUTE
        return min(work / size.weights, _MOST_PASSES * length)

    filled = [size for size in SIZES if symbols_read(size) >= _SYMBOLS_FOR_A_WEIGHT * size.weights]
    size = filled[-1] if filled else SIZES[0]
    iterations = math.ceil(symbols_read(size) / (size.batch * _TIME_STEPS))
    return Plan(size, max(iterations, _LEAST_ITERATIONS), symbols_read(size) / length)


def cfg_path(text: Path) -> Path:
    """In the working directory. A text with no suffix would otherwise be taken for its own model."""
    return Path(f"{base_name(text)}.cfg" if text.suffix else f"{base_name(text)}_text.cfg")


def write_cfg(path: Path, length: int, run: Run, backup: Path) -> None:
    """Write the cfg for a text of this length, unless the user has one of that name, or has edited it."""
    if exists(path) and not _is_untouched(path):
        log.warning("%s is used as it is. To have the network sized for the text, rename that file.", path)
        return
    planned = plan(length, run)
    text = cfg_text(planned)
    with holding(backup):
        set_run_aside(path, backup, run.folder, names=())  # its weights may not fit the new size
        with replacing(path) as file:
            file.write(f"{text}\n{_seal(text)}\n".encode())
    log.info("%s: two GRUs of %d units.", path, planned.size.units)


def _seal(text: str) -> str:
    """The last line of a cfg that pydn has sized. White space does not count, since editors change it."""
    checksum = zlib.crc32(" ".join(text.split()).encode(errors="replace"))
    return f"# Each new run sizes this file anew, until an edit changes its checksum from {checksum:08x}."


def _is_untouched(path: Path) -> bool:
    text = "\n".join(line.text for line in read_lines(path, "a cfg file"))
    body, _, last_line = text.rstrip().rpartition("\n")
    return last_line == _seal(body)


def cfg_text(planned: Plan) -> str:
    """Dropout and decay only help against learning a text by heart, so fewer passes get less of them."""
    template = load_graph(bundled_model(SHAKESPEARE).cfg, quiet=True)
    size, iterations, passes = planned
    strength = math.sqrt(passes / _MOST_PASSES)
    edits: Edits = {
        template.settings.section.line: {
            "batch": size.batch,
            "time_steps": _TIME_STEPS,
            "max_batches": iterations,
            "learning_rate": size.learning_rate,
            "decoupled_decay": round(strength * template.settings.decoupled_decay, 2),
            "ema_alpha": round(1 - 1 / (_AVERAGED_SHARE * iterations), 4),
        },
        # A row has one input, not 256. With the usual range, a short run can end before it escapes from
        # predicting each byte by its frequency alone.
        template.layers[0].section.line: {"initial_range": 1},
    }
    for layer in template.layers:
        if isinstance(layer, Gru):
            edits[layer.section.line] = {"output": size.units}
        elif isinstance(layer, Dropout):
            edits[layer.section.line] = {"probability": round(strength * layer.probability, 2)}
    return edited(template, edits, "sized by `pydn train` for a text")
