"""The distinct frames of a video, as images to label."""

import logging
import re
from contextlib import closing
from pathlib import Path

from pydn import progress
from pydn.data.home import landmark
from pydn.files.reading import exists
from pydn.labelling.pictures import Looks, look_of
from pydn.video.capture import open_video
from pydn.vision.images import write_image
from pydn.wording import counted

log = logging.getLogger(__name__)

_LOOKS_PER_SECOND = 2


def video_key(video: Path) -> str:
    """What the names of a video's frames start with. Two cameras may both have a clip.mp4."""
    stem = re.sub(r"[^\w-]+", "-", video.stem)[:60]
    return f"{stem}-{landmark(video):08x}"


def write_frames(video: Path, folder: Path) -> None:
    """Write a video's distinct frames, under names by which a project keeps them on one side."""
    key = video_key(video)
    looks, count = Looks(), 0
    with closing(open_video(str(video))) as source, progress.bar(source.length, "frame", video.name) as show:
        skip = max(round(source.rate / _LOOKS_PER_SECOND) - 1, 0)
        for frame in source.frames(skip, lambda: True):
            show(frame.number)
            if not looks.add_if_new(look_of(frame.image)):
                continue
            path = folder / f"{key}_frame_{frame.number:06}.jpg"
            if not exists(path):
                write_image(path, frame.image)
            count += 1
        if source.damage:
            log.warning("%s", source.damage)
    log.info("%s gives %s, in %s.", video, counted(count, "distinct frame"), folder)
