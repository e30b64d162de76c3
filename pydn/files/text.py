"""Text files as people really save them. Every text format is decoded here, and nowhere else."""

import codecs
import logging
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError
from pydn.files.reading import read_at_most, reading

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 16 << 20

# Given every code page to choose from, a guess from a few words takes "grün" for Chinese.
_WIDE = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_NARROW = ["utf_16", "cp1252", "latin_1"]  # UTF-16 only by its mark; Latin-1 has the bytes that 1252 lacks
_LINE_END = re.compile(r"\r{0,2}\n|\r")  # CRLF that was converted once more has two CRs
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# Byte order marks (also in the middle of joined files), zero-width spaces and DOS's end-of-file mark.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a"))
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|meta|script|!--)", re.IGNORECASE)


class TextLine(NamedTuple):
    """A line that is not blank, less the white space around it."""

    number: int
    text: str


def read_lines(path: Path, kind: str, limit: int = MAX_TEXT_BYTES) -> list[TextLine]:
    """The lines of a text file that should be `kind`, such as "a cfg file", numbered from 1."""
    texts = _LINE_END.split(read_text(path, kind, limit))
    lines = (TextLine(number, line.strip()) for number, line in enumerate(texts, start=1))
    return [line for line in lines if line.text]


def read_text(path: Path, kind: str, limit: int = MAX_TEXT_BYTES) -> str:
    """All of such a file, for a format in which white space counts."""
    with reading(path, kind) as file:
        data = read_at_most(file, limit + 1)
    refuse_web_page(data, path, kind)
    text = _decode(data, path)
    if text is None or _CONTROL.search(text := text.translate(_INVISIBLE)):
        raise PydnError(f"this file is not text, so it cannot be {kind}", path=path)
    if len(data) > limit:
        raise PydnError(f"this file is over {limit >> 20} MiB, the limit for {kind}", path=path)
    return text


def stream_paths(stream: BufferedReader) -> Iterator[str]:
    """The lines of a stream of paths as they come, cleaned like a file's. PowerShell's lists are UTF-16."""
    is_wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for line in TextIOWrapper(stream, "utf-16", "replace") if is_wide else map(_decode_path, stream):
        yield line.replace("\0", "").translate(_INVISIBLE).strip()


def undecoded(path: str) -> str:
    """A path from a file that was not UTF-8, as its own bytes. Linux keeps an old zip's names so."""
    for encoding in _NARROW[1:]:
        with suppress(UnicodeError):
            return os.fsdecode(path.encode(encoding))
    return path


def _decode_path(data: bytes) -> str:
    try:
        return os.fsdecode(data)
    except UnicodeDecodeError:  # only on Windows, whose older programs write its ANSI code page
        return data.decode("mbcs", "replace")


def excerpt(text: str) -> str:
    """The user's text, quoted and short enough for a message."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def refuse_web_page(head: bytes, path: Path, kind: str) -> None:
    """Recognise, by its first bytes, what a failed download leaves in place of a file."""
    if _WEB_PAGE.match(head):
        fix = "The download failed or saved the page about the file; fetch the raw file."
        raise PydnError(f"this is a web page, not {kind}", path=path, fix=fix)
    if head.startswith(b"version https://git-lfs"):
        raise PydnError(f"this is a Git LFS pointer, not {kind}", path=path, fix="Run `git lfs pull`.")


def _decode(data: bytes, path: Path) -> str | None:
    """UTF-8 needs no guess, which spares a start the import and a data set a guess for each label file."""
    is_wide = b"\0" in data
    if not is_wide:
        with suppress(UnicodeDecodeError):
            return data.decode()
    from charset_normalizer import from_bytes

    # These files are not prose, so none is too messy, and the likeliest reading has the most ASCII.
    guesses = from_bytes(data, cp_isolation=_WIDE if is_wide else _NARROW, threshold=math.inf)
    if not guesses:
        return None
    guess = max(guesses, key=lambda guess: len(str(guess).encode("ascii", "ignore")))
    if not guess.encoding.startswith("utf"):
        line = next(number for number, own in enumerate(data.splitlines(), start=1) if not own.isascii())
        message = "%s:%d: not UTF-8, so read as Windows-1252. Save it as UTF-8 if text looks wrong."
        log.warning(message, path, line)
    return str(guess)
