"""What the forms share in opening a file: telling its kind, parsing it, and naming it in errors."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from pydn.errors import OnError, PydnError
from pydn.files.reading import read_at_most, reading
from pydn.files.text import declared_code_page, excerpt, file_text, log_notice, read_text, searchable

T = TypeVar("T")

MAX_BYTES = 2 << 30


class File:
    """A file whose form is not known yet. It is read once at most, however many forms ask about it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.suffix = path.suffix.lower()

    @cached_property
    def contents(self) -> bytes:
        if not self.path.is_file():
            return b""
        with reading(self.path, "a data set's file") as file:
            return searchable(read_at_most(file, MAX_BYTES))

    def has(self, *marks: bytes) -> bool:
        """Tell whether it holds all of these patterns. A file that is damaged is still known by them."""
        return all(re.search(mark, self.contents) for mark in marks)


def read_json(
    path: Path,
    schema: type[T],
    kind: str,
    on_notice: OnError = log_notice,
    hook: Callable[[Any], Any] | None = None,
) -> T:
    """Read a file that should be `kind` as the type `schema`. Each object goes through `hook` first."""
    notices: list[PydnError] = []
    text = read_text(path, kind, MAX_BYTES, notices.append)
    try:
        value = json.loads(text, object_hook=hook)
    except json.JSONDecodeError as error:
        problem = error.msg.lower().removesuffix(" at")
        found = text[error.pos : error.pos + 100].partition("\n")[0].strip()
        cause = f"this JSON is cut short or damaged ({problem} at {excerpt(found) if found else 'its end'})"
        fix = "It is not UTF-8, which may be why: save it as UTF-8." if notices else None
        raise PydnError(cause, path=path, line=error.lineno, fix=fix) from None
    except (RecursionError, ValueError):
        raise PydnError("this JSON is nested too deeply, or has too long a number", path=path) from None
    for notice in notices:
        on_notice(notice)
    return checked(value, schema, path, kind)


def checked(value: object, schema: type[T], path: Path, kind: str) -> T:
    """Convert parsed JSON or YAML to the type `schema`. Other keys are dropped, and "1" is a number."""
    import msgspec

    try:
        return msgspec.convert(value, schema, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise PydnError(f"this is not laid out as {kind} is: {error}", path=path) from None


def read_xml(path: Path, kind: str, on_notice: OnError) -> Element:
    """Return the root of an XML file that should be `kind`."""
    from defusedxml import DefusedXmlException, ElementTree

    with reading(path, kind) as file:
        data = file.read()
    text = file_text(data, path, kind, on_notice, declared_code_page(data))
    try:
        return ElementTree.fromstring(text.lstrip())
    except DefusedXmlException:
        cause = "this XML declares entities, as an XML bomb does, so it is not read"
        raise PydnError(cause, path=path) from None
    except ParseError as error:
        cause = f"this XML is damaged: {ErrorString(error.code)}"
        raise PydnError(cause, path=path, line=error.position[0]) from None
