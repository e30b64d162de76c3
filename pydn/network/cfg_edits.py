"""Changing keys in the text of a network's cfg."""

from pydn.files.text import read_lines
from pydn.formats.cfg import Section
from pydn.network.graph import Graph

Edits = dict[int | None, dict[str, object]]
"""For the line of a section's heading, the keys to set there. A value of None removes its key."""


def merged(first: Edits, second: Edits) -> Edits:
    """Both sets of edits. Where they set the same key, the second counts."""
    return {line: first.get(line, {}) | second.get(line, {}) for line in first | second}


def edited(graph: Graph, edits: Edits, note: str | None = None) -> str:
    """The cfg's text, with its comments and its spelling: darknet reads `B1`, but not `b1`.

    A `note` replaces the comments above [net].
    """
    lines = {line.number: line.text for line in read_lines(graph.path, "a cfg file")}
    for section in (graph.settings.section, *(layer.section for layer in graph.layers)):
        for key, value in edits.get(section.line, {}).items():
            _set(lines, section, key, value)
    numbers = range((note and graph.settings.section.line) or 1, max(lines) + 1)
    kept = [lines.get(number, "") for number in numbers if lines.get(number) != ""]
    heading = [f"# {graph.path.name}, {note}.", ""] if note else []
    return "\n".join([*heading, *kept, ""])


def _set(lines: dict[int, str], section: Section, key: str, value: object) -> None:
    if option := section.options.get(key.lower()):
        lines[option.line] = "" if value is None else f"{key}={value}"
    elif value is not None:
        lines[section.line or 1] += f"\n{key}={value}"
