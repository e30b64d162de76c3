"""`Network.dream`: checking its arguments, and running the dream to its end."""

import os
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from pydn.api import checks
from pydn.errors import PydnError, did_you_mean
from pydn.files.kinds import is_video
from pydn.files.reading import PathLike
from pydn.files.writing import Guard
from pydn.tasks.model import Model
from pydn.tasks.nightmare.dream import dream
from pydn.tasks.nightmare.settings import ALGORITHMS, LIMITS, dream_for
from pydn.video.capture import open_video
from pydn.vision.images import ByteImage, ImageLike

_SWITCHES = ("norm", "reconstruct", "sheet")
_KEYWORDS = (*LIMITS, *_SWITCHES, "algorithm", "class_", "guide")


def last_picture(
    model: Model, image: ImageLike | None, seed: int | None, out: PathLike | None, keywords: dict[str, Any]
) -> ByteImage:
    """Dream on an image or a video, and return the last round or frame."""
    asked = {name: _checked(model, name, value) for name, value in keywords.items()}
    seed = checks.whole_or_none(seed, "seed", 0)
    source = _path_of(image)
    file = checks.path_or_none(out, "out")
    if file:
        inputs = [Path(path) for path in (source, _path_of(keywords.get("guide"))) if path]
        Guard(*inputs, *model.files.paths, force=model.options.force).check(file)

    video_name = source if source and is_video(source) else None
    settings = dream_for(model, on_video=bool(video_name), **asked)
    still = None if image is None or video_name else model.reader.as_image(image)
    video = open_video(video_name, model.reader, with_sound=not settings.fps) if video_name else None
    with closing(video) if video else nullcontext():
        last = dream(model.network, video or still, settings, seed, file)
    if video and video.damage:
        raise video.damage
    return last


def _checked(model: Model, name: str, value: Any) -> Any:
    """The value of one keyword, as the dream takes it."""
    if name not in _KEYWORDS:
        raise PydnError(f"a dream has no setting {name}", fix=did_you_mean(name, _KEYWORDS))
    if value is None:
        return None
    if name in _SWITCHES:
        return bool(value)
    if name in LIMITS:
        least, most = LIMITS[name]
        number = checks.number(value, name, least, most)
        return checks.whole(value, name, least) if isinstance(least, int) else number
    if name == "guide":
        return model.reader.as_image(value)
    if name == "algorithm" and value not in ALGORITHMS:
        raise PydnError(f"algorithm must be 'pydn' or 'darknet', not {value!r}")
    return value


def _path_of(image: Any) -> str | None:
    return os.fsdecode(image) if isinstance(image, str | os.PathLike) else None
