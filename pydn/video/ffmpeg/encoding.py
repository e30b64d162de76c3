"""Encoding pictures and sound into one of the formats that pydn writes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, BinaryIO

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from pydn.backends.cores import usable_cores
from pydn.video.formats import Format
from pydn.video.frames import Sound
from pydn.vision.images import ByteImage
from pydn.vision.opencv import opencv

_TICK = Fraction(1, 120_000)  # which divides a frame at all of the usual rates
_MOST_THREADS = 4
_LONGEST_OUTAGE = 60  # seconds for which a picture is held, since MP4 and AVI refuse very long gaps
_BT_601, _BT_709 = 6, 1  # FFmpeg's numbers for colour matrices, primaries and curves
_LIMITED_RANGE, _FULL_RANGE = 1, 2
_SAMPLE_RATE, _BITS_A_CHANNEL = 48_000, 80_000  # of sound that is encoded anew, in a second
_SOUND_SLACK = _SAMPLE_RATE // 10  # samples by which sound may stray from its time stamps


class Encoder:
    """A video that is being written to FFmpeg's URL of a file, or to a pipe."""

    def __init__(self, target: str | BinaryIO, form: Format, rate: Fraction, sound: Any) -> None:
        options = form.file_options if isinstance(target, str) else form.pipe_options
        self._container: Any = av.open(target, "w", form.container, container_options=dict(options))
        self._form = form
        self._tick = 1 / rate if form.has_fixed_rate else _TICK
        self._video = self._add_video(rate)
        self._sound = _SoundTrack(self._container, form.sound_codec, sound) if sound else None
        self._reformatter = VideoReformatter()
        self._origin = 0.0  # the source's time at the first picture, plus any outages that are left out
        self._end = 0.0
        self._lead = 0.0  # by which the sound starts before the first picture
        self._last_tick = -1
        self._durations: dict[int, int] = {}  # of the frames inside the encoder, by their ticks

    def add(self, picture: ByteImage, seconds: float, end: float, sound: Sequence[Sound]) -> None:
        """Add a picture that shows from `seconds` to `end`. The first one sets the size of all."""
        picture = _with_even_sides(picture)
        if self._last_tick < 0:
            self._video.height, self._video.width, _ = picture.shape
            self._origin = seconds
            self._lead = max(seconds - sound[0].seconds, 0) if sound else 0
        else:
            self._origin += max(seconds - self._end - _LONGEST_OUTAGE, 0)
        self._end = end
        tick = self._ticks(seconds)
        if tick > self._last_tick:  # at a fixed rate, two pictures may fall on one tick
            self._last_tick = tick
            self._durations[tick] = max(self._ticks(end) - tick, 1)
            self._mux(self._video.encode(self._frame(picture, tick)))
        if self._sound:
            for packet, start in sound:
                self._sound.add(packet, start - self._origin + self._lead)

    def close(self) -> None:
        try:
            if self._last_tick >= 0:
                self._mux(self._video.encode(None))
                if self._sound:
                    self._sound.finish()
        finally:
            self._container.close()

    def _add_video(self, rate: Fraction) -> Any:
        form = self._form
        video = self._container.add_stream(form.video_codec, rate, dict(form.video_options))
        video.time_base = video.codec_context.time_base = self._tick
        video.pix_fmt = form.pixels
        video.color_range = _FULL_RANGE if form.pixels.startswith("yuvj") else _LIMITED_RANGE
        video.colorspace = _BT_601  # OpenCV's, which programs that ignore this tag assume too
        video.color_primaries = video.color_trc = _BT_709
        video.thread_type = "AUTO"
        video.thread_count = min(usable_cores(), _MOST_THREADS)
        return video

    def _ticks(self, seconds: float) -> int:
        return round((seconds - self._origin) / self._tick) + round(self._lead / self._tick)

    def _frame(self, picture: ByteImage, tick: int) -> av.VideoFrame:
        cv2 = opencv()
        video = self._video
        if picture.shape[:2] != (video.height, video.width):
            picture = cv2.resize(picture, (video.width, video.height))
        planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)  # several times faster than FFmpeg's
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        if video.color_range == _FULL_RANGE:
            frame = self._reformatter.reformat(
                frame, format=video.pix_fmt, src_color_range=_LIMITED_RANGE, dst_color_range=_FULL_RANGE
            )
        frame.pts = tick
        frame.time_base = self._tick
        return frame

    def _mux(self, packets: Iterable[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            self._container.mux(packet)


class _SoundTrack:
    """The source's sound: copied from a file that has the format's codec already, and else encoded anew."""

    def __init__(self, container: Any, codec: str, source: Any) -> None:
        self._container = container
        is_file = source.container.name.startswith("file:")  # a stream may come back with other sound
        self._is_copied = is_file and source.codec_context.codec.id == av.Codec(codec, "w").id
        if self._is_copied:
            self._track = container.add_stream_from_template(source)
        else:
            channels = min(source.codec_context.channels, 2)
            self._track = container.add_stream(
                codec, _SAMPLE_RATE, layout="mono" if channels == 1 else "stereo"
            )
            self._track.bit_rate = _BITS_A_CHANNEL * channels
        self._resampler: Any = None
        self._source_form: object = None
        self._samples = 0  # where the sound so far ends
        self._last_stamp = -1

    def add(self, packet: Any, seconds: float) -> None:
        if seconds < 0:
            return
        if self._is_copied:
            self._copy(packet, seconds)
            return
        # Sound keeps to its stamps across a gap or an overlap, but not through their rounding.
        ahead = round(seconds * _SAMPLE_RATE) - self._samples
        if ahead < -_SOUND_SLACK:
            return
        if ahead > _SOUND_SLACK or not self._samples:
            self._samples += ahead
        frames = []
        with suppress(av.FFmpegError):  # a damaged packet leaves a gap
            frames = packet.stream.codec_context.decode(packet)
        for frame in frames:
            self._encode(self._resampled(frame))

    def finish(self) -> None:
        if self._resampler:
            self._encode(self._resampler.resample(None))
            self._container.mux(self._track.encode(None))

    def _copy(self, packet: Any, seconds: float) -> None:
        self._last_stamp = max(round(seconds / packet.time_base), self._last_stamp + 1)
        packet.pts = packet.dts = self._last_stamp
        packet.stream = self._track
        self._container.mux(packet)

    def _resampled(self, frame: Any) -> list[Any]:
        """Return the frame in the track's form. A broadcast may change its own between programmes."""
        source_form = frame.format.name, frame.layout.name, frame.sample_rate
        if source_form != self._source_form:
            self._source_form = source_form
            self._resampler = av.AudioResampler(self._track.format, self._track.layout, _SAMPLE_RATE)
        frame.pts = None
        return self._resampler.resample(frame)

    def _encode(self, frames: Iterable[Any]) -> None:
        for frame in frames:
            frame.pts = self._samples
            frame.time_base = Fraction(1, _SAMPLE_RATE)
            self._samples += frame.samples
            self._container.mux(self._track.encode(frame))


def _with_even_sides(picture: ByteImage) -> ByteImage:
    """Repeat the last row or column if need be, since colour is stored for two pixels by two."""
    height, width, _ = picture.shape
    if height % 2 or width % 2:
        return np.pad(picture, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
    return picture
