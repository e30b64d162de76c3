"""Numbers as people and spreadsheets write them: 1200.5, 1200,5, 1,200.5, 1.200,5 or 1 200,5."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from pydn.errors import PydnError
from pydn.files.text import excerpt

Notation = Mapping[str, bool]
"""For the point and the comma, whether it marks decimals or thousands, as far as that is known."""

UNKNOWN: Notation = {}
PROGRAMS: Notation = {".": True}  # a program writes no thousands, but may take a comma from its locale

_MARK_NAMES = {".": "point", ",": "comma"}
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_UNCLEAR = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?!\1)(?:[.,]\d+)?")
_DECIMALS = re.compile(r"[-+]?[\d.,]*([.,])\d+(?:[eE][-+]?\d+)?")


def notation_of(texts: Iterable[str], default: Notation) -> Notation:
    """Return the notation that a file's other numbers prove for those, like 1.200, that could be either."""
    decimal_marks = set()
    for text in texts:
        written = _DECIMALS.fullmatch(_SPACED_THOUSANDS.sub("", text))
        if written and not _UNCLEAR.fullmatch(text) and text.count(written[1]) == 1:
            decimal_marks.add(written[1])
    if len(decimal_marks) == 1:
        return {mark: mark in decimal_marks for mark in _MARK_NAMES}
    return UNKNOWN if decimal_marks else default


def number(text: str | None, what: str, notation: Notation = PROGRAMS) -> float:
    """Read the number that messages call `what`."""
    text = (text or "").strip()
    if not text:
        raise PydnError(f"{what} is missing")
    digits = _SPACED_THOUSANDS.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-")
    if unclear := _UNCLEAR.fullmatch(digits):
        mark = unclear[1]
        if mark not in notation:
            cause = f"the {_MARK_NAMES[mark]} in {what}, {excerpt(text)}, may mark thousands or decimals"
            raise PydnError(cause, fix="Write thousands with no mark, and decimals with other than 3 digits.")
        if not notation[mark]:
            digits = digits.replace(mark, "")
    elif grouped := _THOUSANDS.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        raise PydnError(f"{what} should be a number, not {excerpt(text)}") from None
