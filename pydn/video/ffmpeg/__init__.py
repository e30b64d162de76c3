"""Video files and streams, through PyAV. It is slow to import, so this folder is imported only on use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from pydn.errors import PydnError


def file_url(path: str | os.PathLike[str]) -> str:
    """Return FFmpeg's name for a file. In a bare path, it would take what precedes a colon for a protocol."""
    return f"file:{os.fspath(path)}"


def reason(error: av.FFmpegError) -> str:
    """Return FFmpeg's failure as the end of a sentence. The error's own text quotes the whole address."""
    if isinstance(error, av.ExitError):
        return "it does not answer"
    return str(error.strerror).lower()


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Turn FFmpeg's failure to write a video into the user's terms."""
    try:
        yield
    except BrokenPipeError:
        raise
    except av.FFmpegError as error:
        raise PydnError(f"cannot write this video: {reason(error)}", path=path) from error
