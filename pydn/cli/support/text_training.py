"""Training a text model, for `pydn train` and `rnn train`."""

import logging
from pathlib import Path

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.texts import text_path
from pydn.cli.support.training import run_training
from pydn.cli.support.training_log import TEXT_LOG
from pydn.errors import PydnError, quoted
from pydn.files.reading import exists
from pydn.formats.checkpoint_names import BY_MERIT, base_name, first_saved
from pydn.models.origin import cfg_of
from pydn.network.loading import load_network
from pydn.network.trainer import DivergedError
from pydn.tasks.model import Options
from pydn.tasks.text.files import text_model_files
from pydn.tasks.text.generate import TEMPERATURE, TextModel
from pydn.tasks.text.train import HOLDOUT, train
from pydn.training.job import Job, Run

log = logging.getLogger(__name__)

DARKNET_TEXT = Path("data/shakespeare.txt")
_SAMPLE_LENGTH = 400


def train_on_text(
    arguments: Arguments,
    options: Options,
    run: Run,
    *,
    holdout: float = HOLDOUT,
    tokenized: bool = False,
    for_people: bool = False,
) -> int:
    """Train on the text that is named, or else on darknet's usual one. Returns the exit status."""
    path = text_path(arguments)
    if not (path or exists(DARKNET_TEXT)):
        raise PydnError("no text is named", fix="Name the file to learn from with -file.")
    files = None if arguments.names_no_model else text_model_files(arguments, needs_weights=False)
    job = train(files, options, path or DARKNET_TEXT, run, holdout=holdout, tokenized=tokenized)
    status = run_training(job, options, TEXT_LOG, console.say, for_people=for_people)
    if status == 0 and options.team.leads:
        _show_sample(job, tokenized)
    return status


def _show_sample(job: Job, tokenized: bool) -> None:
    """Print some text from the run's best weights, and the command that writes more."""
    graph = job.network.graph
    weights = first_saved(job.backup, base_name(graph.path), BY_MERIT)
    assert weights is not None, "a finished run has its final weights"
    best = load_network(graph.path, weights, job.network.backend, dialect=graph.dialect, quiet=True)
    model = TextModel(best)
    pieces = model.write(model.alphabet(tokenized), None, _SAMPLE_LENGTH, TEMPERATURE, job.run.seed)
    try:
        sample = b"".join(pieces).decode(errors="replace")
    except DivergedError as error:  # the weights are saved, and more training may mend them
        log.warning("%s", error)
        return
    console.result(f"\n{sample.strip()}\n")

    cfg = cfg_of(weights)
    files = [weights] if cfg and cfg.samefile(graph.path) else [graph.path, weights]
    flags = ["-tokenized"] if tokenized else []
    console.say(" ".join(["Write more with: pydn rnn generate", *map(quoted, files), *flags]))
