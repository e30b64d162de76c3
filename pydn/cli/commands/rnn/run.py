"""`rnn generate`, `valid` and `vec`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from pydn.cli.support import console, streams
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import COUNT, SEED, Number, command, option
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.texts import (
    as_typed,
    for_other_commands,
    load_text_model,
    score_text,
    stdin_lines,
    tokenized_flag,
)
from pydn.files.reading import locate
from pydn.formats.symbols import read_tokens
from pydn.tasks.model import Options
from pydn.tasks.text.generate import TEMPERATURE

_seed = option("-seed TEXT", str, "The text to start from.  [default: two newlines]")


@command(
    "generate",
    _seed,
    option("-len N", COUNT, "How many symbols to write.", 1000, parameter="length"),
    option(
        "-temp X",
        Number(0),
        "Higher is wilder; 0 always takes the likeliest symbol.",
        TEMPERATURE,
        parameter="temperature",
    ),
    option("-srand N", SEED, "The random seed, which makes a run repeatable."),
    option("-tokens FILE", str, "A file with each id's token, one on each line."),
    tokenized_flag,
    loading_flags,
    for_other_commands("-clear, -file F"),
)
def generate(
    words: Sequence[str],
    options: Options,
    seed: str | None,
    tokens: str | None,
    tokenized: bool,
    length: int,
    temperature: float,
    srand: int | None,
) -> None:
    """[MODEL] [WEIGHTS]

    Write text. With no model, it is mock Shakespeare.
    """
    arguments = Arguments.alone(words)
    if arguments.names and not tokens:
        tokens = arguments.names
        arguments = replace(arguments, names=None)
    model = load_text_model(arguments, options)
    alphabet = read_tokens(locate(tokens), model.size) if tokens else model.alphabet(tokenized)
    pieces = model.write(alphabet, as_typed(seed), length, temperature, srand)
    try:
        console.stream(chain(pieces, [b"\n"]))
    except BrokenPipeError:  # the reader, such as `head`, has had enough, which is no failure
        streams.discard_stdout()


@command(
    "valid",
    option("-file FILE", str, "The text, in place of stdin."),
    _seed,
    tokenized_flag,
    loading_flags,
    for_other_commands("-len N, -temp X, -tokens F, -srand N, -clear"),
)
def valid(
    words: Sequence[str], options: Options, file: str | None, seed: str | None, tokenized: bool
) -> None:
    """[MODEL] [WEIGHTS] [TEXT]

    Score how well a model predicts a text, or stdin.
    """
    score_text(Arguments.sort(words, file), options, seed, tokenized)


@command(
    "vec",
    _seed,
    loading_flags,
    for_other_commands("-len N, -temp X, -tokens F, -srand N, -clear, -file F, -tokenized"),
)
def vec(words: Sequence[str], options: Options, seed: str | None) -> None:
    """[MODEL] [WEIGHTS]

    Print a vector for each line of stdin: the first recurrent layer's output after reading it.
    """
    model = load_text_model(Arguments.alone(words), options)
    vectors = model.line_vectors(stdin_lines(), as_typed(seed), console.fail)
    console.stream(word + _after_commas(vector.tolist()) for word, vector in vectors)


def _after_commas(values: Sequence[float]) -> bytes:
    return "".join(f",{value:g}" for value in values).encode() + b"\n"
