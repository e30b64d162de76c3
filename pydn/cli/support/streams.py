"""The standard streams, made to behave alike on every system."""

import errno
import io
import os
import sys
from typing import Any, TextIO


class _WindowsPipe(io.FileIO):
    """A pipe on Windows, whose C runtime reports EINVAL when nobody reads it any more."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            raise OSError(errno.EPIPE, "Broken pipe") if error.errno == errno.EINVAL else error from None


def prepare() -> None:
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def _prepared(stream: TextIO) -> TextIO:
    """Return a stream that takes names and paths in any script, or in no encoding at all."""
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if sys.platform == "win32" and not stream.isatty():
        # Python would write the ANSI code page, which holds one script.
        encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
        pipe = io.BufferedWriter(_WindowsPipe(stream.fileno(), "w", closefd=False))
        stream = io.TextIOWrapper(pipe, encoding, line_buffering=stream.line_buffering)
    stream.reconfigure(errors="surrogateescape" if stream.encoding == "utf-8" else "backslashreplace")
    return stream


def discard_stdout() -> None:
    """Discard stdout after a write has failed, so that Python does not try again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
