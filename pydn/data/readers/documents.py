"""What the readers share in opening a file: telling its kind, parsing it, and naming it in errors."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydn.errors import PydnError
from pydn.files.reading import reading
from pydn.files.text import excerpt, read_lines

T = TypeVar("T")

MAX_BYTES = 2 << 30

_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def marks_in(path: Path, suffixes: tuple[str, ...], *marks: bytes) -> int:
    """How many of the patterns a file with such a suffix holds. A damaged file is still known by them."""
    if path.suffix.lower() not in suffixes or not path.is_file():
        return 0
    with reading(path, "a data set's file") as file:
        data = file.read(min(path.stat().st_size, MAX_BYTES)).replace(b"\0", b"")  # enough for UTF-16
    return sum(re.search(mark, data) is not None for mark in marks)


def read_json(path: Path, schema: type[T], kind: str, hook: Callable[[Any], Any] | None = None) -> T:
    """A file that should be `kind`, as the dataclass `schema`. Each object goes through `hook` first."""
    lines = read_lines(path, kind, MAX_BYTES)
    try:
        value = json.loads("\n".join(line.text for line in lines), object_hook=hook)
    except json.JSONDecodeError as error:
        cause = f"this JSON is cut short or damaged ({error.msg.lower().removesuffix(' at')})"
        raise PydnError(cause, path=path, line=lines[error.lineno - 1].number) from None
    except (RecursionError, ValueError):
        raise PydnError("this JSON is nested too deeply, or has too long a number", path=path) from None
    return checked(value, schema, path, kind)


def checked(value: object, schema: type[T], path: Path, kind: str) -> T:
    """Parsed JSON or YAML as the dataclass `schema`. Other keys are dropped, and "1" is a number."""
    import msgspec

    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        raise PydnError(f"this is not laid out as {kind} is: {error}", path=path) from None


def number(text: str | None, what: str) -> float:
    """With a decimal point or a decimal comma."""
    if not (text := (text or "").strip()):
        raise PydnError(f"{what} is missing")
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        fix = "Write decimals with a point, and thousands with nothing between them."
        raise PydnError(f"the comma in {what}, {excerpt(text)}, may mark thousands or decimals", fix=fix)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise PydnError(f"{what} should be a number, not {excerpt(text)}") from None
