"""The formats in which video is written, by the suffix that asks for each."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pydn.errors import PydnError


class Format(NamedTuple):
    """A container and its codecs, with their options, all by FFmpeg's names."""

    container: str
    video_codec: str
    video_options: Mapping[str, str]
    sound_codec: str
    pixels: str = "yuv420p"
    file_options: Mapping[str, str] = {}
    pipe_options: Mapping[str, str] = {}
    has_fixed_rate: bool = False


# The encoder shares the processor with the network, so each is at its fastest setting.
_MATROSKA = Format("matroska", "libx264", {"preset": "ultrafast"}, "aac")
_MP4 = _MATROSKA._replace(
    container="mp4",
    file_options={"movflags": "faststart"},  # the index comes first, so that a browser can start at once
    pipe_options={"movflags": "frag_keyframe+empty_moov"},
)
_VP8_OPTIONS = {"deadline": "realtime", "cpu-used": "-8", "b": "20M", "qmin": "12", "qmax": "24"}

FORMATS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": _MP4._replace(container="mov"),
    ".mkv": _MATROSKA,
    ".avi": Format("avi", "mjpeg", {"qmin": "3", "qmax": "3"}, "pcm_s16le", "yuvj420p", has_fixed_rate=True),
    ".webm": Format("webm", "libvpx", _VP8_OPTIONS, "libopus"),
}


def video_format(path: Path) -> Format:
    """Return the format that the name of a video asks for."""
    if path.suffix.lower() not in FORMATS:
        fix = f"End the name with {', '.join(FORMATS)}."
        raise PydnError("cannot write a video in the format that the name asks for", path=path, fix=fix)
    return FORMATS[path.suffix.lower()]
