"""Everything that is not a result goes to stderr: notices, errors, tables and progress bars."""

import codecs
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from pydn import errors, progress
from pydn.errors import CONTROL, PydnError, printable, without_secrets

is_muted = False
"""On every MPI rank but the first."""

failures = 0
"""Bad items that the command has reported and gone past."""

_line_is_open = False


def say_part(text: str) -> None:
    """Write some of a line to stderr. A message that comes before the rest starts a line of its own."""
    global _line_is_open
    _line_is_open = not text.endswith("\n")
    sys.stderr.write(printable(text))
    sys.stderr.flush()


def say(text: str, stream: TextIO | None = None) -> None:
    """Write a line, to stderr by default, with escape codes spelt out and without tearing a bar."""
    if is_muted:
        return
    if _line_is_open:
        say_part("\n")
    stream = stream or sys.stderr
    text = printable(text)
    if tqdm := sys.modules.get("tqdm"):
        tqdm.tqdm.write(text, stream)
    else:
        stream.write(text + "\n")
    stream.flush()


def result(text: str) -> None:
    """Write a line of results to stdout."""
    say(text, sys.stdout)


def results(lines: Iterable[str]) -> None:
    """Write lines of results. A list is written in one go, and anything else as it comes."""
    if isinstance(lines, list) and lines:
        lines = ["\n".join(lines)]
    for line in lines:
        result(line)


def stream(pieces: Iterable[bytes]) -> None:
    """Write bytes to stdout as they come. A terminal gets no control codes or broken characters."""
    is_terminal = sys.stdout.isatty()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    for piece in pieces:
        if is_terminal:
            sys.stdout.write(CONTROL.sub("\ufffd", decoder.decode(piece)))
        else:
            sys.stdout.buffer.write(piece)
        sys.stdout.flush()


def clear_screen() -> None:
    """Clear the terminal, if stdout is one."""
    if sys.stdout.isatty() and not is_muted:
        sys.stdout.write("\033[H\033[J")  # the next result flushes it


def report(error: object) -> None:
    """Show an error."""
    text = str(error) if isinstance(error, PydnError) else without_secrets(str(error))
    say(f"error: {text}")


def fail(error: PydnError) -> None:
    """Report a bad item. The command goes on, but its exit status will say that it failed."""
    global failures
    failures += 1
    report(error)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("notice: " if record.levelno >= logging.WARNING else "") + without_secrets(record.getMessage()))


@contextmanager
def attached() -> Iterator[None]:
    """While a command runs, the library's notices and progress are shown, and its messages name flags."""
    global failures
    logger = logging.getLogger("pydn")
    handler = _Notices()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    failures = 0
    progress.display = bar
    errors.speaks_of_flags = True
    try:
        yield
    finally:
        progress.display = None
        errors.speaks_of_flags = False
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def bar(total: int | None, unit: str, label: str = "", initial: int = 0) -> Iterator[Callable[..., None]]:
    """Draw a progress bar, on a terminal only. Its function takes the count, a note and a new total."""
    if not sys.stderr.isatty() or total == 1 or is_muted:
        yield lambda *progress: None
        return
    from tqdm import tqdm

    settings = {"unit": unit, "unit_scale": unit == "B", "leave": False, "dynamic_ncols": True}
    with tqdm(desc=label or None, total=total, initial=initial, **settings) as drawn:

        def show(done: int, note: str = "", total: int | None = None) -> None:
            drawn.total = total or drawn.total
            drawn.set_postfix_str(printable(note), refresh=False)
            drawn.update(done - drawn.n)

        yield show
