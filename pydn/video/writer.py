"""Writing video files."""

import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydn.errors import PydnError
from pydn.files.writing import is_stream, replacing
from pydn.vision.images import ByteImage
from pydn.vision.opencv import can_open, opencv

# OpenCV's wheels have no H.264 encoder.
_CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
_MOST_TICKS = 65535  # in a second of MPEG-4
# What finishing a video may write: FFmpeg's buffer, and an entry of the index for each frame.
_BUFFER_BYTES, _INDEX_BYTES = 2**18, 32
_MAKE_ROOM = "Make room, or write to another disk."


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in _CODECS:
        fix = f"End the name with {', '.join(_CODECS)}."
        raise PydnError("cannot write a video in the format that the name asks for", path=path, fix=fix)


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[ByteImage], None]]:
    """A function that adds a frame. A run that stops after its first frame still leaves a playable file."""
    check_video_name(path)
    failure = None
    with _drafting(path) as file:
        with closing(_Draft(file, path, fps)) as draft:
            try:
                yield draft.add
            except (Exception, KeyboardInterrupt) as error:
                if not draft.frames:
                    raise
                failure = error
        draft.check()
    if failure:
        raise failure


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    """A file for OpenCV to write, which then becomes `path`. Its suffix tells OpenCV the format."""
    suffix = path.suffix.lower()
    with replacing(path, suffix=suffix) as file:
        if not is_stream(path) and can_open(beside := Path(file.name).absolute()):
            yield beside
            return
        with TemporaryDirectory() as folder:
            yield (elsewhere := Path(folder, f"video{suffix}"))
            with elsewhere.open("rb") as finished:
                shutil.copyfileobj(finished, file)


class _Draft:
    """A video that is being written. It stops while the disk still has room to finish it."""

    def __init__(self, file: Path, path: Path, fps: float) -> None:
        self.frames = 0
        self._file, self._path, self._fps = file, path, _writable_rate(fps)
        self._writer: Any = None

    def add(self, frame: ByteImage) -> None:
        """The first frame sets the size. A stream may come back with another."""
        cv2 = opencv()
        height, width, _ = frame.shape
        # OpenCV would cut off the last pixels of an odd side.
        frame = cv2.copyMakeBorder(frame, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if (
            shutil.disk_usage(self._file.parent).free
            < frame.size + _BUFFER_BYTES + _INDEX_BYTES * self.frames
        ):
            cause = f"the disk is full, so this video ends after {self.frames:,} frames"
            raise PydnError(cause if self.frames else "the disk is full", path=self._path, fix=_MAKE_ROOM)
        if self._writer is None:
            self._size, codec = frame.shape[1::-1], cv2.VideoWriter_fourcc(*_CODECS[self._file.suffix])
            # Whatever its log level, OpenCV says that WebM cannot hold VP8, and then writes it.
            with _without_stderr() if self._file.suffix == ".webm" else nullcontext():
                self._writer = cv2.VideoWriter(str(self._file), codec, self._fps, self._size)
        if not self._writer.isOpened():
            raise PydnError(f"OpenCV cannot write a {width}x{height} video in this format", path=self._path)
        # OpenCV 4 gives no verdict, which leaves it to `check`.
        if self._writer.write(cv2.cvtColor(cv2.resize(frame, self._size), cv2.COLOR_RGB2BGR)) is False:
            raise self._loss()
        self.frames += 1

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()

    def check(self) -> None:
        if not self.frames:
            raise PydnError("there was no frame to write", path=self._path)
        if opencv().VideoCapture(str(self._file)).get(opencv().CAP_PROP_FRAME_COUNT) < self.frames:
            raise self._loss()

    def _loss(self) -> PydnError:
        cause = "OpenCV lost frames of this video, as it does at a quota or a limit on a file's size"
        return PydnError(cause, path=self._path, fix=_MAKE_ROOM)


@contextmanager
def _without_stderr() -> Iterator[None]:
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)


def _writable_rate(fps: float) -> float:
    """OpenCV makes 66.667 into 66,667 ticks a second, more than MPEG-4 can count. 66.67 fits."""
    return max(round(fps, math.floor(math.log10(_MOST_TICKS / fps))), 0.002)
