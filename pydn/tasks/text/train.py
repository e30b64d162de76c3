"""Training a text model on the shared loop."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from pydn.errors import PydnError
from pydn.formats.symbols import Alphabet, Ids, Symbols
from pydn.models.files import ModelFiles
from pydn.tasks.model import Options, graph_in, load_model
from pydn.tasks.text import classes
from pydn.tasks.text.batches import TextStreams
from pydn.tasks.text.generate import TextModel
from pydn.tasks.text.recipe import SYMBOLS, cfg_path, write_cfg
from pydn.tasks.text.score import loss
from pydn.training.job import Evaluation, Job, Run

log = logging.getLogger(__name__)

BACKUP = Path("backup")
HOLDOUT = 0.05

_PERIOD = 100  # iterations between held-out losses
_LEAST_HELD_OUT = 200  # symbols; a loss over fewer is noise
_STREAMS, _STREAM_LENGTH = 32, 512  # at most, for the held-out loss


def train(
    files: ModelFiles | None,
    options: Options,
    source: Path,
    run: Run,
    *,
    holdout: float = HOLDOUT,
    tokenized: bool = False,
) -> Job:
    """The job of learning a text. `holdout` is the share, at its end, that is kept for the held-out loss.

    Without `files`, the text gets a model of its own, which is called after it.
    """
    size = SYMBOLS if files is None else classes(graph_in(files.cfg, options))
    alphabet = Ids(size) if tokenized else Alphabet(size)
    text, held_out = split_text(alphabet.read(source), holdout, source)
    naming = options.conventions.text_naming
    if files is None:
        files = ModelFiles(cfg_path(source))
        naming = replace(naming, rolling_period=_PERIOD)  # darknet's would take a tenth of the run
        if options.team.leads:
            write_cfg(files.cfg, len(text), run, BACKUP)
        options.team.gather(None)  # the others wait for the cfg

    model = TextModel(load_model(files, options, seed=run.seed, trains=True).network)
    graph, team = model.network.graph, model.network.team
    steps = graph.settings.time_steps
    if steps == 1:
        log.warning("%s: with time_steps=1 no gradient goes back in time. Try time_steps=64.", graph.path)
    # A [cost] after the softmax would mix its squared error into a loss that is read as nats per symbol.
    model.network.trainer.reported = [model.softmax]
    jump_chance = options.conventions.text_jump_chance
    streams = TextStreams(text, graph.input_shape, model.network.streams, steps, jump_chance, team)
    evaluation = _held_out_loss(model, held_out) if len(held_out) else None
    return Job(
        model.network, streams.batches, naming, BACKUP, files.weights, evaluation, run, epoch=len(text)
    )


def split_text(text: Symbols, share: float, source: Path) -> tuple[Symbols, Symbols]:
    """The text to train on, and its held-out end, which is empty if it would be too short to be of use."""
    held = int(share * len(text))
    cut = len(text) - held if held >= _LEAST_HELD_OUT else len(text)
    if cut < 2:
        raise PydnError(f"this text is too short to train on: it has {cut} symbols", path=source)
    log.info("%s: %d symbols to train on, and the last %d held out.", source, cut, len(text) - cut)
    return text[:cut], text[cut:]


def _held_out_loss(model: TextModel, text: Symbols) -> Evaluation:
    """Over evenly spaced passages, so that it costs little however long the text is."""
    settings = model.network.graph.settings
    steps = min(len(text) - 1, _STREAM_LENGTH)
    count = min((len(text) - 1) // steps, _STREAMS)
    if steps >= settings.time_steps:
        steps -= steps % settings.time_steps
    else:
        count = 1  # the network would take `time_steps` streams at one step for one stream at all its steps
    starts = np.linspace(0, len(text) - 1 - steps, count).astype(np.intp)
    passages = text[starts + np.arange(steps + 1)[:, None]]
    return Evaluation("held-out loss", lambda: loss(model, passages), _PERIOD, higher_is_better=False)
