"""The command line's row for each task: what `pydn test` and `pydn train` do with a model of that task.

Training code is imported inside the functions that use it, so that one photo does not pay for it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydn.cli.support import classifying, detecting
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import unused
from pydn.cli.support.outputs import Wanted
from pydn.cli.support.searching import OWN_HABITS, Search
from pydn.cli.support.training_log import CLASSIFIER_LOG, DETECTOR_LOG, TrainingLog
from pydn.data.dataset import Side
from pydn.tasks import CLASSIFIER, DETECTOR, TEXT, ImageTask, Task
from pydn.tasks.model import Options

if TYPE_CHECKING:
    from pydn.training.job import Run


class TestFlags(NamedTuple):
    """The flags of `pydn test`. Which of them have a use depends on the model and on the work."""

    side: Side | None
    thresh: float | None
    top: int | None
    out: str | None
    report: Path | None
    prefix: Path | None
    ext_output: bool
    dont_show: bool

    def use_only(self, task: Task, *names: str) -> None:
        """Give a notice for each other flag that is set."""
        others = {name: value for name, value in self._asdict().items() if name not in (*names, "dont_show")}
        unused(f"here a {task.noun} has no use for it", **others)


class TaskRow(NamedTuple):
    """What the command line does for one task."""

    run: Callable[[Arguments, Options, TestFlags], int]  # on the inputs that are named; gives the exit status
    score_flags: tuple[str, ...]  # those that bear on a score of a data set
    train: Callable[[Arguments, Options, "Run"], int]


def _detect(arguments: Arguments, options: Options, flags: TestFlags) -> int:
    flags.use_only(DETECTOR, "thresh", "ext_output", "out", "prefix")
    search = Search(flags.thresh, ext_output=flags.ext_output)
    wanted = Wanted(flags.out, flags.prefix, dont_show=flags.dont_show)
    return detecting.detect(arguments, options, search, wanted, OWN_HABITS)


def _classify(arguments: Arguments, options: Options, flags: TestFlags) -> int:
    flags.use_only(CLASSIFIER, "top", "out")
    if not options.team.leads:
        return 0
    return classifying.classify(arguments, options, classifying.Viewing(flags.top), flags.out)


def _score_text(arguments: Arguments, options: Options, flags: TestFlags) -> int:
    from pydn.cli.support.texts import score_text

    flags.use_only(TEXT)
    if options.team.leads:
        score_text(arguments, options)
    return 0


def _train_on_images(
    task: ImageTask, training_log: TrainingLog, arguments: Arguments, options: Options, run: "Run"
) -> int:
    from pydn.cli.support.image_training import train_on_images

    return train_on_images(task, training_log, arguments, options, run)


def _train_on_text(arguments: Arguments, options: Options, run: "Run") -> int:
    from pydn.cli.support.text_training import train_on_text

    unused(f"here a {TEXT.noun} has no use for it", show_imgs=run.shows_images, skip_bad=run.skips_bad)
    return train_on_text(arguments, options, run, for_people=True)


ROWS: dict[Task, TaskRow] = {
    DETECTOR: TaskRow(_detect, ("thresh",), partial(_train_on_images, DETECTOR, DETECTOR_LOG)),
    CLASSIFIER: TaskRow(_classify, ("top",), partial(_train_on_images, CLASSIFIER, CLASSIFIER_LOG)),
    TEXT: TaskRow(_score_text, (), _train_on_text),
}
