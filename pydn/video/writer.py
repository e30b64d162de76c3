"""Writing a video file, so that whatever stops the run, the frames so far can be played."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydn.errors import PydnError
from pydn.files.writing import is_stream, replacing
from pydn.video.formats import video_format
from pydn.video.frames import Sound, plausible_rate
from pydn.vision.images import ByteImage
from pydn.wording import counted

if TYPE_CHECKING:
    from pydn.video.ffmpeg.encoding import Encoder

# What finishing a video may write: FFmpeg's buffers, and an entry of the index for each frame or packet.
_BUFFER_BYTES, _INDEX_BYTES = 2**20, 32


class Film:
    """A video that is being written. It stops while the disk still has room to finish it."""

    def __init__(self, encoder: "Encoder", path: Path, rate: Fraction, folder: Path | None) -> None:
        self.frames = 0
        self._encoder = encoder
        self._path = path
        self._rate = rate
        self._folder = folder  # of the draft; a pipe has none
        self._packets = 0

    def __call__(self, picture: ByteImage) -> None:
        """Add the next picture of a video at a steady rate."""
        self.add(picture, float(self.frames / self._rate), float((self.frames + 1) / self._rate))

    def add(self, picture: ByteImage, seconds: float, end: float, sound: Sequence[Sound] = ()) -> None:
        """Add a picture that shows from `seconds` to `end`, and the sound that comes with it."""
        self._packets += 1 + len(sound)
        needed = picture.size + _BUFFER_BYTES + _INDEX_BYTES * self._packets
        if self._folder and shutil.disk_usage(self._folder).free < needed:
            ending = f", so this video ends after {counted(self.frames, 'frame')}" if self.frames else ""
            fix = "Make room, or write to another disk."
            raise PydnError(f"the disk is full{ending}", path=self._path, fix=fix)
        self._encoder.add(picture, seconds, end, sound)
        self.frames += 1


@contextmanager
def video_writer(path: Path, rate: Fraction | float, sound: Any = None) -> Iterator[Film]:
    """Write a video of about `rate` frames a second, with the track `sound` of its source."""
    from pydn.video.ffmpeg import explaining_failure, file_url
    from pydn.video.ffmpeg.encoding import Encoder

    form = video_format(path)
    rate = plausible_rate(rate)
    failure = None
    with replacing(path) as file, explaining_failure(path):
        draft = None if is_stream(path) else Path(file.name)
        with closing(Encoder(file_url(draft) if draft else file, form, rate, sound)) as encoder:
            film = Film(encoder, path, rate, draft.parent if draft else None)
            try:
                with explaining_failure(path):
                    yield film
            except (Exception, KeyboardInterrupt) as error:
                if not film.frames:
                    raise
                failure = error
        if not film.frames:
            raise PydnError("there was no frame to write", path=path)
    if failure:
        raise failure
