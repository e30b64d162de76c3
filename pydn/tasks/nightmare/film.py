"""Writing a dream in one file: a video, an animated GIF, or a picture of its last frame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydn.files.writing import replacing
from pydn.video.frames import Captured
from pydn.video.writer import video_writer
from pydn.vision.images import is_image, write_image

AddFrame = Callable[[Captured], None]

# A GIF counts in hundredths of a second, and browsers slow down a frame that lasts fewer than two.
_TICKS_A_SECOND = 100
_LEAST_TICKS = 2


def moves(path: Path) -> bool:
    """Whether a file of this name holds every frame."""
    return path.suffix.lower() == ".gif" or not is_image(path)


@contextmanager
def film_writer(path: Path, rate: float, sound: Any = None) -> Iterator[AddFrame]:
    """Open a file in the format that its suffix names. `sound` is the track that the frames carry."""
    if not moves(path):
        yield lambda frame: write_image(path, frame.image)
    elif is_image(path):
        with _gif_writer(path) as add:
            yield add
    else:
        with video_writer(path, rate, sound) as film:
            yield lambda frame: film.add(frame.image, frame.seconds, frame.end, frame.sound)


@contextmanager
def _gif_writer(path: Path) -> Iterator[AddFrame]:
    """Like a video, the animation keeps the frames that were finished when a run is interrupted."""
    from PIL import Image

    images: list[Image.Image] = []
    ends = [0]

    def add(frame: Captured) -> None:
        end = round(frame.end * _TICKS_A_SECOND)
        if end >= ends[-1] + _LEAST_TICKS or not images:
            images.append(Image.fromarray(frame.image).quantize())
            ends.append(end)

    try:
        yield add
    finally:
        if images:
            milliseconds = [(end - start) * 1000 // _TICKS_A_SECOND for start, end in pairwise(ends)]
            with replacing(path) as file:
                images[0].save(
                    file, "GIF", save_all=True, append_images=images[1:], duration=milliseconds, loop=0
                )
