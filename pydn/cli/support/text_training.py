"""Training a text model, for `pydn train` and `rnn train`."""

from pathlib import Path

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.texts import text_path
from pydn.cli.support.training import run_training
from pydn.cli.support.training_log import TEXT_LOG
from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.tasks.model import Options
from pydn.tasks.text.files import text_model_files
from pydn.tasks.text.train import HOLDOUT, train
from pydn.training.job import Run

DARKNET_TEXT = Path("data/shakespeare.txt")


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
    files = text_model_files(arguments, needs_weights=False)
    job = train(files, options, path or DARKNET_TEXT, run, holdout=holdout, tokenized=tokenized)
    return run_training(job, options, TEXT_LOG, console.say, for_people=for_people)
