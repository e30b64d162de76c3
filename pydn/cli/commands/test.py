"""`test`, for any task."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from pydn.cli.support import console, ranks
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.classifying import Viewing, classify, top_flag
from pydn.cli.support.detecting import detect
from pydn.cli.support.flags import FRACTION, LISTS, command, option, report_flag, switch, unused
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.outputs import Wanted
from pydn.cli.support.searching import Habits, Search
from pydn.files.reading import exists, locate
from pydn.tasks import CLASSIFIER, DETECTOR, TEXT, task_of
from pydn.tasks.model import Options, graph_in, load_model

log = logging.getLogger(__name__)


@command(
    "test",
    option("-list", LISTS, "The list to score on.  [default: test, or else valid]", parameter="key"),
    option("-thresh X", FRACTION, "The least score at which a detector's box counts."),
    top_flag,
    option("-out FILE", str, "Also write the results to this JSON file."),
    report_flag(),
    option("-prefix DIR", Path, "Write a picture of each image's objects into this folder."),
    switch("-ext_output", "Print each box, in pixels."),
    switch("-dont_show", "Open no window."),
    click.option("-file", hidden=True),  # darknet's way to name a text
    loading_flags,
)
def test(words: Sequence[str], options: Options, file: str | None, dont_show: bool, **flags: Any) -> int:
    """DIR [IMAGES]... | [DATA] MODEL [WEIGHTS] [IMAGES]... | MODEL [WEIGHTS] TEXT

    Run any model on images, or score it on a data set or a text.

    A project or a .data file with no images after it is scored. A project's weights are its best.
    With no model, it is `detector test`, with yolov4-tiny or else the starter.
    The commands under `detector`, `classifier` and `rnn` have more flags.
    """
    options, arguments = ranks.shared(options), Arguments.sort(words, file)
    arguments = arguments if _are_pictures(arguments) else arguments.with_model()
    cfg = None if arguments.names_no_model else arguments.own_files(needs_weights=bool(arguments.weights)).cfg
    task = task_of(graph_in(cfg, options)) if cfg else DETECTOR
    if task is not DETECTOR and not options.team.leads:
        return 0
    data, take = arguments.data, partial(_take, flags, task.noun)
    if task is TEXT:
        from pydn.cli.support.texts import score_text

        take()
        score_text(arguments, options)
    elif data and (data.test or data.valid or data.train) and not arguments.rest:
        key, report, *given = take("key", "report", *(["top"] if task is CLASSIFIER else ["thresh", "out"]))
        key = key or data.held_out
        log.info("Scoring on the %s list, %s.", key, data.file(key))
        settings = {"top": given[0]} if task is CLASSIFIER else _map_settings(*given)
        model = load_model(arguments.files(), options)
        from pydn.tasks.classifier.report import report as accuracy
        from pydn.tasks.detector.report import report as map_

        (accuracy if task is CLASSIFIER else map_)(
            model, data, key, console.result, console.fail, report=report, **settings
        )
    elif task is CLASSIFIER:
        top, out = take("top", "out")
        return classify(arguments, options, Viewing(top), out)
    else:
        thresh, ext_output, out, prefix = take("thresh", "ext_output", "out", "prefix")
        search, wanted = Search(thresh, ext_output=ext_output), Wanted(out, prefix, dont_show=dont_show)
        return detect(arguments, options, search, wanted, Habits())
    return 0


def _take(flags: dict[str, Any], noun: str, *names: str) -> list[Any]:
    """The values of these flags. Any other that is set gets a notice."""
    unused(f"here a {noun} has no use for it", **{name: flags[name] for name in flags if name not in names})
    return [flags[name] for name in names]


def _map_settings(thresh: float | None, out: str | None) -> dict[str, Any]:
    return {"thresh": 0.25 if thresh is None else thresh, "out": out and Path(out)}


def _are_pictures(arguments: Arguments) -> bool:
    """Whether there is nothing, or only what a detector can look at. A folder with a cfg is a project."""
    folders = [path for word in arguments.rest if (path := locate(word)).is_dir()]
    is_meant_as_project = any(any(folder.glob(f"*.{kind}")) for folder in folders for kind in ("cfg", "data"))
    is_missing = any(not exists(locate(word)) and not Path(word).suffix for word in arguments.rest)
    return arguments.names_no_model and not (is_meant_as_project or is_missing)
