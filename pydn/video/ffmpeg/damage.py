"""What was lost in reading a video: frames that do not decode, stretches that are skipped, or its end."""

import logging
from fractions import Fraction
from typing import Any

import av

from pydn.errors import PydnError

log = logging.getLogger(__name__)

_SLACK_SECONDS = 0.2  # by which a stated length may be off, besides two frames
_LONGEST_HEADER = 256  # bytes between two packets of a sound Matroska file


class Losses:
    """Watches the packets and the frames of a container, and is told of those that fail."""

    def __init__(self, container: Any, video: Any, rate: Fraction, name: str) -> None:
        self.frames = 0  # that cannot be decoded
        self._name = name
        self._video = video
        self._is_matroska = "matroska" in container.format.name
        self._period = float(1 / rate)
        self._start = float((video.start_time or 0) * video.time_base)
        self._stated_end = _stated_end(container, video)
        self._first_loss: float | None = None
        self._is_patched = False
        # These times are the container's own.
        self._end = 0.0  # of any track's packets
        self._last_packet = self._last_frame = self._start  # of the video track
        self._position = 0  # in bytes
        self._has_lost_bytes = False

    @property
    def error(self) -> PydnError | None:
        if self._first_loss is None:
            return None
        lost = f"{self.frames:,} of its frames" if self.frames else "a part of it"
        cause = f"this video is damaged: {lost} cannot be decoded, first near {self._first_loss:.1f} s"
        return PydnError(cause, path=self._name, fix="The rest was read. Copy it again if you can.")

    def note(self, frames: int = 0) -> None:
        """Record damage after the last frame, and how many frames it is known to have cost."""
        self.frames += frames
        if self._first_loss is None:
            self._first_loss = self._last_frame - self._start

    def see_frame(self, frame: av.VideoFrame) -> None:
        self._last_frame = max(self._last_frame, frame.time or 0)
        self._is_patched |= frame.is_corrupt

    def see_packet(self, packet: Any) -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None or packet.is_discard:
            return
        seconds = float(stamp * packet.time_base)
        self._end = max(self._end, seconds + float((packet.duration or 0) * packet.time_base))
        if self._is_matroska and packet.pos:
            self._has_lost_bytes |= 0 < self._position < packet.pos - _LONGEST_HEADER
            self._position = max(self._position, packet.pos) + packet.size
        if packet.stream is self._video:
            # FFmpeg passes over damage in Matroska without an error. A varying rate skips time, but no bytes.
            if self._has_lost_bytes and self._is_frames_later(seconds, self._last_packet):
                self.note()
            self._has_lost_bytes = False
            self._last_packet = max(self._last_packet, seconds)

    def check_end(self) -> None:
        """Give a notice of an early end, or else of damage that the decoder has painted over."""
        # PyAV hides a failure among the last frames, which these codecs decode several at a time.
        if self._video.name in ("h264", "hevc") and self._is_frames_later(
            self._last_packet, self._last_frame
        ):
            self.note()
        if self._end < self._stated_end - _SLACK_SECONDS - 2 * self._period:
            message = "%s is cut short or damaged: it ends after %.1f of its %.1f seconds."
            log.warning(message, self._name, self._end, self._stated_end)
        elif self._is_patched and not self.error:
            log.warning("%s is damaged or cut short: some frames are patched up, or missing.", self._name)

    def _is_frames_later(self, later: float, earlier: float) -> bool:
        return later > earlier + 1.5 * self._period


def _stated_end(container: Any, video: Any) -> float:
    if container.format.name == "avi":  # FFmpeg scales its duration to what is left of the file
        return float(video.frames * video.time_base)
    if container.start_time is None:  # a raw stream, whose duration is a guess from its bit rate
        return 0
    return (container.duration or 0) / av.time_base
