"""Writing video files."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydn.errors import PydnError
from pydn.formats.files import replacing
from pydn.vision.images import ByteImage
from pydn.vision.opencv import opencv

# OpenCV's wheels have no H.264 encoder.
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}


@contextmanager
def video_writer(path: Path, width: int, height: int, fps: float) -> Iterator[Callable[[ByteImage], None]]:
    """A function that adds a frame. A run that stops after its first frame still leaves a playable file."""
    suffix, cv2 = path.suffix.lower(), opencv()
    if suffix not in _CODECS:
        fix = f"End the name with {', '.join(_CODECS)}."
        raise PydnError("cannot write a video in the format that the name asks for", path=path, fix=fix)
    frames, failure = 0, None

    def add(frame: ByteImage) -> None:
        nonlocal frames
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        frames += 1

    # OpenCV needs a plain name with the right suffix, and does not say when it fails to write.
    with replacing(path) as file, TemporaryDirectory() as folder:
        draft = Path(folder, f"video{suffix}")
        writer = cv2.VideoWriter(str(draft), cv2.VideoWriter_fourcc(*_CODECS[suffix]), fps, (width, height))
        if not writer.isOpened():
            raise PydnError(f"OpenCV cannot write a {width}x{height} video in this format", path=path)
        try:
            yield add
        except (Exception, KeyboardInterrupt) as error:
            if not frames:
                raise
            failure = error
        finally:
            writer.release()
        if cv2.VideoCapture(str(draft)).get(cv2.CAP_PROP_FRAME_COUNT) < frames:
            fix = f"Check that {Path(folder).parent} has room for it."
            raise PydnError("OpenCV lost frames of this video", path=path, fix=fix) from failure
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, file)
    if failure:
        raise failure
