"""`pydn train` and `pydn test`: they recognise the task from the cfg, and hand over to its own code."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from pydn.cli import classify, detect, rnn
from pydn.cli.classifier_score import score_classifier
from pydn.cli.classifier_train import train_classifier
from pydn.cli.detector_score import LISTS, ListRun, report_map
from pydn.cli.detector_train import train_detector
from pydn.cli.flags import FRACTION, command, option, switch
from pydn.cli.loading import Arguments, Loader, loader_flags
from pydn.cli.training import training_flags
from pydn.errors import PydnError
from pydn.formats.data import DataFile
from pydn.formats.files import exists, locate, missing
from pydn.tasks.detector_training import MapSettings
from pydn.tasks.models import ModelFiles
from pydn.tasks.project import Project, Task, find_project, task_of

log = logging.getLogger(__name__)

_RUNNERS = {Task.DETECTOR: detect.test, Task.CLASSIFIER: classify.predict, Task.TEXT: rnn.valid}


@command("train")
@switch("-show_imgs", "Save the first augmented images as aug_*.jpg.")
@click.option("-map", "-topk", "score", is_flag=True, hidden=True)  # implied by a valid list
@click.option("-file", hidden=True)  # darknet's way to name a text
@training_flags
def train(
    words: Sequence[str],
    loader: Loader,
    show_imgs: bool,
    score: bool,
    file: str | None,
    clear: bool,
    srand: int | None,
) -> int:
    """DIR [WEIGHTS] | DATA CFG [WEIGHTS] | [CFG] [WEIGHTS] TEXT

    Train a project, a detector, a classifier or a text model.

    It scores on the valid list as it goes, and keeps the best weights. A project goes on from its last
    checkpoint, or with -clear starts over. `detector train`, `classifier train` and `rnn train` have more flags.
    """
    words = [*words, file] if file else words
    arguments, project = _sort(words)
    if project and not (arguments.weights or clear) and project.checkpoint:
        arguments = replace(arguments, weights=str(project.checkpoint))
    is_bare_text = bool(arguments.rest) and not (arguments.data or arguments.model or arguments.weights)
    files = None if is_bare_text else arguments.files(needs_weights=False)
    if files is None or (task := task_of(files.cfg)) is Task.TEXT:
        _ignore(Task.TEXT, show_imgs=show_imgs)
        return _hand_over(rnn.train, words, loader, clear=clear, srand=srand)

    if (data := arguments.data) is None:
        fix = "Name one, or make a project with `pydn new`."
        raise PydnError(f"this is a {task.value}, and no .data file is named", path=files.cfg, fix=fix)
    arguments.expect_no_more()
    folder, score = project.cfg.parent if project else Path(), score or data.valid is not None
    if task is Task.CLASSIFIER:
        return train_classifier(
            loader, data, files, topk=score, show_imgs=show_imgs, clear=clear, seed=srand, chart_folder=folder
        )
    scoring = MapSettings() if score else None
    return train_detector(
        data, files, loader, scoring=scoring, seed=srand, clear=clear, show_images=show_imgs, folder=folder
    )


@command("test")
@option("-list", LISTS, "The list to score on.  [default: test, or else valid]", parameter="key")
@option("-thresh", FRACTION, "The least score at which a detector's box counts.", metavar="X")
@classify.top_flag
@option("-out", str, "Also write the results to this JSON file.", metavar="FILE")
@option("-prefix", Path, "Write a picture of each image's objects into this folder.", metavar="DIR")
@switch("-ext_output", "Print each box, in pixels.")
@switch("-dont_show", "Open no window.")
@click.option("-file", hidden=True)  # darknet's way to name a text
@loader_flags
def test(words: Sequence[str], loader: Loader, file: str | None, **flags: Any) -> int:
    """DIR [IMAGES]... | [DATA] MODEL [WEIGHTS] [IMAGES]... | MODEL [WEIGHTS] TEXT

    Run any model on images, or score it on a data set or a text.

    A project or a .data file with no images after it is scored. A project's weights are its best.
    The commands under `detector`, `classifier` and `rnn` have more flags.
    """
    words = [*words, file] if file else words
    arguments, project = _sort(words)
    if project:
        arguments = replace(arguments, weights=arguments.weights or str(_trained_weights(project)))
        words = [
            *filter(None, (str(project.data.path), str(project.cfg), arguments.weights, arguments.names))
        ]
        words += arguments.rest
    task = task_of(arguments.files(needs_weights=False).cfg)
    flags = {name: value for name, value in flags.items() if value is not None and value is not False}
    data = arguments.data
    if data and (data.test or data.valid or data.train) and not arguments.rest and task is not Task.TEXT:
        return _score(task, data, arguments.files(), loader, **flags)

    runner = _RUNNERS[task]
    types = {flag.name: flag.type for flag in runner.params if flag.expose_value}
    _ignore(task, **{name: flags.pop(name) for name in list(flags) if name not in types})
    return _hand_over(runner, words, loader, **{name: types[name](value) for name, value in flags.items()})


def _sort(words: Sequence[str]) -> tuple[Arguments, Project | None]:
    """Where no model is named, a folder is a project, and stands for its .data file and its cfg."""
    arguments = Arguments.sort(words)
    namesake = arguments.weights or (arguments.data and arguments.data.path)
    if arguments.model is None and namesake and exists(cfg := Path(namesake).with_suffix(".cfg")):
        arguments = replace(arguments, model=str(cfg))
    if not words:
        raise PydnError("nothing is named", fix="Name a project's folder, or a model and its data.")
    if arguments.model or arguments.data or not arguments.rest:
        return arguments, None
    if not exists(path := locate(arguments.rest[0])):
        raise missing(path, "a project's folder or a model")
    if not path.is_dir():
        return arguments, None
    project = find_project(path)
    return replace(arguments, data=project.data, model=str(project.cfg), rest=arguments.rest[1:]), project


def _trained_weights(project: Project) -> Path:
    if (weights := project.weights) is None:
        fix = "Train it with `pydn train`, or name its weights."
        raise PydnError("this project has no weights yet", path=project.cfg.parent, fix=fix)
    log.info("Weights: %s.", weights)
    return weights


def _score(
    task: Task, data: DataFile, files: ModelFiles, loader: Loader, key: str | None = None, **flags: Any
) -> int:
    key = key or ("test" if data.test else "valid")
    log.info("Scoring on the %s list, %s.", key, data.file(key))
    if task is Task.CLASSIFIER:
        top = flags.pop("top", None)
        _ignore(task, **flags)
        return score_classifier(loader, data, files, key=key, top=top)
    thresh, out = flags.pop("thresh", 0.25), flags.pop("out", None)
    _ignore(task, **flags)
    return report_map(ListRun(data, files, loader, key), thresh=thresh, out=Path(out) if out else None)


def _hand_over(target: click.Command, words: Sequence[str], loader: Loader, **flags: Any) -> int:
    """The flags that are not given have the target's defaults."""
    return click.get_current_context().invoke(target, words=words, **asdict(loader), **flags) or 0


def _ignore(task: Task, **flags: Any) -> None:
    """A notice for each of these flags that is set. Where no window opens, -dont_show is obeyed already."""
    for flag in click.get_current_context().command.params:
        if flag.name != "dont_show" and flags.get(flag.name or ""):
            log.warning("%s is ignored: here a %s has no use for it.", flag.opts[0], task.value)
