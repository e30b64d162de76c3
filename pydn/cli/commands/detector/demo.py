"""`detector demo`, `yolo demo` and `coco demo`."""

from collections.abc import Sequence

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.detecting import watch
from pydn.cli.support.flags import combined, command
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.outputs import with_out
from pydn.cli.support.searching import COCO_HABITS, DETECTOR_HABITS, YOLO_HABITS, Search, search_flags
from pydn.cli.support.video import playing_flags
from pydn.tasks.model import Options
from pydn.video.options import Playing

_flags = combined(playing_flags, search_flags, loading_flags)


@command("demo", _flags)
def demo(words: Sequence[str], options: Options, search: Search, playing: Playing, out: str | None) -> int:
    """[DATA] [MODEL [WEIGHTS]] [VIDEO]

    Find objects in a video file, a stream or a camera.

    VIDEO is a file or a URL; without one, it is the camera. Esc or Ctrl-C stops.
    """
    return watch(Arguments.sort(words), options, search, with_out(playing, out), DETECTOR_HABITS)


@command("demo", _flags)
def yolo(words: Sequence[str], options: Options, search: Search, playing: Playing, out: str | None) -> int:
    """MODEL [WEIGHTS] [VIDEO]

    `detector demo`, with the classes of data/voc.names and a threshold of 0.2.
    """
    return watch(Arguments.sort(words), options, search, with_out(playing, out), YOLO_HABITS)


@command("demo", _flags)
def coco(words: Sequence[str], options: Options, search: Search, playing: Playing, out: str | None) -> int:
    """MODEL [WEIGHTS] [VIDEO]

    `detector demo`, with the classes of data/coco.names and a threshold of 0.2.
    """
    return watch(Arguments.sort(words), options, search, with_out(playing, out), COCO_HABITS)
