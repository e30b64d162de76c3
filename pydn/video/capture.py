"""Frames from a video file, numbered images, a camera or a stream."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pydn.backends.cores import usable_cores
from pydn.errors import PydnError, without_password
from pydn.files.kinds import FRAME_NUMBER, LIVE, is_sequence
from pydn.files.reading import locate, natural_order, reading
from pydn.vision.appearance import levelled
from pydn.vision.images import DEFAULT_READER, ImageReader
from pydn.vision.opencv import can_open, opencv

log = logging.getLogger(__name__)

Source = str | int
"""A file, a URL, a device such as /dev/video0, or a camera's number."""

_USUAL_FPS = 25.0  # for a source that does not say
_TIMEOUT_MILLISECONDS = 5000
_FEWEST_THREADS, _PIXELS_A_THREAD = 2, 1920 * 1080 * 15  # in a second, allowing for a small board
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.05
_GREY_16 = int.from_bytes(b"Y1\0\x10", "little")  # the pixel format of thermal cameras' recordings
_LEAST_TRIES, _MOST_TRIES = 500, 100_000  # to get past damage; at the end of a file each takes microseconds


class Captured(NamedTuple):
    number: int  # from 1, counting those that were skipped or dropped
    image: Any  # RGB bytes
    seconds: float  # from the start: by a recording's time stamps, or by the clock


class Video(ABC):
    is_live: bool

    def __init__(self, source: Source, capture: Any = None) -> None:
        self.name = _name(source)
        self._source, self._capture = source, capture
        self.fps = _fps(capture) if capture else _USUAL_FPS
        self.length = _length(capture) if capture else None
        self.damage: PydnError | None = None  # of the frames so far, for the caller to report

    @abstractmethod
    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        """For as long as they are `wanted`, with at least `skip` frames left out after each."""

    @abstractmethod
    def close(self) -> None: ...

    def _as_rgb(self, pixels: Any) -> Any:
        if pixels.ndim == 2:
            return levelled(pixels[..., None], self.name, darknet_pixels=False).repeat(3, axis=2)
        return opencv().cvtColor(pixels, opencv().COLOR_BGR2RGB)


class Recording(Video):
    """A video of which every frame is read. Reading goes on past damage, and frames keep their numbers."""

    is_live = False

    def __init__(self, source: Source, capture: Any, reader: ImageReader) -> None:
        super().__init__(source, capture)
        if not reader.darknet_pixels and capture.get(opencv().CAP_PROP_CODEC_PIXEL_FORMAT) == _GREY_16:
            capture.set(opencv().CAP_PROP_CONVERT_RGB, 0)

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        count, lost, first_lost = 0, 0, 0
        seconds, elapsed, first_gap = math.inf, 0.0, None
        while wanted():
            if (failures := self._advance(count)) is None:
                return self._check_end(count, first_gap)
            if failures:
                first_lost, lost, count = first_lost or count + 1, lost + failures, count + failures
                self.damage = self._damaged(lost, first_lost)
            before, seconds = seconds, self._capture.get(opencv().CAP_PROP_POS_MSEC) / 1000
            elapsed = seconds if seconds > elapsed else max(elapsed, count / self.fps)  # some have no stamps
            if first_gap is None and seconds - before > 1.5 / self.fps:
                first_gap = before
            if count % (skip + 1) == 0 and (pixels := self._capture.retrieve()[1]) is not None:
                yield Captured(count + 1, self._as_rgb(pixels), elapsed)
            count += 1
        return None

    def _advance(self, count: int) -> int | None:
        """Go to the next sound frame, and return how many bad ones came first, or None at the end.

        OpenCV fails alike at a bad frame and at the end, so the end is where it goes on failing.
        """
        for failures in range(min(max((self.length or 0) - count, _LEAST_TRIES), _MOST_TRIES)):
            start = time.monotonic()
            if self._capture.grab():
                return failures
            if 1000 * (time.monotonic() - start) >= _TIMEOUT_MILLISECONDS:
                break
        return None

    def _damaged(self, lost: int, first: int) -> PydnError:
        cause = (
            f"this video is damaged: {lost:,} of its frames cannot be decoded, the first near frame {first:,}"
        )
        return PydnError(cause, path=self.name, fix="The rest were read. Copy it again if you can.")

    def _check_end(self, count: int, first_gap: float | None) -> None:
        """Some containers drop damaged frames unseen, and many only estimate their length."""
        if not count:
            raise PydnError("no frame of this video can be decoded", path=self.name)
        if self.length and count < self.length and first_gap is not None:
            message = "%s gives %d of its %d frames, and skips at %.1f s. It is damaged, or its rate varies."
            log.warning(message, self.name, count, self.length, first_gap)
        elif self.length and count < 0.95 * self.length - 2:
            message = "%s ends after %d of its %d frames. It may be cut short."
            log.warning(message, self.name, count, self.length)

    def close(self) -> None:
        self._capture.release()


class NumberedImages(Video):
    """The images that fit a pattern such as frames/%04d.jpg, from any first number and past any gap."""

    is_live = False

    def __init__(self, pattern: Path, reader: ImageReader) -> None:
        super().__init__(str(pattern))
        names = (path.name for path in pattern.parent.glob("*") if _fits(path.name, pattern.name))
        self._paths = [pattern.with_name(name) for name in sorted(names, key=natural_order)]
        if not self._paths:
            raise PydnError("no image matches this pattern", path=pattern)
        self.length, self._reader = len(self._paths), reader

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        for index in takewhile(lambda _: wanted(), range(0, len(self._paths), skip + 1)):
            try:
                yield Captured(index + 1, self._reader.read(self._paths[index]), index / self.fps)
            except PydnError as error:
                log.warning("%s", error)
                self.damage = PydnError(
                    "some of these images cannot be read", path=self.name, fix="The rest were."
                )

    def close(self) -> None:
        """No file stays open."""


def _fits(name: str, pattern: str) -> bool:
    before, after = FRAME_NUMBER.split(pattern, maxsplit=1)
    digits = name.removeprefix(before).removesuffix(after)
    return digits.isdecimal() and name == FRAME_NUMBER.sub(
        lambda form: form[0] % int(digits), pattern, count=1
    )


class Live(Video):
    """A thread reads it without pause and keeps only the newest frame, so a slow consumer never lags."""

    is_live = True

    def __init__(self, source: Source, capture: Any) -> None:
        super().__init__(source, capture)
        self._newest, self._start = Captured(0, None, 0), time.monotonic()
        self._arrival, self._closed = threading.Condition(), threading.Event()
        self._reader = threading.Thread(target=self._read, name="pydn-capture", daemon=True)
        self._reader.start()

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        due = 1
        while wanted():
            with self._arrival:
                if self._newest.number < due:
                    self._arrival.wait(_POLL_SECONDS)
                number, pixels, seconds = self._newest
            if number >= due:
                due = number + 1 + skip
                yield Captured(number, self._as_rgb(pixels), seconds)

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
                self._newest = Captured(self._newest.number + 1, pixels, time.monotonic() - self._start)
                self._arrival.notify()
        self._capture.release()

    def close(self) -> None:
        self._closed.set()
        self._reader.join()  # a thread that is still inside OpenCV when Python exits aborts the process


def open_video(source: Source, reader: ImageReader = DEFAULT_READER) -> Video:
    if isinstance(source, str) and not LIVE.match(source):
        if is_sequence(str(path := locate(source))):
            return NumberedImages(path, reader)
        return Recording(str(path), _open_file(path), reader)
    if not (capture := _capture(source)).isOpened():
        is_camera = isinstance(source, int) or source.startswith("/dev/")
        fix = "Check the address, the user name and the password."
        fix = "Check that it is plugged in and not in use, or name a video file." if is_camera else fix
        raise PydnError("this source does not open", path=_name(source), fix=fix)
    # A URL may also be that of a whole file.
    return Recording(source, capture, reader) if _length(capture) else Live(source, capture)


def _open_file(path: Path) -> Any:
    with reading(path, "a video") as file:
        if path.is_file() and not file.read(1):
            raise PydnError("this file is empty, so it is not a video", path=path)
    if not can_open(path.absolute()):
        raise PydnError("OpenCV cannot open a path that is not Unicode", path=path, fix="Rename the file.")
    # In a relative path, FFmpeg would take what comes before a colon for a protocol.
    if not (capture := _capture(str(path.absolute()))).isOpened():
        raise PydnError("this is not a video that OpenCV can read, or it is cut short", path=path)
    return capture


def _capture(source: Source) -> Any:
    cv2 = opencv()
    # Only a URL needs timeouts, and other backends than FFmpeg refuse to open with them.
    if not ("://" in str(source) and cv2.videoio_registry.hasBackend(cv2.CAP_FFMPEG)):
        return cv2.VideoCapture(source)
    # Each decoding thread holds back a frame, and OpenCV would start one for each core.
    capture = _open_url(source, _FEWEST_THREADS)
    width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    threads = min(math.ceil(width * height * _fps(capture) / _PIXELS_A_THREAD), usable_cores())
    if threads <= _FEWEST_THREADS:
        return capture
    capture.release()
    return _open_url(source, threads)


def _open_url(url: Source, threads: int) -> Any:
    cv2 = opencv()
    settings = [cv2.CAP_PROP_N_THREADS, threads]
    for timeout in (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC):
        settings += [timeout, _TIMEOUT_MILLISECONDS]
    return cv2.VideoCapture(url, cv2.CAP_FFMPEG, settings)


def _fps(capture: Any) -> float:
    fps = capture.get(opencv().CAP_PROP_FPS)
    return fps if 0.01 <= fps <= 1000 else _USUAL_FPS


def _length(capture: Any) -> int | None:
    count = capture.get(opencv().CAP_PROP_FRAME_COUNT)
    return int(count) if math.isfinite(count) and 0 < count < 2**40 else None


def _name(source: Source) -> str:
    return f"camera {source}" if isinstance(source, int) else without_password(source)
