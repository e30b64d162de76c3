"""File names made from the user's text, such as the names of classes."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

_UNSAFE = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f-\x9f]|^\.|\.$')


class UniqueNames:
    """A source of names that differ even where the file system ignores case: `a`, `a_2`, `a_3`."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = {}

    def take(self, stem: str, suffix: str = "") -> str:
        name = stem + suffix
        numbers = self._numbers.setdefault(name.lower(), count(2))
        while name.lower() in self._taken:
            name = f"{stem}_{next(numbers)}{suffix}"
        self._taken.add(name.lower())
        return name


def class_file_names(names: Sequence[str]) -> list[str]:
    """Return a name for each class that any file system accepts. Those that need no change choose first."""
    safe = [_UNSAFE.sub("_", name) for name in names]
    order = sorted(range(len(names)), key=lambda class_id: safe[class_id] != names[class_id])
    unique = UniqueNames()
    chosen = {class_id: unique.take(safe[class_id]) for class_id in order}
    return [chosen[class_id] for class_id in range(len(names))]
