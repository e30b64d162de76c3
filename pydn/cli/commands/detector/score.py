"""`detector map`, `valid` and `recall`: a detector run over a data set's list."""

import logging
from collections.abc import Sequence
from pathlib import Path

import click

from pydn.cli.support import console, ranks
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import FRACTION, LISTS, combined, command, ignored, obeyed, option, report_flag
from pydn.cli.support.loading import letterbox_flags, loading_flags
from pydn.cli.support.outputs import results_file
from pydn.cli.support.scores import check_outputs, show, timed
from pydn.data.data_file import DataFile
from pydn.data.dataset import Side
from pydn.errors import PydnError
from pydn.files.writing import Guard
from pydn.reports.pages import Page
from pydn.tasks import DETECTOR
from pydn.tasks.detector.plots import precision_chart
from pydn.tasks.detector.recall import running_recall
from pydn.tasks.detector.score import list_detector, score
from pydn.tasks.detector.submission import write_submission
from pydn.tasks.model import Model, Options, load_model
from pydn.tasks.scoring import read_scored
from pydn.vision.images import is_image, write_image
from pydn.wording import some_of

log = logging.getLogger(__name__)

_flags = combined(
    option("-list", LISTS, "Which list.", "valid", parameter="side"),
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
    option("-out FILE", str, "Write the scores, as X.json or X.csv."),
    option("-chart IMAGE", Path, "Draw each class's precision against its recall."),
    report_flag(),
    _flags,
)
def map_(
    words: Sequence[str],
    options: Options,
    side: Side,
    letterbox: bool | None,
    iou_thresh: float,
    points: int,
    thresh: float,
    out: str | None,
    chart: Path | None,
    report: Path | None,
) -> None:
    """DATA MODEL [WEIGHTS]

    Measure a detector's mean average precision on labelled images.
    """
    if points == 1:
        raise PydnError("-points needs at least 2 points", fix="Use 11, 101, or 0 for the exact area.")
    if chart and not is_image(chart):
        raise PydnError("-chart names a picture", path=chart, fix="End the name with .png or .jpg.")
    results = results_file(out)
    model, data = _load(words, ranks.shared(options), side)
    check_outputs([results, chart], data, side, Guard(*model.files.paths, force=options.force))
    page = Page(report) if report else None

    with timed():
        dataset = read_scored(DETECTOR, model, data, side, console.fail)
        scored = score(
            model,
            dataset,
            data,
            console.fail,
            letterbox=letterbox,
            iou_thresh=iou_thresh,
            thresh=thresh,
            points=points,
        )
        show(scored)

    if not model.network.team.leads:
        return
    if results:
        scored.write(results)
    if chart:
        write_image(chart, precision_chart(scored))
    if page:
        scored.write_page(page, model, side)


@command(
    "valid",
    option("-out STEM", str, "The start of the files' names. X.json asks for COCO's format."),
    _flags,
    ignored("as in darknet, the result files hold every box that has any score to speak of", "-thresh X"),
)
def valid(
    words: Sequence[str], options: Options, side: Side, out: str | None, letterbox: bool | None
) -> None:
    """DATA MODEL [WEIGHTS]

    Write detections for the scoring tools of VOC, COCO or ImageNet.

    The .data file's `eval` chooses among them, and its `results` names the folder. No labels are needed.
    """
    from pydn.projects.origins import coco_origins

    model, data = _load(words, options, side)
    with timed():
        paths = write_submission(model, data, side, out, console.fail, letterbox, coco_origins)
        log.info("Wrote %s.", some_of(list(map(str, paths)), most=1))


@command("recall", _flags, ignored("as in darknet, recall has fixed thresholds", "-thresh X, -iou_thresh X"))
def recall(words: Sequence[str], options: Options, side: Side, letterbox: bool | None) -> None:
    """DATA MODEL [WEIGHTS]

    Count the objects that have a box on them, whatever its class.

    Each line gives the totals so far: the image's number, the objects found, and all objects.
    """
    model, data = _load(words, options, side)
    detector = list_detector(model, data, letterbox)
    with timed():
        dataset = read_scored(DETECTOR, model, data, side, console.fail)
        for images, proposals, truths, found, total_iou in running_recall(detector, dataset, console.fail):
            console.result(
                f"{images - 1:5d} {found:5d} {truths:5d}\tRPs/Img: {proposals / images:.2f}"
                f"\tIOU: {total_iou / max(truths, 1):.2%}\tRecall:{found / max(truths, 1):.2%}"
            )


def _load(words: Sequence[str], options: Options, side: Side) -> tuple[Model, DataFile]:
    arguments = Arguments.alone(words, needs_data=True)
    data = arguments.required_data()
    log.info("Images: %s.", data.file(side))  # so a missing list is said before a model is loaded
    return load_model(arguments.own_files(), options).ready_for(DETECTOR), data
