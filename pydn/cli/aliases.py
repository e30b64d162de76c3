"""`pydn yolo` and `pydn coco`: `pydn detector` with YOLOv1's threshold, and class names built in."""

import copy
from collections.abc import Sequence
from typing import Any

import click

from pydn.cli import demo, detect
from pydn.cli.loading import Arguments
from pydn.zoo.bundled import shipped

_THRESH = 0.2


def _with_names(target: click.Command, names: str) -> click.Command:
    def run(words: Sequence[str], thresh: float | None, **flags: Any) -> Any:
        given = Arguments.sort(words)
        words = words if given.data or given.names else [*words, str(shipped(names))]
        assert target.callback
        return target.callback(words=words, thresh=_THRESH if thresh is None else thresh, **flags)

    alias = copy.copy(target)
    alias.callback = run
    alias.help = f"`detector {target.name}`, with the classes of {names} and a threshold of {_THRESH}."
    return alias


yolo_test, yolo_demo = (_with_names(target, "data/voc.names") for target in (detect.test, demo.detector_demo))
coco_test, coco_demo = (
    _with_names(target, "data/coco.names") for target in (detect.test, demo.detector_demo)
)
