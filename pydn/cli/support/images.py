"""The images that a command works through: those that its arguments name, or else the lines of stdin."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from io import BufferedReader
from pathlib import Path
from typing import cast

from pydn.cli.support import console
from pydn.errors import reporting
from pydn.files.text import stream_paths
from pydn.files.writing import Guard
from pydn.network.team import ALONE, Team
from pydn.tasks.batch import Prepared, Result, each
from pydn.tasks.sources import expand
from pydn.vision.tiff import file_and_page

PROMPT = "Enter Image Path: "


class Images:
    """The paths that some sources expand to. Without a source, they are asked for."""

    def __init__(self, sources: Sequence[str], guard: Guard, leave_out: Collection[Path] = ()) -> None:
        self.interactive = not sources
        self._guard = guard
        self._leave_out = {path.absolute() for path in leave_out}
        self.paths = [path for source in sources for path in self._expand(source)]

    def each(
        self, prepare: Callable[[str], Prepared], work: Callable[[str, Prepared], Result], team: Team = ALONE
    ) -> Iterator[tuple[str, Result]]:
        """Work through the images, and give each one's path with its result. A bad one is reported."""
        if not self.interactive:
            yield from each(team.from_leader(self.paths), prepare, work, console.fail, team)
            return
        lines = stream_paths(cast(BufferedReader, sys.stdin.buffer)) if sys.stdin else iter(())
        while True:
            sys.stdout.write(PROMPT)
            sys.stdout.flush()
            source = next(lines, None)
            if source is None:
                if sys.stdout.isatty():
                    sys.stdout.write("\n")
                return
            if source:
                yield from each(self._expand(source), prepare, work, console.fail)

    def _expand(self, source: str) -> list[str]:
        with reporting(console.fail):
            paths = expand(source, self._leave_out)
            self._guard.protect(Path(source), *(file_and_page(Path(path))[0] for path in paths))
            return paths
        return []
