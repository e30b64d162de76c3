"""A whole dream, on a still image or on a video, and the file that it is written to."""

import logging
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from pydn import progress
from pydn.errors import PydnError, argument
from pydn.network.network import Network
from pydn.tasks.nightmare.ascent import OnIteration, unreported
from pydn.tasks.nightmare.film import film_writer, moves
from pydn.tasks.nightmare.pixels import as_bytes, grey
from pydn.tasks.nightmare.rounds import rounds
from pydn.tasks.nightmare.settings import Dream
from pydn.tasks.nightmare.sheet import sheet
from pydn.tasks.nightmare.steady import SteadyDreamer
from pydn.video.frames import Captured, Video
from pydn.vision.images import ByteImage

log = logging.getLogger(__name__)

_ROUNDS_A_SECOND = 10
_BLANK_NOISE = 0.01  # without any, every place would dream the same


def dream(
    network: Network,
    start: ByteImage | Video | None,
    settings: Dream,
    seed: int | None,
    out: Path | None = None,
    on_iteration: OnIteration = unreported,
    on_picture: Callable[[int, ByteImage], None] | None = None,
) -> ByteImage:
    """Write each round or frame to `out`, hand it with its number to `on_picture`, and return the last.

    With no `start`, the dream is on a grey picture of the network's size.
    """
    rng = np.random.default_rng(seed)
    _check_output(out, settings, isinstance(start, Video))
    if isinstance(start, Video):
        rate = settings.fps or float(start.rate)
        sound = start.sound
        frames = _on_video(network, start, settings, rng)
    else:
        rate = settings.fps or _ROUNDS_A_SECOND
        sound = None
        pictures = _on_still(network, start, settings, rng, on_iteration)
        frames = (_timed(picture, number, rate) for number, picture in enumerate(pictures))

    with film_writer(out, rate, sound) if out else nullcontext() as write:
        last = None
        for number, frame in enumerate(frames):
            last = frame.image
            if write:
                write(frame)
            if on_picture:
                on_picture(number, last)
        if last is None:
            raise PydnError("there was no frame to write", path=out)
    return last


def _check_output(out: Path | None, settings: Dream, on_video: bool) -> None:
    is_film = out is not None and moves(out)
    if on_video and not is_film:
        fix = f"Give {argument('out', None)} a name that ends with .mp4 or .gif."
        raise PydnError("a dream on a video is written as a video", path=out, fix=fix)
    if settings.sheet and is_film:
        raise PydnError("a sheet is one picture", path=out, fix="End the name with .jpg or .png.")
    if settings.fps and not is_film:
        log.warning("%s is ignored: no video is written.", argument("fps", None))
    if is_film and not on_video and settings.rounds == 1:
        log.warning("A video has a frame for each round: try %s.", argument("rounds", 30))


def _on_still(
    network: Network,
    image: ByteImage | None,
    settings: Dream,
    rng: np.random.Generator,
    on_iteration: OnIteration,
) -> Iterator[ByteImage]:
    if image is None:
        if settings.reconstruct:
            raise PydnError(f"{argument('reconstruct')} needs an image")
        shape = network.graph.input_shape
        image = as_bytes(grey(shape.width, shape.height, _BLANK_NOISE, rng))
    if settings.sheet:
        yield sheet(network, image, settings, rng)
    else:
        yield from rounds(network, image, settings, rng, on_iteration)


def _on_video(
    network: Network, video: Video, settings: Dream, rng: np.random.Generator
) -> Iterator[Captured]:
    """Frames keep their times and their sound, unless a rate is asked for."""
    dreamer = SteadyDreamer(network, settings, rng)
    with progress.bar(video.length, "frame") as show:
        for number, frame in enumerate(video.frames(0, lambda: True)):
            picture = dreamer(frame.image)
            yield _timed(picture, number, settings.fps) if settings.fps else frame._replace(image=picture)
            show(number + 1)


def _timed(picture: ByteImage, number: int, rate: float) -> Captured:
    """The frame of this number, from 0, in a video of a steady rate."""
    return Captured(number + 1, picture, number / rate, (number + 1) / rate)
