"""The syntax of .cfg and .data files. What the keys mean is declared by whoever reads them: see `keys`."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError
from pydn.files.text import TextLine, excerpt, read_lines

log = logging.getLogger(__name__)

MAX_LAYERS = 10_000

_COMMENT = re.compile(r"[#;].*")
# A path may hold these characters, so in a .data file a comment must stand apart from the value.
_SPACED_COMMENT = re.compile(r"(^|\s)[#;].*")
_HEADING = re.compile(r"\[\s*(\w+)\s*\]")


class Option(NamedTuple):
    value: str
    line: int


@dataclass
class Section:
    """A `[name]` and the `key=value` lines under it. Names and keys are in lower case."""

    name: str
    path: Path
    line: int | None
    options: dict[str, Option] = field(default_factory=dict)

    def error(self, cause: str, *, key: str | None = None, fix: str | None = None) -> PydnError:
        """Make an error at the line of `key`, or at the section's own if the key is not written."""
        line = self.options[key].line if key in self.options else self.line
        return PydnError(cause, path=self.path, line=line, fix=fix)


def read_cfg(path: Path) -> list[Section]:
    """Read the sections of a cfg file, in order."""
    sections: list[Section] = []
    for line in _uncommented(read_lines(path, "a cfg file"), _COMMENT):
        if heading := _HEADING.fullmatch(line.text):
            sections.append(Section(heading[1].lower(), path, line.number))
            if len(sections) > MAX_LAYERS + 1:
                raise sections[-1].error(f"a network can have at most {MAX_LAYERS:,} layers")
        elif line.text.startswith("["):
            cause = f"{excerpt(line.text)} is not a section heading"
            raise PydnError(cause, path=path, line=line.number, fix="Write [name] alone on its line.")
        elif sections:
            _add_option(sections[-1], line)
        else:
            cause = f"a cfg file starts with [net], not with {excerpt(line.text)}"
            raise PydnError(cause, path=path, line=line.number)
    if not sections:
        raise PydnError("this cfg file has no sections", path=path)
    return sections


def read_options(path: Path, kind: str) -> Section:
    """Read a file of `key=value` lines that has no headings."""
    section = Section("", path, None)
    for line in _uncommented(read_lines(path, kind), _SPACED_COMMENT):
        if line.text.startswith("["):
            raise PydnError(f"this looks like a cfg file, not {kind}", path=path, line=line.number)
        _add_option(section, line)
    return section


def _uncommented(lines: list[TextLine], comment: re.Pattern[str]) -> list[TextLine]:
    stripped = (TextLine(number, comment.sub("", text).strip()) for number, text in lines)
    return [line for line in stripped if line.text]


def _add_option(section: Section, line: TextLine) -> None:
    written, equals, value = (part.strip() for part in line.text.partition("="))
    key = written.lower()
    if not equals or not key:
        cause = f"expected key=value, but found {excerpt(line.text)}"
        fix = "Start the line with # if it is a comment."
        raise PydnError(cause, path=section.path, line=line.number, fix=fix)
    if not value:
        log.warning("%s:%d: %s has no value, so the line is skipped.", section.path, line.number, written)
        return
    first = section.options.setdefault(key, Option(value, line.number))
    if first.value != value:
        message = "%s:%d: %s is set again; as in darknet, the first value (line %d) counts."
        log.warning(message, section.path, line.number, written, first.line)
