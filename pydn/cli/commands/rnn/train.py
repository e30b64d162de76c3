"""`rnn train`."""

from collections.abc import Sequence

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import Number, command, ignored, option
from pydn.cli.support.text_training import DARKNET_TEXT, train_on_text
from pydn.cli.support.texts import for_other_commands, tokenized_flag
from pydn.cli.support.training import training_flags
from pydn.tasks.model import Options
from pydn.tasks.text.train import HOLDOUT
from pydn.training.job import Run


@command(
    "train",
    option("-file FILE", str, f"The text.  [default: {DARKNET_TEXT.as_posix()}]"),
    option("-holdout X", Number(0, 0.5), "The share, at its end, kept for the held-out loss.", HOLDOUT),
    tokenized_flag,
    training_flags,
    for_other_commands("-len N, -temp X, -tokens F"),
    ignored("it is the text that `rnn generate` starts from; the random seed is -srand", "-seed T"),
)
def train(
    words: Sequence[str],
    options: Options,
    file: str | None,
    clear: bool,
    srand: int | None,
    holdout: float,
    tokenized: bool,
) -> int:
    """[MODEL] [WEIGHTS] [TEXT]

    Train a text model, or resume from its weights.

    With no model, law.txt gets one of its own, law.cfg, at a size that suits it. Checkpoints go to backup/.
    """
    arguments = Arguments.sort(words, file)
    return train_on_text(arguments, options, Run(srand, clear), holdout=holdout, tokenized=tokenized)
