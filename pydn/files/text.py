"""Text files as people really save them. Every text format is decoded here, and nowhere else."""

import codecs
import logging
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydn.errors import OnError, PydnError
from pydn.files.reading import read_at_most, reading

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 16 << 20
WESTERN = "latin_1"

_UNICODE = ("utf_8", "utf_16", "utf_32")
_LINE_END = re.compile(r"\r{0,2}\n|\r")  # CRLF that was converted once more has two CRs
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# Byte order marks (also in the middle of joined files), zero-width spaces and DOS's end-of-file mark.
_INVISIBLE = re.compile("[\ufeff\u200b\x1a]")
# Windows-1252 is Latin-1 with these letters from 0x80 on. Python's codec for it refuses five of the bytes.
_WINDOWS_LETTERS = dict(enumerate("€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ", start=0x80))
_XML_DECLARATION = re.compile(rb"\s*<\?xml[^>]*>")
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|meta|script|!--)", re.IGNORECASE)


class TextLine(NamedTuple):
    """A line that is not blank, without the white space around it."""

    number: int
    text: str


class Decoded(NamedTuple):
    text: str
    is_unicode: bool  # otherwise the bytes were read in a code page


def decode(data: bytes, code_page: str = WESTERN) -> Decoded | None:
    """Turn bytes into text, or return None if they are none.

    They are UTF-8, or UTF-16 or UTF-32 with a byte order mark, or else in `code_page`. A few class names are
    too little to tell a language by, so the library is given no sample of them to judge: it takes the first
    encoding in which all of the bytes are valid.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(
        data,
        cp_isolation=[*_UNICODE, code_page],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    return None if match is None else Decoded(str(match), match.encoding in _UNICODE)


def log_notice(notice: PydnError) -> None:
    log.warning("%s", notice)


def ignore_notice(notice: PydnError) -> None:
    """For a glance at a file that is read in earnest elsewhere."""


def read_lines(
    path: Path, kind: str, limit: int = MAX_TEXT_BYTES, on_notice: OnError = log_notice
) -> list[TextLine]:
    """Return the lines of a text file that should be `kind`, such as "a cfg file", numbered from 1."""
    texts = map(str.strip, _LINE_END.split(read_text(path, kind, limit, on_notice)))
    return [TextLine(number, text) for number, text in enumerate(texts, start=1) if text]


def read_text(path: Path, kind: str, limit: int = MAX_TEXT_BYTES, on_notice: OnError = log_notice) -> str:
    """Return all of a text file, for a format in which white space counts."""
    with reading(path, kind) as file:
        data = read_at_most(file, limit + 1)
    refuse_web_page(data, path, kind)
    text = file_text(data, path, kind, on_notice)
    if len(data) > limit:
        raise PydnError(f"this file is over {limit >> 20} MiB, the limit for {kind}", path=path)
    return text


def file_text(data: bytes, path: Path, kind: str, on_notice: OnError, code_page: str | None = None) -> str:
    """Return a file's contents as text. `on_notice` is told if their code page had to be assumed."""
    decoded = decode(data, code_page or WESTERN)
    fix = "If it is meant to be, save it as UTF-8, without control characters."
    if decoded is None:
        raise PydnError(f"this file is not text, so it cannot be {kind}", path=path, fix=fix)
    text = _INVISIBLE.sub("", decoded.text)
    if control := _CONTROL.search(text):
        cause = f"this file is not text, so it cannot be {kind}: it holds the character {control[0]}"
        line = text.count("\n", 0, control.start()) + 1
        raise PydnError(cause, path=path, line=line, fix=fix)
    if decoded.is_unicode or code_page:
        return text
    line = next(number for number, own in enumerate(data.splitlines(), start=1) if not own.isascii())
    fix = "If it is in another code page, such as GBK or Shift-JIS, its letters are wrong: save it as UTF-8."
    on_notice(PydnError("not UTF-8, so read as Windows-1252", path=path, line=line, fix=fix))
    return text.translate(_WINDOWS_LETTERS)


def declared_code_page(xml: bytes) -> str | None:
    """Return the code page that an XML file declares, if it declares one that is not Unicode."""
    from charset_normalizer.utils import any_specified_encoding

    declaration = _XML_DECLARATION.match(xml)
    encoding = any_specified_encoding(declaration[0]) if declaration else None
    return None if encoding is None or encoding.startswith("utf") else encoding


def stream_lines(stream: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines of a stream as they arrive. It is UTF-8, unless a byte order mark says otherwise.

    Bytes that are not UTF-8 are kept as Python keeps them in a file's name.
    """
    from charset_normalizer.utils import identify_sig_or_bom

    pieces = iter(stream)
    first = next(pieces, b"")
    marked, _ = identify_sig_or_bom(first)
    errors = "replace" if marked else "surrogateescape"
    unfinished = ""
    for text in codecs.iterdecode(chain([first], pieces), marked or "utf_8", errors):
        *lines, unfinished = (unfinished + _INVISIBLE.sub("", text)).split("\n")
        yield from lines
    if unfinished:
        yield unfinished


def stream_paths(stream: Iterable[bytes]) -> Iterator[str]:
    """Yield the paths of a stream that has one on each line."""
    return (line.replace("\0", "").strip() for line in stream_lines(stream))


def searchable(data: bytes) -> bytes:
    """Return bytes in which an ASCII word is found whatever their encoding, for telling a file's kind."""
    return data.replace(b"\0", b"")


def excerpt(text: str) -> str:
    """Quote the user's text, and cut it short enough for a message."""
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def refuse_web_page(head: bytes, path: Path, kind: str) -> None:
    """Recognise, by its first bytes, what a failed download leaves in place of a file."""
    if _WEB_PAGE.match(head):
        fix = "The download failed or saved the page about the file; fetch the raw file."
        raise PydnError(f"this is a web page, not {kind}", path=path, fix=fix)
    if head.startswith(b"version https://git-lfs"):
        raise PydnError(f"this is a Git LFS pointer, not {kind}", path=path, fix="Run `git lfs pull`.")
