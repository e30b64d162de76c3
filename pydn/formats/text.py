"""Text files as people really save them. Every text format is decoded here, and nowhere else."""

import codecs
import logging
import re
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError
from pydn.formats.files import reading

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 16 << 20

# UTF-32's little-endian mark starts with UTF-16's, so it must be tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LINE_END = re.compile(r"\r{0,2}\n|\r")  # CRLF that was converted once more has two CRs
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# Byte order marks (also in the middle of joined files), zero-width spaces and DOS's end-of-file mark.
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a"))
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|meta|script|!--)", re.IGNORECASE)


class Line(NamedTuple):
    """A line that is not blank, less the white space around it."""

    number: int
    text: str


def read_lines(path: Path, kind: str, limit: int = MAX_TEXT_BYTES) -> list[Line]:
    """The lines of a text file that should be `kind`, such as "a cfg file", numbered from 1."""
    with reading(path, kind) as file:
        head = file.read(4096)
        refuse_web_page(head, path, kind)
        encoding = _wide_encoding(head)
        if encoding is None and b"\0" in head:
            raise _not_text(path, kind)
        data = head + file.read(limit)
    if len(data) > limit:
        raise PydnError(f"this file is over {limit >> 20} MiB, the limit for {kind}", path=path)
    text = _decode(data, encoding, path, kind).translate(_INVISIBLE)
    if _CONTROL.search(text):
        raise _not_text(path, kind)
    lines = (Line(number, line.strip()) for number, line in enumerate(_LINE_END.split(text), start=1))
    return [line for line in lines if line.text]


def decode_line(line: str) -> str:
    """A line of a stream read as UTF-8, cleaned like a file's. ASCII sent as UTF-16 comes out right."""
    return line.removeprefix("\udcff\udcfe").replace("\0", "").translate(_INVISIBLE).strip()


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


def _wide_encoding(head: bytes) -> str | None:
    """The encoding of UTF-16 or UTF-32 text, which shows itself by a mark or by every other byte being 0."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) == 0:
        return "utf-16-be" if even else "utf-16-le"
    return None


def _decode(data: bytes, encoding: str | None, path: Path, kind: str) -> str:
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise _not_text(path, kind) from None
        line = data.count(b"\n", 0, error.start) + 1
    log.warning(
        "%s:%d: not UTF-8, so read as Windows-1252. Save it as UTF-8 if text looks wrong.", path, line
    )
    return data.decode("cp1252", errors="replace")


def _not_text(path: Path, kind: str) -> PydnError:
    return PydnError(f"this file is not text, so it cannot be {kind}", path=path)
