"""`classifier demo`."""

from collections.abc import Sequence
from contextlib import closing

from pydn.cli.support.arguments import Arguments
from pydn.cli.support.classifying import Viewing, classifier_files, viewing_flags
from pydn.cli.support.flags import command
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.video import open_source, play_aloud, playing_flags
from pydn.tasks.classifier.stream import ClassWatcher
from pydn.tasks.model import Options
from pydn.video.options import Playing


@command("demo", playing_flags, viewing_flags, loading_flags)
def demo(words: Sequence[str], options: Options, playing: Playing, viewing: Viewing) -> int:
    """[DATA] [MODEL] [WEIGHTS] [VIDEO]

    Name what a video file, a stream or a camera shows.

    VIDEO is a file or a URL; without one, it is the camera. Esc or Ctrl-C stops.
    """
    files = classifier_files(arguments := Arguments.sort(words).for_images())
    with closing(open_source(arguments.rest, files, options, playing)) as video:
        return play_aloud(video, ClassWatcher(viewing.load(files, options)), playing)
