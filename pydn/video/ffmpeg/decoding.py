"""Reading a file or a stream: its frames in order, at their true times, and its sound."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any

import av
from av.format import Flags
from av.stream import Disposition

from pydn.backends.cores import usable_cores
from pydn.errors import PydnError
from pydn.video.ffmpeg import reason
from pydn.video.ffmpeg.clock import Clock
from pydn.video.ffmpeg.damage import Losses
from pydn.video.ffmpeg.pictures import Converter, Deinterlacer, turn_of
from pydn.video.frames import Decoded, Sound, plausible_rate
from pydn.vision.images import ImageReader

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_MILLISECOND = Fraction(1, 1000)
_FEWEST_THREADS, _MOST_THREADS = 2, 16
_PIXELS_A_THREAD = 1920 * 1080 * 15  # in a second, allowing for a small board
_ENDLESS_FORMATS = ("hls", "dash", "mpjpeg", "jpeg_pipe")  # a playlist or a snapshot has a size, but no end
_LONGEST_PAUSE = 10  # seconds, beyond which FFmpeg takes it that the stamps of a broadcast have started anew


class Decoder:
    """An open file or URL. `address` is FFmpeg's name for it, and `name` is the one for messages."""

    def __init__(self, address: str, name: str, reader: ImageReader, with_sound: bool) -> None:
        self._is_file = address.startswith("file:")
        self._name = name
        self._container = self._open(address)
        try:
            self._video = self._video_stream()
        except PydnError:
            self.close()
            raise
        self._flags = Flags(self._container.format.flags)
        self._converter = Converter(self._video.sample_aspect_ratio, reader, name)
        self.sound = self._sound_stream() if with_sound else None
        self.is_live = not (self._is_file or self._has_an_end())
        self.rate = self._rate()
        self.length = self._length()
        self.losses = Losses(self._container, self._video, self.rate, name)
        self._video.thread_type = "AUTO"
        self._video.thread_count = self._threads()
        self._count = 0  # of the frames so far

    def read(self, wanted: Callable[[], bool]) -> Iterator[Decoded | Sound]:
        """Yield frames and sound in the source's order. Reading goes on past damage, which `losses` keeps."""
        items = self._frames_and_sound(wanted)
        early = []
        for item in items:
            early.append(item)
            if isinstance(item, av.VideoFrame):
                yield from self._timed(chain(early, items), first=item)
                break
        if self.is_live or not wanted():
            return
        if not self._count:
            raise PydnError("no frame of this video can be decoded", path=self._name)
        self.losses.check_end()

    def close(self) -> None:
        self._container.close()

    # Opening

    def _open(self, address: str) -> Any:
        timeout = None if self._is_file else _TIMEOUT_SECONDS
        options = {"rtsp_flags": "prefer_tcp"}
        try:
            return av.open(address, container_options=options, metadata_errors="replace", timeout=timeout)
        except av.FFmpegError as error:
            if self._is_file:
                cause, fix = "this is not a video that pydn can read, or it is cut short", None
            else:
                cause = f"this source does not open: {reason(error)}"
                fix = "Check the address, the user name and the password."
        # This is outside the handler, so that FFmpeg's error, which quotes the address, is not kept with it.
        raise PydnError(cause, path=self._name, fix=fix)

    def _video_stream(self) -> Any:
        video = self._container.streams.best("video")
        if video is None or Disposition.attached_pic in video.disposition:
            raise PydnError("this is not a video: it holds no moving pictures", path=self._name)
        if video.codec_context is None:
            fix = "Convert it to H.264."
            raise PydnError("FFmpeg has no decoder for this video's codec", path=self._name, fix=fix)
        return video

    def _sound_stream(self) -> Any:
        """Return the track that a player would choose, among those that can be decoded."""
        tracks = self._container.streams.audio
        usable = [track for track in tracks if track.codec_context and track.sample_rate]
        if tracks and not usable:
            log.warning("%s: its sound cannot be decoded, so it is left out.", self._name)
        return max(usable, key=lambda track: Disposition.default in track.disposition, default=None)

    def _has_an_end(self) -> bool:
        """Return whether a URL is that of a whole file."""
        container = self._container
        has_size = (container.size or 0) > 0 and container.format.name not in _ENDLESS_FORMATS
        return bool(container.duration) or has_size

    def _rate(self) -> Fraction:
        """Return the usual frame rate. Where FFmpeg finds none, it gives that of the container's ticks."""
        video = self._video
        rates = [video.guessed_rate, video.average_rate]
        if self._container.format.name != "avi" and video.time_base <= _MILLISECOND:
            rates = [rate for rate in rates if rate != 1 / video.time_base]
        return plausible_rate(*rates)

    def _length(self) -> int | None:
        """Return about how many frames there are, for a progress bar."""
        estimate = (self._container.duration or 0) / av.time_base * (self._video.average_rate or 0)
        return self._video.frames or round(estimate) or None

    def _threads(self) -> int:
        """Return how many threads decode. Each holds back a frame, so a live source gets what it needs."""
        if not self.is_live:
            return min(usable_cores(), _MOST_THREADS)
        needed = math.ceil(self._video.width * self._video.height * self.rate / _PIXELS_A_THREAD)
        return min(max(needed, _FEWEST_THREADS), usable_cores(), _MOST_THREADS)

    # Reading

    def _frames_and_sound(self, wanted: Callable[[], bool]) -> Iterator[Any]:
        deinterlacer = Deinterlacer()
        for packet in self._packets():
            if not wanted():
                return
            if packet is None or packet.stream is self._video:
                for frame in self._decode(packet):
                    yield from deinterlacer.add(frame)
            elif packet.stream is self.sound and not packet.is_discard:
                yield packet
        yield from deinterlacer.finish()

    def _packets(self) -> Iterator[Any]:
        """Yield every track's packets, and then None, which drains the decoder."""
        try:
            for packet in self._container.demux():
                if packet.size:
                    self.losses.see_packet(packet)
                    yield packet
        except av.FFmpegError:
            self.losses.note()
        yield None

    def _decode(self, packet: Any) -> list[av.VideoFrame]:
        try:
            frames = self._video.decode(packet)
        except av.FFmpegError:
            # A broadcast that is joined between two key frames starts with some that cannot be decoded.
            if self._count or Flags.ts_discont not in self._flags:
                self.losses.note(frames=1)
            return []
        for frame in frames:
            frame.time_base = self._video.time_base
            self.losses.see_frame(frame)
        return frames

    # Timing

    def _timed(self, items: Iterator[Any], first: av.VideoFrame) -> Iterator[Decoded | Sound]:
        """Yield frames and packets with their times, which count from the `first` frame."""
        origin = self._stamp(first) or 0
        may_jump = self.is_live or Flags.ts_discont in self._flags
        longest_pause = _LONGEST_PAUSE if may_jump else math.inf
        clock = Clock(origin, longest_pause)
        sound_clock = Clock(origin, longest_pause)
        turn = turn_of(first)
        for item in items:
            duration = _seconds(item.duration, item)
            if isinstance(item, av.Packet):
                yield Sound(item, sound_clock.time(_seconds(item.pts, item), duration or 0))
                continue
            seconds = clock.time(self._stamp(item), duration or float(1 / self.rate))
            self._count += 1
            image = partial(self._converter.image, item, turn)
            yield Decoded(self._count + self.losses.frames, seconds, clock.end, image)

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        if self.is_live and Flags.no_timestamps in self._flags:
            return time.monotonic()
        if self._container.format.name == "avi":  # it only stores when a frame is decoded
            return _seconds(frame.dts, frame)
        return _seconds(frame.pts, frame)


def _seconds(ticks: int | None, item: Any) -> float | None:
    return None if ticks is None else float(ticks * item.time_base)
