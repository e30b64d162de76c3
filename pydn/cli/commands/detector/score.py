"""`detector map`, `valid` and `recall`: a detector run over a data set's list."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from pydn.cli.support import console, ranks
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import FRACTION, LISTS, combined, command, ignored, obeyed, option, report_flag
from pydn.cli.support.loading import letterbox_flags, loading_flags
from pydn.data.data_file import DataFile
from pydn.errors import PydnError
from pydn.tasks.detector.report import report, report_recall, write_submission
from pydn.tasks.model import Model, Options, load_model
from pydn.vision.images import is_image

_flags = combined(
    option("-list", LISTS, "Which list.", "valid", parameter="key"),
    letterbox_flags,
    obeyed("-dont_show"),
    loading_flags,
    ignored(
        "darknet does not use it for scoring either",
        "-ext_output, -map, -clear, -save_labels, -show_imgs, -benchmark_layers, -gpus L, -mjpeg_port N, "
        "-json_port N, -hier X",
    ),
)


@command(
    "map",
    option("-iou_thresh X", FRACTION, "The overlap above which a box has found an object.", 0.5),
    option("-points N", click.IntRange(0, 10_001), "11 for VOC 2007, 101 for COCO, 0 for the area.", 0),
    option("-thresh X", FRACTION, "The score above which TP, FP and F1 count a box.", 0.25),
    option("-out FILE", Path, "Write the scores as JSON."),
    option("-chart IMAGE", Path, "Draw each class's precision against its recall."),
    report_flag(),
    _flags,
)
def map_(words: Sequence[str], options: Options, key: str, **flags: Any) -> None:
    """DATA MODEL [WEIGHTS]

    Measure a detector's mean average precision on labelled images.
    """
    if flags["points"] == 1:
        raise PydnError("-points needs at least 2 points", fix="Use 11, 101, or 0 for the exact area.")
    if flags["chart"] and not is_image(flags["chart"]):
        raise PydnError("-chart names a picture", path=flags["chart"], fix="End the name with .png or .jpg.")
    report(*_load(words, ranks.shared(options), key), key, console.result, console.fail, **flags)


@command(
    "valid",
    option("-out STEM", str, "The start of the files' names."),
    _flags,
    ignored("as in darknet, the result files hold every box that has any score to speak of", "-thresh X"),
)
def valid(words: Sequence[str], options: Options, key: str, out: str | None, letterbox: bool | None) -> None:
    """DATA MODEL [WEIGHTS]

    Write detections for the scoring tools of VOC, COCO or ImageNet.

    The .data file's `eval` chooses among them, and its `results` names the folder. No labels are needed.
    """
    write_submission(*_load(words, options, key), key, out, console.fail, letterbox)


@command("recall", _flags, ignored("as in darknet, recall has fixed thresholds", "-thresh X, -iou_thresh X"))
def recall(words: Sequence[str], options: Options, key: str, letterbox: bool | None) -> None:
    """DATA MODEL [WEIGHTS]

    Count the objects that have a box on them, whatever its class.

    Each line gives the totals so far: the image's number, the objects found, and all objects.
    """
    report_recall(*_load(words, options, key), key, console.result, console.fail, letterbox)


def _load(words: Sequence[str], options: Options, key: str) -> tuple[Model, DataFile]:
    arguments = Arguments.alone(words, needs_data=True)
    (data := arguments.required_data()).file(key)  # a missing list is said before a model is loaded
    return load_model(arguments.files(), options), data
