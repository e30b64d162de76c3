"""The user's names and paths, made safe to show and to pass on."""

import os
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from pydn.errors import printable

_STARTS_OF_FORMULAS = ("=", "+", "-", "@")
_LEADING_FOLDERS = re.compile(r"(?<![^\s\"'(])(?:[A-Za-z]:)?[\\/]+(?:[^\\/\s]+[\\/]+)*")


def legible(text: str) -> str:
    """Spell out control characters, and the bytes of a file's name that are not UTF-8."""
    return printable(text).encode(errors="backslashreplace").decode()


def inert(text: str) -> str:
    """Make a text safe for a spreadsheet's cell. After an apostrophe, what would be a formula is text."""
    is_formula = text.lstrip().startswith(_STARTS_OF_FORMULAS)
    return f"'{legible(text)}" if is_formula else legible(text)


class ShortPaths:
    """Names a report's images without saying where they are on this machine, since reports get mailed."""

    def __init__(self, images: Iterable[Path]) -> None:
        folders = {_absolute(folder).parts for folder in {image.parent for image in images}}
        levels = zip(*folders, strict=False)
        shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
        self._shared = Path(*shared)
        self._here = Path.cwd()

    def caption(self, image: Path) -> str:
        """An image's path without the folders that all of the images share."""
        return Path(*_absolute(image).parts[max(len(self._shared.parts), 1) :]).as_posix()

    def from_here(self, image: Path) -> str:
        """An image's path from the working directory, if it is below that, or else its caption."""
        if not image.is_absolute():
            return str(image)
        if self._here.name and image.is_relative_to(self._here):
            return str(image.relative_to(self._here))
        return self.caption(image)

    def in_text(self, text: str) -> str:
        """A message with each absolute path cut short.

        The folders of this set may have spaces in their names, so they are known by name and not by form.
        """
        folders = {self._shared, *self._shared.parents, self._here, *self._here.parents}
        for folder in sorted(map(str, filter(lambda path: path.name, folders)), key=len, reverse=True):
            text = re.sub(rf"(?<!\S){re.escape(folder)}(?:[\\/]|(?=[\s.,:]|$))", "…/", text)
        return _LEADING_FOLDERS.sub("…/", text)


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
