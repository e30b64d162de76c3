"""Frames from a video file, numbered images, a camera or a stream."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydn.errors import PydnError, without_secrets
from pydn.files.kinds import FRAME_NUMBER, LIVE, is_sequence
from pydn.files.reading import locate, natural_order, reading
from pydn.video.camera import Camera
from pydn.video.frames import USUAL_RATE, Captured, Decoded, Sound, Video
from pydn.video.live import Live
from pydn.vision.images import DEFAULT_READER, ImageReader

if TYPE_CHECKING:
    from pydn.video.ffmpeg.decoding import Decoder

log = logging.getLogger(__name__)

Source = str | int
"""A file, a URL, a device such as /dev/video0, or a camera's number."""


def open_video(source: Source, reader: ImageReader = DEFAULT_READER, with_sound: bool = False) -> Video:
    """Open any source. `with_sound` makes its frames carry its sound, for a video that is written."""
    if isinstance(source, int) or source.startswith("/dev/video"):
        name = f"camera {source}" if isinstance(source, int) else source
        return Live(name, Camera(source, name), partial(Camera, source, name))
    if not LIVE.match(source) and is_sequence(str(pattern := locate(source))):
        return NumberedImages(pattern, reader)

    from pydn.video.ffmpeg import file_url
    from pydn.video.ffmpeg.decoding import Decoder

    if LIVE.match(source):
        address, name = source, without_secrets(source)
    else:
        _check_file(path := locate(source))
        address, name = file_url(path), str(path)
    connect = partial(Decoder, address, name, reader, with_sound)
    decoder = connect()
    return Live(name, decoder, connect) if decoder.is_live else Recording(name, decoder)


def _check_file(path: Path) -> None:
    if path.is_fifo():  # opening and closing it would stop whoever is writing to it
        return
    with reading(path, "a video") as file:
        if path.is_file() and not file.read(1):
            raise PydnError("this file is empty, so it is not a video", path=path)


class Recording(Video):
    """A video of which every frame is read. Reading goes on past damage, and frames keep their numbers."""

    def __init__(self, name: str, decoder: "Decoder") -> None:
        super().__init__(name, decoder.rate, decoder.sound)
        self.length = decoder.length
        self._decoder = decoder

    @property
    def damage(self) -> PydnError | None:
        return self._decoder.losses.error

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        # A frame is held until the next one is known, since it lasts until then.
        held: Decoded | None = None
        sound: deque[Sound] = deque()
        end = 0.0
        for item in self._decoder.read(wanted):
            if isinstance(item, Sound):
                sound.append(item)
                continue
            end = item.end
            if held and item.number > held.number + skip:
                heard = _take_before(item.seconds, sound)
                yield Captured(held.number, held.image(), held.seconds, item.seconds, heard)
                held = None
            held = held or item
        if held and wanted():
            yield Captured(held.number, held.image(), held.seconds, end, sound)

    def close(self) -> None:
        self._decoder.close()


def _take_before(seconds: float, sound: deque[Sound]) -> list[Sound]:
    taken = []
    while sound and sound[0].seconds < seconds:
        taken.append(sound.popleft())
    return taken


class NumberedImages(Video):
    """The images that fit a pattern such as frames/%04d.jpg, from any first number and past any gap."""

    def __init__(self, pattern: Path, reader: ImageReader) -> None:
        super().__init__(str(pattern), USUAL_RATE)
        names = [path.name for path in pattern.parent.glob("*") if _fits(path.name, pattern.name)]
        if not names:
            raise PydnError("no image matches this pattern", path=pattern)
        self._paths = [pattern.with_name(name) for name in sorted(names, key=natural_order)]
        self._reader = reader
        self._has_failed = False
        self.length = len(names)

    @property
    def damage(self) -> PydnError | None:
        error = PydnError("some of these images cannot be read", path=self.name, fix="The rest were.")
        return error if self._has_failed else None

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        for index in range(0, len(self._paths), skip + 1):
            if not wanted():
                return
            try:
                image = self._reader.read(self._paths[index])
            except PydnError as error:
                log.warning("%s", error)
                self._has_failed = True
                continue
            following = min(index + skip + 1, len(self._paths))
            yield Captured(index + 1, image, float(index / self.rate), float(following / self.rate))


def _fits(name: str, pattern: str) -> bool:
    before, after = FRAME_NUMBER.split(pattern, maxsplit=1)
    digits = name.removeprefix(before).removesuffix(after)
    if not digits.isdecimal():
        return False
    return name == FRAME_NUMBER.sub(lambda form: form[0] % int(digits), pattern, count=1)
