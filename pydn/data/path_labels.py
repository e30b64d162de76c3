"""A classifier has no label files: an image's class is the label that its path holds."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from pydn.errors import PydnError

# Anywhere but between two digits or two letters, though a capital after a small letter starts a word.
_EDGE = r"(?:(?<=[a-z])(?=[A-Z])|(?!(?<=\d)\d|(?<=[^\W\d_])[^\W\d_]))"


class LabelMatch(NamedTuple):
    class_id: int
    is_word: bool  # as opposed to a part of a longer one


class PathLabels:
    """A finder of the label in a path: its own folder first, then a word, and only then any substring.

    darknet takes every label that is a substring of the path. Where that is one, so does this, as a rule.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self._ids = {label: class_id for class_id, label in enumerate(labels)}
        self._repeated = {label for label, count in Counter(labels).items() if count > 1}
        self._folders = {label.casefold(): label for label in labels} | {label: label for label in labels}
        choices = "|".join(map(re.escape, sorted(self._ids, key=len, reverse=True)))
        self._words = re.compile(f"{_EDGE}({choices})s?{_EDGE}")
        self._substrings = re.compile(f"({choices})")

    def match(self, path: PurePath) -> LabelMatch:
        """Find an image's class. A path with no label, or with two in one part, is an error."""
        folder = path.parts[-2] if len(path.parts) > 1 else ""
        if label := self._folders.get(folder) or self._folders.get(folder.casefold()):
            return LabelMatch(self._id(label), is_word=True)
        text = "/" + path.as_posix()
        for pattern in (self._words, self._substrings):
            if labels := _innermost(pattern, text):
                if len(labels) > 1:
                    fix = "Leave one label in its path, or move it to a folder that is named after its class."
                    raise PydnError(f"{path} could be {' or '.join(labels)}", fix=fix)
                return LabelMatch(self._id(labels[0]), is_word=pattern is self._words)
        fix = "Put its label in its name, or move it to a folder that is named after its class."
        raise PydnError(f"{path} has none of the labels in its path", fix=fix)

    def _id(self, label: str) -> int:
        if label in self._repeated:
            raise PydnError(f"two classes have the label {label}", fix="Give each class a label of its own.")
        return self._ids[label]


def _innermost(pattern: re.Pattern[str], text: str) -> list[str]:
    """The labels in the last part of the path that has any."""
    found = [(text.count("/", 0, match.end()), match[1]) for match in pattern.finditer(text)]
    return list(dict.fromkeys(label for depth, label in found if depth == found[-1][0]))
