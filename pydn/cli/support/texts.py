"""What the commands for text models share: flags, loading, and scoring in darknet's lines."""

import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import Decorator, ignored, switch
from pydn.cli.support.lines import lines_for
from pydn.errors import PydnError
from pydn.files.reading import locate
from pydn.tasks.model import Options, load_model
from pydn.tasks.text.files import text_model_files
from pydn.tasks.text.generate import TextModel
from pydn.tasks.text.score import running_score

log = logging.getLogger(__name__)

tokenized_flag = switch("-tokenized", "Texts are token ids between white space, not bytes.")


def for_other_commands(usages: str) -> Decorator:
    """darknet takes every rnn flag in every rnn command."""
    return ignored("it is for another of the rnn commands", usages)


def load_text_model(arguments: Arguments, options: Options) -> TextModel:
    """Load the text model that is named, or else the bundled one."""
    files = text_model_files(arguments, needs_weights=True)
    return TextModel(load_model(files, options).trained().network)


def score_text(
    arguments: Arguments, options: Options, seed: str | None = None, tokenized: bool = False
) -> None:
    """Print darknet's running score of a text, or of stdin."""
    path = text_path(arguments)
    model = load_text_model(arguments, options)
    alphabet = model.alphabet(tokenized)
    line = lines_for(options).text_score + "\n"
    start = alphabet.seed(as_typed(seed))
    text = alphabet.read(path) if path else alphabet.parse(b"".join(stdin_lines()), "stdin")
    if len(text) < 2:
        raise PydnError("a text needs two symbols to be scored", path=path or "stdin")
    for score in running_score(model, text, start, alphabet):
        sys.stdout.write(line.format(score))
    sys.stdout.flush()
    log.info("BPC: %.4f, over %d symbols.", score.bits_per_symbol, score.symbols)


def as_typed(argument: str | None) -> bytes | None:
    """The bytes that the user typed for an argument."""
    return None if argument is None else os.fsencode(argument)


def stdin_lines() -> Iterable[bytes]:
    """The lines of stdin. At a terminal, the user is told how to end them."""
    if sys.stdin and sys.stdin.isatty():
        keys = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        log.info("Reading stdin. End it with %s.", keys)
    return sys.stdin.buffer if sys.stdin else ()


def text_path(arguments: Arguments) -> Path | None:
    """The text among the arguments, if there is one."""
    texts = arguments.rest
    if len(texts) > 1:
        raise PydnError(f"{texts[0]} and {texts[1]} are each a text", fix="Name only one, or join them.")
    return locate(texts[0]) if texts else None
