"""Writing the rounds of a dream in one file: a video, an animated GIF, or a picture of the last."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from pydn.files.writing import replacing
from pydn.video.writer import video_writer
from pydn.vision.images import ByteImage, is_image, write_image

AddPicture = Callable[[ByteImage], None]

_FRAMES_A_SECOND = 10


def moves(path: Path) -> bool:
    """Whether a file of this name has a frame for each round."""
    return path.suffix.lower() == ".gif" or not is_image(path)


def rounds_writer(path: Path) -> AbstractContextManager[AddPicture]:
    """Open a file in the format that its suffix names. It gives a function to take each round's picture."""
    if not moves(path):
        return nullcontext(partial(write_image, path))
    if is_image(path):
        return _gif_writer(path)
    return video_writer(path, _FRAMES_A_SECOND)


@contextmanager
def _gif_writer(path: Path) -> Iterator[AddPicture]:
    """Like a video, the animation keeps the rounds that were finished when a run is interrupted."""
    from PIL import Image

    frames: list[Image.Image] = []
    try:
        yield lambda picture: frames.append(Image.fromarray(picture).quantize())
    finally:
        if frames:
            first, *others = frames
            with replacing(path) as file:
                milliseconds = 1000 // _FRAMES_A_SECOND
                first.save(file, "GIF", save_all=True, append_images=others, duration=milliseconds, loop=0)
