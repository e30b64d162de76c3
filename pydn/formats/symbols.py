"""What a text model reads and writes: bytes, or the ids of tokens."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pydn import errors
from pydn.errors import PydnError, did_you_mean
from pydn.files.reading import PathLike, reading
from pydn.files.text import decode, excerpt, read_lines, stream_lines

log = logging.getLogger(__name__)

Symbols = NDArray[np.unsignedinteger]

_NEWLINE = "<NEWLINE>"


@dataclass(frozen=True)
class Alphabet:
    """The symbols of a text model, each of which is a byte."""

    size: int  # the network's inputs

    def read(self, path: Path) -> Symbols:
        with reading(path, "a text") as file:
            return self.parse(file.read(), path)

    def parse(self, saved: bytes, source: PathLike) -> Symbols:
        """Return the symbols of a file's contents."""
        text = plain_text(saved)
        if len(text) != len(saved):
            log.info("%s: read as UTF-8 with LF line ends and no byte order mark.", source)
        return self.encode(text, source)

    def encode(self, text: bytes, source: PathLike) -> Symbols:
        symbols = np.frombuffer(text, np.uint8)
        if symbols.max(initial=0) >= self.size:
            first = int(np.argmax(symbols >= self.size))
            cause = f"the byte {text[first]} is too large for a network with {self.size} inputs"
            fix = "For any bytes, the cfg needs inputs=256, and output=256 in its last layer."
            raise PydnError(cause, path=source, line=_line_at(text, first), fix=fix)
        return symbols

    def seed(self, text: bytes | None) -> Symbols:
        """Return the symbols to start from. As in darknet, the default is two newlines."""
        if text is None:
            text = b"\n\n" if self.size > ord("\n") else b""
        return self.encode(text, _start())

    def spell(self, symbol: int) -> bytes:
        return bytes([symbol]) if symbol < 256 else b" %d " % symbol

    def ends_word(self, symbol: int) -> bool:
        return symbol in tuple(b" \t\n")


@dataclass(frozen=True)
class Ids(Alphabet):
    """An alphabet whose symbols are written as their numbers, with white space between them."""

    def encode(self, text: bytes, source: PathLike) -> Symbols:
        def number(word: re.Match[bytes]) -> int:
            if word[0].isdigit() and len(word[0]) < 10 and int(word[0]) < self.size:
                return int(word[0])
            found = excerpt(word[0].decode(errors="replace"))
            cause = f"expected a token's id, from 0 to {self.size - 1}, but found {found}"
            raise PydnError(cause, path=source, line=_line_at(text, word.start()))

        return np.fromiter(map(number, re.finditer(rb"[^\s\x1a]+", text)), np.uint32)

    def spell(self, symbol: int) -> bytes:
        return b"%d " % symbol

    def ends_word(self, symbol: int) -> bool:
        return True


@dataclass(frozen=True)
class Tokens(Ids):
    """Ids that a file of tokens names, for the seed and the output."""

    tokens: Sequence[str]

    def seed(self, text: bytes | None) -> Symbols:
        ids = {token: number for number, token in enumerate(self.tokens[: self.size])}
        if text is None:
            return np.array([ids["\n"]] * 2 if "\n" in ids else [], np.uint32)
        words = re.findall(r"\S+|\n" if "\n" in ids else r"\S+", text.decode(errors="replace"))
        for word in words:
            if word not in ids:
                raise PydnError(f"{excerpt(word)} is not a token", path=_start(), fix=did_you_mean(word, ids))
        return np.array([ids[word] for word in words], np.uint32)

    def spell(self, symbol: int) -> bytes:
        return f"{self.tokens[symbol]} ".encode() if symbol < len(self.tokens) else super().spell(symbol)


def read_tokens(path: Path, size: int) -> Tokens:
    """Read a file of tokens, in which a token's id is its line's number, from 0.

    Blank lines are empty tokens, unless the other lines are enough for the network's `size` inputs.
    """
    lines = read_lines(path, "a file of tokens")
    if not lines:
        raise PydnError("this file of tokens is empty", path=path, fix="Write one token on each line.")
    tokens = [line.text for line in lines]
    if len(tokens) < size:
        numbered = dict(lines)
        tokens = [numbered.get(number, "") for number in range(1, lines[-1].number + 1)]
    if len(tokens) < size:
        log.warning("%s has %d tokens for %d inputs, so the rest go by number.", path, len(tokens), size)
    return Tokens(size, ["\n" if token == _NEWLINE else token for token in tokens])


def plain_text(saved: bytes) -> bytes:
    """Return a text without what its editor added: a byte order mark, UTF-16, or CRLF on every line.

    Any bytes are a text to a model, so those that are not Unicode stay as they are.
    """
    decoded = decode(saved)
    text = decoded.text.encode() if decoded and decoded.is_unicode else saved
    is_all_crlf = text.count(b"\r\n") == text.count(b"\n")
    return text.replace(b"\r\n", b"\n") if is_all_crlf else text


def plain_lines(stream: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each line of a stream as it arrives, in UTF-8 if the stream is Unicode."""
    return (line.encode(errors="surrogateescape") for line in stream_lines(stream))


def _line_at(text: bytes, offset: int) -> int:
    return text.count(b"\n", 0, offset) + 1


def _start() -> str:
    """Return the user's name for the text to start from."""
    return "-seed" if errors.speaks_of_flags else "text"
