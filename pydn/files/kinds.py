"""Telling darknet's files apart, so that a command can take them in any order."""

import re
from enum import Enum
from pathlib import Path

from pydn.files.reading import exists
from pydn.files.text import searchable


class Kind(Enum):
    DATA = ".data file"
    CFG = "cfg file"
    WEIGHTS = "weights file"
    NAMES = "names file"


_BY_NAME = {
    Kind.DATA: re.compile(r"\.data$"),
    Kind.CFG: re.compile(r"\.cfg$"),
    Kind.WEIGHTS: re.compile(r"\.(weights?|backup|conv\.\d+)$"),
    Kind.NAMES: re.compile(r"\.names$"),
}
_BY_TEXT = {
    Kind.CFG: re.compile(rb"^\W*\[(net|network)\]", re.MULTILINE | re.IGNORECASE),
    Kind.DATA: re.compile(rb"^\W*(classes|names|labels|train|valid)\s*=", re.MULTILINE | re.IGNORECASE),
}
_WEIGHTS_HEADER = re.compile(rb"\0{4}[\1\2]\0{3}.\0{3}|\0{12}.{4}\0{4}(?!\0{4})", re.DOTALL)

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".ogv"}
    | {".3gp", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpg", ".mjpeg", ".m2v", ".y4m", ".ivf"}
    | {".m2ts", ".m2t", ".mxf", ".vob", ".mod", ".tod", ".dv", ".dav", ".asf", ".3g2", ".f4v", ".lrv"}
    | {".qt", ".divx", ".rm", ".rmvb", ".wtv", ".nut", ".m3u8"}
)
LIVE = re.compile(r"[a-z][a-z0-9+.-]+://|/dev/video", re.IGNORECASE)
FRAME_NUMBER = re.compile(r"%(?:0[1-9]\d?)?d")


def is_sequence(word: str) -> bool:
    """Tell whether a word stands for numbered images, as frames/%04d.jpg does."""
    return bool(FRAME_NUMBER.search(Path(word).name)) and not (LIVE.match(word) or exists(Path(word)))


def is_video(word: str) -> bool:
    """Tell whether a word names a video, by its form."""
    return bool(LIVE.match(word)) or is_sequence(word) or Path(word).suffix.lower() in VIDEO_SUFFIXES


def kind_of(path: Path) -> Kind | None:
    """Tell a file's kind by its name or, if that is one such as obj.txt or model.bin, by how it starts."""
    for kind, pattern in _BY_NAME.items():
        if pattern.search(path.name.lower()):
            return kind
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(2048)
    except (OSError, ValueError):
        return None
    if _WEIGHTS_HEADER.match(head):
        return Kind.WEIGHTS
    return next((kind for kind, pattern in _BY_TEXT.items() if pattern.search(searchable(head))), None)
