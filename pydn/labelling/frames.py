"""The distinct frames of a video, as images to label."""

import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from pydn import progress
from pydn.data.home import landmark
from pydn.files.reading import exists
from pydn.labelling.pictures import look_of
from pydn.video.capture import open_video
from pydn.video.frames import Captured
from pydn.vision.images import write_image
from pydn.wording import counted

log = logging.getLogger(__name__)

_LOOKS_PER_SECOND = 2
_REMEMBERED = 256  # frames that were kept, with which a new one is compared
_NOTICEABLE = (
    16  # levels in one cell of a thumbnail: more than noise, and less than a small object that moves
)


def video_key(video: Path) -> str:
    """What the names of a video's frames start with. Two cameras may both have a clip.mp4."""
    stem = re.sub(r"[^\w-]+", "-", video.stem)[:60]
    return f"{stem}-{landmark(video):08x}"


def write_frames(video: Path, folder: Path) -> None:
    """Write a video's distinct frames, under names by which a project keeps them on one side."""
    key = video_key(video)
    count = 0
    with closing(open_video(str(video))) as source, progress.bar(source.length, "frame", video.name) as show:
        skip = max(round(source.rate / _LOOKS_PER_SECOND) - 1, 0)
        for frame in _distinct(source.frames(skip, lambda: True)):
            path = folder / f"{key}_frame_{frame.number:06}.jpg"
            if not exists(path):
                write_image(path, frame.image)
            count += 1
            show(frame.number)
        if source.damage:
            log.warning("%s", source.damage)
    log.info("%s gives %s, in %s.", video, counted(count, "distinct frame"), folder)


def _distinct(frames: Iterable[Captured]) -> Iterator[Captured]:
    """The frames that differ noticeably, in some part, from those that were kept before."""
    kept: deque[np.ndarray] = deque(maxlen=_REMEMBERED)
    for frame in frames:
        look = look_of(frame.image)
        if all(np.abs(look - earlier).max() > _NOTICEABLE for earlier in reversed(kept)):
            kept.append(look)
            yield frame
