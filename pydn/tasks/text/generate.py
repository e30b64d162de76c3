"""Running a text model: writing text, and turning lines into vectors."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import unflatten
from pydn.errors import OnError, PydnError
from pydn.formats.symbols import Alphabet, Ids, Symbols, plain_lines
from pydn.layers.recurrent.base import Recurrent
from pydn.network.network import Network
from pydn.network.trainer import DivergedError
from pydn.tasks.text import next_symbol_head
from pydn.tasks.text.batches import one_hot

TEMPERATURE = 0.7  # darknet's
_LEAST_PROBABILITY = 1e-4  # darknet never draws a less likely symbol


class TextModel:
    """A network that predicts the next symbol of a text."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.size = network.graph.input_shape.size  # of its alphabet
        self.softmax = next_symbol_head(network.graph)

    def alphabet(self, tokenized: bool = False) -> Alphabet:
        return Ids(self.size) if tokenized else Alphabet(self.size)

    def write(
        self, alphabet: Alphabet, seed: bytes | None, length: int, temperature: float, srand: int | None
    ) -> Iterator[bytes]:
        """The seed and what follows it, symbol by symbol."""
        start = alphabet.seed(seed)
        return map(alphabet.spell, chain(start.tolist(), self.generate(start, length, temperature, srand)))

    def generate(self, seed: Symbols, length: int, temperature: float, srand: int | None) -> Iterator[int]:
        """The symbols that follow the seed, which stands for symbol 0 if it is empty."""
        rng = np.random.default_rng(srand)
        self.forget()
        symbols = seed if len(seed) else np.zeros(1, np.uint32)
        for _ in range(length):
            *_, logits = self.outputs(symbols[:, None], self.softmax.sources[0])
            symbol = _draw(logits[-1, 0], temperature, rng)
            symbols = np.array([symbol], np.uint32)
            yield symbol

    def vector(self, symbols: Symbols) -> NDArray[np.float32]:
        """The first recurrent layer's output after these symbols alone. Any before it only see the last."""
        recurrent = (layer.index for layer in self.network.graph.layers if isinstance(layer, Recurrent))
        self.forget()
        *_, outputs = self.outputs(symbols[:, None], next(recurrent, 0))
        return outputs[-1, 0]

    def line_vectors(
        self, lines: Iterable[bytes], seed: bytes | None, on_error: OnError
    ) -> Iterator[tuple[bytes, NDArray[np.float32]]]:
        """Give each line of stdin without its white space, and its vector. A bad line is reported."""
        alphabet = self.alphabet()
        start = alphabet.seed(seed)
        for number, line in enumerate(plain_lines(lines), start=1):
            word = b"".join(line.split())
            try:
                yield word, self.vector(np.concatenate([start, alphabet.encode(word + b" ", "stdin")]))
            except PydnError as error:
                on_error(PydnError(error.cause, path="stdin", line=number, fix=error.fix))

    def forget(self) -> None:
        """Clear the recurrent state. `reset_state` would also reset the streams of a training under way."""
        self.network.states.clear()

    def outputs(self, streams: Symbols, layer: int) -> Iterator[NDArray[np.float32]]:
        """A layer's outputs as (steps, streams, values): whole `time_steps` at once, then step by step."""
        network = self.network
        steps = self.network.graph.settings.time_steps
        whole = len(streams) - len(streams) % steps
        spans = [(start, steps) for start in range(0, whole, steps)]
        spans += [(start, 1) for start in range(whole, len(streams))]
        for start, length in spans:
            piece = streams[start : start + length]
            x = unflatten(one_hot(piece, self.size), network.graph.input_shape)
            with network.infer(x, [layer]) as (y,):
                outputs = network.backend.export(y)
            if not np.isfinite(outputs).all():
                fix = "Its training diverged, or stopped too early for batch norm to settle."
                raise DivergedError("this network's output is not finite", path=network.graph.path, fix=fix)
            yield outputs.reshape(*piece.shape, -1)


def _draw(logits: NDArray[np.float32], temperature: float, rng: "np.random.Generator") -> int:
    if temperature < 1e-6:
        return int(logits.argmax())
    p = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    p /= p.sum()
    p[p < min(_LEAST_PROBABILITY, p.max())] = 0
    return int(rng.choice(len(p), p=p / p.sum()))
