"""`classifier demo`."""

from collections.abc import Sequence

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.classifying import Viewing, viewing_flags, watch
from pydn.cli.support.flags import command
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.outputs import with_out
from pydn.cli.support.video import playing_flags
from pydn.tasks.model import Options
from pydn.video.options import Playing


@command("demo", playing_flags, viewing_flags, loading_flags)
def demo(words: Sequence[str], options: Options, playing: Playing, viewing: Viewing, out: str | None) -> int:
    """[DATA] [MODEL] [WEIGHTS] [VIDEO]

    Name what a video file, a stream or a camera shows.

    VIDEO is a file or a URL; without one, it is the camera. Esc or Ctrl-C stops.
    """
    return watch(Arguments.sort(words).for_images(), options, viewing, with_out(playing, out))
