"""`classifier predict` and `classify`."""

from collections.abc import Sequence

from pydn.cli.support import classifying
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.classifying import Viewing, classifier_flags, viewing_flags
from pydn.cli.support.flags import combined, command, option
from pydn.tasks.model import Options

_flags = combined(
    option("-out FILE", str, "Also write the results, as X.json or X.csv."), viewing_flags, classifier_flags
)


@command("predict", _flags)
def predict(words: Sequence[str], options: Options, viewing: Viewing, out: str | None) -> int:
    """[DATA] [MODEL] [WEIGHTS] [IMAGES]...

    Name what images show.

    MODEL is a cfg, its path without the suffix, or a name from `pydn models`; by default it is resnet18.
    IMAGES are files, folders, globs or lists, or one video; without any, paths are read from stdin.
    """
    return classifying.classify(Arguments.sort(words), options, viewing, out)


@command("classify", _flags)
def classify(words: Sequence[str], options: Options, viewing: Viewing, out: str | None) -> int:
    """[MODEL] [WEIGHTS] [IMAGES]...

    Short for `classifier predict`.
    """
    return classifying.classify(Arguments.sort(words), options, viewing, out)
