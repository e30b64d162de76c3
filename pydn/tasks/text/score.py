"""Scoring how well a text model predicts a text."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.formats.symbols import Alphabet, Symbols
from pydn.network.trainer import DivergedError
from pydn.tasks.text.generate import TextModel


class TextScore(NamedTuple):
    """How surprising a text has been so far."""

    symbols: int
    words: int
    bits: float

    @property
    def bits_per_symbol(self) -> float:
        return self.bits / self.symbols

    @property
    def perplexity(self) -> float:
        return _exp2(self.bits_per_symbol)

    @property
    def word_perplexity(self) -> float:
        return _exp2(self.bits / self.words)


def running_score(model: TextModel, text: Symbols, seed: Symbols, alphabet: Alphabet) -> Iterator[TextScore]:
    """Give the score so far after each symbol but the first, which darknet does not predict either."""
    model.forget()
    for _ in _surprises(model, np.concatenate([seed, text[:1]])[:, None]):
        pass
    surprises = (bits for piece in _surprises(model, text[:, None]) for bits in piece[:, 0].tolist())
    score = TextScore(symbols=0, words=1, bits=0.0)
    for symbol, bits in zip(text[1:], surprises, strict=True):
        score = TextScore(score.symbols + 1, score.words + alphabet.ends_word(symbol), score.bits + bits)
        yield score


def loss(model: TextModel, streams: Symbols) -> float:
    """The loss of a (steps, streams) array of texts, per symbol and in nats like the training loss."""
    model.forget()
    try:
        return math.log(2) * float(np.concatenate(list(_surprises(model, streams))).mean())
    except DivergedError:
        return math.inf


def _surprises(model: TextModel, streams: Symbols) -> Iterator[NDArray[np.float64]]:
    """Give −log₂ p of each symbol after the first, in (steps, streams) pieces."""
    targets = streams[1:]
    for logits in model.outputs(streams[:-1], model.softmax.sources[0]):
        z = logits.astype(np.float64) / model.softmax.temperature
        z -= z.max(-1, keepdims=True)
        chosen = np.take_along_axis(z, targets[: len(z), :, None].astype(np.intp), -1)[..., 0]
        targets = targets[len(z) :]
        yield (np.log(np.exp(z).sum(-1)) - chosen) / math.log(2)


def _exp2(exponent: float) -> float:
    return 2**exponent if exponent < 1024 else math.inf
