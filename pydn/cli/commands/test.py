"""`test`, for any task."""

import logging
from collections.abc import Sequence
from pathlib import Path

import click

from pydn.cli.support import console, ranks
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.by_task import ROWS, TestFlags
from pydn.cli.support.classifying import top_flag
from pydn.cli.support.contenders import contenders, labelled
from pydn.cli.support.flags import FRACTION, LISTS, command, gathered, option, report_flag, switch
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.outputs import results_file
from pydn.data.data_file import DataFile
from pydn.files.reading import exists, locate
from pydn.files.writing import Guard
from pydn.models.choice import Choice
from pydn.tasks import DEFAULT_TASK, task_of
from pydn.tasks.model import Options, graph_in, load_model

log = logging.getLogger(__name__)

_flags = gathered(
    "flags",
    TestFlags,
    option("-list", LISTS, "The list to score on.  [default: test, or else valid]", parameter="side"),
    option("-thresh X", FRACTION, "The score that a detector's box must exceed, if not the model's own."),
    top_flag,
    option("-out FILE", str, "Also write the results, as X.json or X.csv."),
    report_flag(),
    option("-prefix DIR", Path, "Write a picture of each image's objects into this folder."),
    switch("-ext_output", "Print each box, in pixels."),
    switch("-dont_show", "Open no window."),
)


@command("test", _flags, click.option("-file", hidden=True), loading_flags)  # darknet names a text by -file
def test(words: Sequence[str], options: Options, flags: TestFlags, file: str | None) -> int:
    """DIR [MODELS]... | DIR IMAGES... | [DATA] MODEL [WEIGHTS] [IMAGES]... | MODEL [WEIGHTS] TEXT

    Score models on a data set or a text, or run one on images.

    A project or a .data file with no images after it is scored: a project with its best weights, or else
    each of the models that are named, in one table. Classes are matched by name.
    With no model, it is `detector test`, with yolov4-tiny or else the starter.
    The commands under `detector`, `classifier` and `rnn` have more flags.
    """
    options = ranks.shared(options)
    named = None if file else contenders(words)
    if named and _has_lists(named[0]):
        return _score(*named, options, flags)

    arguments = Arguments.sort(words, file)
    if not _are_pictures(arguments):
        arguments = arguments.with_model()
    if arguments.data and _has_lists(arguments.data) and not arguments.rest:
        return _score(arguments.data, [arguments], options, flags)

    task = DEFAULT_TASK
    if not arguments.names_no_model:
        files = arguments.own_files(needs_weights=bool(arguments.weights))
        task = task_of(graph_in(files.cfg, options))
    return ROWS[task].run(arguments, options, flags)


def _score(data: DataFile, choices: Sequence[Choice], options: Options, flags: TestFlags) -> int:
    from pydn.cli.support.scores import check_outputs, noting_failures, show
    from pydn.tasks.comparison import compare
    from pydn.tasks.scoring import Results, ScoreSettings, score_list, scoring_task

    out = results_file(flags.out)
    side = flags.side or data.held_out
    models = {label: choice.own_files() for label, choice in labelled(choices).items()}
    task = scoring_task(data, next(iter(models.values())), options)
    flags.use_only(task, "side", "out", "report", *ROWS[task].score_flags)
    settings = ScoreSettings(data, flags.thresh, flags.top)
    guard = Guard(*(path for files in models.values() for path in files.paths), force=options.force)
    check_outputs([out], data, side, guard)
    log.info("Scoring on the %s list, %s.", side, data.file(side))

    with noting_failures():
        results: Results
        if len(models) == 1:
            (files,) = models.values()
            results = score_list(task, load_model(files, options), side, settings, console.fail, flags.report)
        else:
            results = compare(task, models, options, side, settings, console.fail, flags.report)
        show(results)
    if out and options.team.leads:
        results.write(out)
    return 0


def _has_lists(data: DataFile) -> bool:
    return bool(data.test or data.valid or data.train)


def _are_pictures(arguments: Arguments) -> bool:
    """Whether there is nothing, or only what a detector can look at. A folder with a cfg is a project."""
    paths = [locate(word) for word in arguments.rest]
    folders = [path for path in paths if exists(path) and path.is_dir()]
    is_meant_as_project = any(any(folder.glob(f"*.{kind}")) for folder in folders for kind in ("cfg", "data"))
    is_missing = any(not exists(path) and not path.suffix for path in paths)
    return arguments.names_no_model and not (is_meant_as_project or is_missing)
