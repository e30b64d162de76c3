"""Telling the labels that a model has drafted from those of a person.

A draft is a plain darknet label file whose last number goes on for nine more digits, which are a checksum of
the rest. They are too small to move the box, and every tool can read them. The mark stays with the file when
it is moved, renamed or copied, and it is lost as soon as a person edits the file or saves it from a tool.
"""

import zlib
from collections.abc import Sequence

_DIGITS = 9


def as_draft(text: str) -> str:
    """The text of a label file, marked as a draft. It must hold a box, and end in a decimal fraction."""
    rows = text.rstrip("\n")
    return f"{rows}{_mark(rows)}\n"


def is_draft(lines: Sequence[str]) -> bool:
    """Whether a label file is an untouched draft. Its `lines` come without their ends, and none is blank."""
    text = "\n".join(lines)
    return text[-_DIGITS:] == _mark(text[:-_DIGITS])


def _mark(rows: str) -> str:
    return f"{zlib.crc32(rows.encode()) % 10**_DIGITS:0{_DIGITS}d}"
