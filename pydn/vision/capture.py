"""Frames from a video file, a camera or a stream."""

import logging
import math
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydn.errors import PydnError, without_password
from pydn.formats.files import locate, reading
from pydn.vision.opencv import opencv

log = logging.getLogger(__name__)

Source = str | int
"""A file, a URL, a device such as /dev/video0, or a camera's number."""

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".ogv"}
    | {".3gp", ".h264", ".mjpg", ".mjpeg"}
)

_LIVE = re.compile(r"[a-z][a-z0-9+.-]+://|/dev/video", re.IGNORECASE)
_USUAL_FPS = 25.0  # for a source that does not say
_TIMEOUT_MILLISECONDS = 5000
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.05


class Frame(NamedTuple):
    number: int  # from 1, counting those that were skipped or dropped
    image: Any  # RGB bytes


def is_video(word: str) -> bool:
    """Whether a word names a video, by its form alone."""
    return bool(_LIVE.match(word)) or Path(word).suffix.lower() in VIDEO_SUFFIXES


class Video(ABC):
    is_live: bool

    def __init__(self, source: Source, capture: Any) -> None:
        self.name = _name(source)
        self._source, self._capture = source, capture
        fps = capture.get(opencv().CAP_PROP_FPS)
        self.fps: float = fps if 0.01 <= fps <= 1000 else _USUAL_FPS
        self.length = _length(capture)

    @abstractmethod
    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Frame]:
        """For as long as they are `wanted`, with at least `skip` frames left out after each."""

    @abstractmethod
    def close(self) -> None: ...


class Recording(Video):
    """It loses no frame."""

    is_live = False

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Frame]:
        count = 0
        while wanted():
            if not self._capture.grab():
                return self._check_end(count)
            if count % (skip + 1) == 0 and (pixels := self._capture.retrieve()[1]) is not None:
                yield Frame(count + 1, _as_rgb(pixels))
            count += 1
        return None

    def _check_end(self, count: int) -> None:
        if not count:
            raise PydnError("no frame of this video can be decoded", path=self.name)
        # Many containers only estimate their length, from their duration.
        if self.length and count < 0.95 * self.length - 2:
            log.warning(
                "%s ends after %d of its %d frames. It may be cut short.", self.name, count, self.length
            )

    def close(self) -> None:
        self._capture.release()


class Live(Video):
    """A thread reads it without pause and keeps only the newest frame, so a slow consumer never lags."""

    is_live = True

    def __init__(self, source: Source, capture: Any) -> None:
        super().__init__(source, capture)
        self._newest = Frame(0, None)
        self._arrival, self._closed = threading.Condition(), threading.Event()
        self._reader = threading.Thread(target=self._read, name="pydn-capture", daemon=True)
        self._reader.start()

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Frame]:
        due = 1
        while wanted():
            with self._arrival:
                if self._newest.number < due:
                    self._arrival.wait(_POLL_SECONDS)
                number, pixels = self._newest
            if number >= due:
                due = number + 1 + skip
                yield Frame(number, _as_rgb(pixels))

    def _read(self) -> None:
        is_lost = False
        while not self._closed.is_set():
            if (pixels := self._capture.read()[1]) is None:
                if not is_lost:
                    log.warning("%s has stopped. Trying to reconnect.", self.name)
                is_lost = True
                self._capture.release()
                if not self._closed.wait(_RETRY_SECONDS):
                    self._capture = _capture(self._source)
                continue
            if is_lost:
                log.info("%s is back.", self.name)
            is_lost = False
            with self._arrival:
                self._newest = Frame(self._newest.number + 1, pixels)
                self._arrival.notify()
        self._capture.release()

    def close(self) -> None:
        self._closed.set()
        self._reader.join()  # a thread that is still inside OpenCV when Python exits aborts the process


def open_video(source: Source) -> Video:
    if isinstance(source, str) and not _LIVE.match(source):
        return _open_file(locate(source))
    if not (capture := _capture(source)).isOpened():
        is_camera = isinstance(source, int) or source.startswith("/dev/")
        fix = "Check the address, the user name and the password."
        fix = "Check that it is plugged in and not in use, or name a video file." if is_camera else fix
        raise PydnError("this source does not open", path=_name(source), fix=fix)
    # A URL may also be that of a whole file.
    return (Recording if _length(capture) else Live)(source, capture)


def _open_file(path: Path) -> Video:
    with reading(path, "a video") as file:
        if path.is_file() and not file.read(1):
            raise PydnError("this file is empty, so it is not a video", path=path)
    name = str(path.absolute())  # FFmpeg would take what comes before a colon for a protocol
    if re.search("[\ud800-\udfff]", name):
        raise PydnError("OpenCV cannot open a path that is not Unicode", path=path, fix="Rename the file.")
    if not (capture := _capture(name)).isOpened():
        raise PydnError("this is not a video that OpenCV can read, or it is cut short", path=path)
    return Recording(str(path), capture)


def _capture(source: Source) -> Any:
    cv2 = opencv()
    if isinstance(source, int) or source.startswith("/dev/video"):
        return cv2.VideoCapture(source)
    timeouts = (
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
        _TIMEOUT_MILLISECONDS,
        cv2.CAP_PROP_READ_TIMEOUT_MSEC,
        _TIMEOUT_MILLISECONDS,
    )
    return cv2.VideoCapture(source, cv2.CAP_FFMPEG, timeouts)


def _length(capture: Any) -> int | None:
    count = capture.get(opencv().CAP_PROP_FRAME_COUNT)
    return int(count) if math.isfinite(count) and 0 < count < 2**40 else None


def _as_rgb(pixels: Any) -> Any:
    return opencv().cvtColor(pixels, opencv().COLOR_BGR2RGB)


def _name(source: Source) -> str:
    return f"camera {source}" if isinstance(source, int) else without_password(source)
