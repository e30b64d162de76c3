"""`detector demo`, `yolo demo` and `coco demo`."""

from collections.abc import Sequence
from typing import Any

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.detecting import YOLOV1, Habits, search_flags, watch, with_default
from pydn.cli.support.flags import combined, command
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.video import playing_flags

_flags = combined(playing_flags, search_flags, loading_flags)


@command("demo", _flags)
def demo(words: Sequence[str], **flags: Any) -> int:
    """[DATA] [MODEL [WEIGHTS]] [VIDEO]

    Find objects in a video file, a stream or a camera.

    VIDEO is a file or a URL; without one, it is the camera. Esc or Ctrl-C stops.
    """
    return watch(with_default(Arguments.sort(words)), habits=Habits(), **flags)


@command("demo", _flags)
def yolo(words: Sequence[str], **flags: Any) -> int:
    """MODEL [WEIGHTS] [VIDEO]

    `detector demo`, with the classes of data/voc.names and a threshold of 0.2.
    """
    return watch(Arguments.sort(words).for_images().or_names("data/voc.names"), habits=YOLOV1, **flags)


@command("demo", _flags)
def coco(words: Sequence[str], **flags: Any) -> int:
    """MODEL [WEIGHTS] [VIDEO]

    `detector demo`, with the classes of data/coco.names and a threshold of 0.2.
    """
    return watch(Arguments.sort(words).for_images().or_names("data/coco.names"), habits=YOLOV1, **flags)
