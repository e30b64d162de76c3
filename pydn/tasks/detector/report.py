"""What the scoring commands leave behind: darknet's lines, JSON, a plot, and files for other scorers."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pydn.data.data_file import DataFile
from pydn.errors import OnError, PydnError, did_you_mean
from pydn.files.writing import Guard, replacing
from pydn.formats.submissions import SUBMISSIONS, Submitted
from pydn.reports.pages import Page
from pydn.tasks import Say
from pydn.tasks.detector.plots import precision_chart
from pydn.tasks.detector.predict import Criteria
from pydn.tasks.detector.review import write_page
from pydn.tasks.detector.score import DetectorScore, labelled, list_detector, recall, scan, score
from pydn.tasks.model import Model
from pydn.vision.boxes import edges
from pydn.vision.images import write_image

log = logging.getLogger(__name__)

JSON_VERSION = 1

_RECALLS = np.arange(101) / 100
_TOTALS = ("images", "truths", "iou_thresh", "points", "thresh", "precision", "recall", "f1", "average_iou")


def report(
    model: Model,
    data: DataFile,
    key: str,
    say: Say,
    on_error: OnError,
    *,
    out: Path | None = None,
    chart: Path | None = None,
    report: Path | None = None,
    **settings: Any,
) -> None:
    """`detector map`. The settings are those of `score`."""
    _guard(model, data, key, [path for path in (out, chart) if path])
    page = report and Page(report)
    with _timed(on_error) as skip:
        scored = score(model, data, key, skip, **settings)
        say(report_text(scored))
        if absent := sum(not own.truths for own in scored.classes):
            log.warning("The list has no box of %d of the classes. As in darknet, each counts as 0.", absent)
        if out and model.network.team.leads:
            write_json(scored, out)
        if chart and model.network.team.leads:
            write_image(chart, precision_chart(scored))
    if page and model.network.team.leads:
        write_page(page, model, key, scored)


def report_recall(
    model: Model, data: DataFile, key: str, say: Say, on_error: OnError, letterbox: bool | None
) -> None:
    detector = list_detector(model, data, key, letterbox)
    with _timed(on_error) as skip:
        samples = labelled(data, key, len(model.names), skip)
        for images, proposals, truths, found, total_iou in recall(detector, samples, skip):
            say(
                f"{images - 1:5d} {found:5d} {truths:5d}\tRPs/Img: {proposals / images:.2f}"
                f"\tIOU: {total_iou / max(truths, 1):.2%}\tRecall:{found / max(truths, 1):.2%}"
            )


def write_submission(
    model: Model, data: DataFile, key: str, stem: str | None, on_error: OnError, letterbox: bool | None
) -> None:
    """`detector valid`: every box that has any score to speak of, in the format that `eval` names."""
    detector, conventions = list_detector(model, data, key, letterbox), model.options.conventions
    if (kind := (data.eval or "voc").lower()) not in SUBMISSIONS:
        fix = did_you_mean(kind, SUBMISSIONS) or f"It writes {', '.join(SUBMISSIONS)}."
        raise data.section.error(f"pydn does not write the format {kind}", key="eval", fix=fix)
    submission = SUBMISSIONS[kind]
    stem = stem and stem.removesuffix(submission.suffix)
    paths = submission.paths(data.folder("results"), stem, model.names)
    _guard(model, data, key, paths)
    images = [image for _, image in data.images(key)]
    ids = submission.image_ids(images)
    criteria = Criteria(conventions.submission_thresh, conventions.submission_nms)

    def entries(skip: OnError) -> Iterator[Submitted]:
        for place, (size, candidates) in scan(detector, images, criteria, skip):
            class_ids, scores, boxes = detector.select(candidates, criteria)
            columns = (class_ids, scores, *edges(boxes * (*size, *size)))
            for row in zip(*(column.tolist() for column in columns), strict=True):
                yield Submitted(ids[place], size, *row)

    with _timed(on_error) as skip:
        submission.write(paths, entries(skip))
        log.info("Wrote %s%s.", paths[0], f" and {len(set(paths)) - 1} more" if len(set(paths)) > 1 else "")


def _guard(model: Model, data: DataFile, key: str, outputs: Sequence[Path]) -> None:
    if outputs:
        images = (image for _, image in data.images(key))
        guard = Guard(*model.files.paths, data.path, data.file(key), *images, force=model.options.force)
        for path in outputs:
            guard.check(path)


@contextmanager
def _timed(on_error: OnError) -> Iterator[OnError]:
    start, skipped = time.perf_counter(), []

    def skip(error: PydnError) -> None:
        skipped.append(error)
        on_error(error)

    yield skip
    log.info("Total Detection Time: %.1f Seconds", time.perf_counter() - start)
    if skipped:
        log.warning("The results leave out what could not be read: see the errors above.")


def report_text(scored: DetectorScore) -> str:
    """Spaced as darknet spaces it, for the scripts that read it. The last line is pydn's own."""
    detections = sum(own.detections for own in scored.classes)
    hits, false = scored.true_positives, scored.false_positives
    method = f"{scored.points} Recall-points" if scored.points else "Area-Under-Curve for each unique Recall"
    lines = [
        "",
        f" detections_count = {detections}, unique_truth_count = {scored.truths}  ",
        *(
            f"class_id = {class_id}, name = {own.name}, ap = {own.ap:.2%}   \t"
            f" (TP = {own.true_positives}, FP = {own.false_positives}) "
            for class_id, own in enumerate(scored.classes)
        ),
        "",
        f" for conf_thresh = {scored.thresh:.2f}, precision = {scored.precision:.2f},"
        f" recall = {scored.recall:.2f}, F1-score = {scored.f1:.2f} ",
        f" for conf_thresh = {scored.thresh:.2f}, TP = {hits}, FP = {false}, FN = {scored.truths - hits},"
        f" average IoU = {100 * scored.average_iou:.2f} % ",
        "",
        f" IoU threshold = {100 * scored.iou_thresh:2.0f} %, used {method} ",
        f" mean average precision (mAP@{scored.iou_thresh:.2f}) = {scored.map:f},"
        f" or {100 * scored.map:.2f} % ",
        f" COCO-style AP over IoU 0.50:0.95 = {scored.map_50_95:f}, or {100 * scored.map_50_95:.2f} % ",
    ]
    return "\n".join(lines)


def write_json(scored: DetectorScore, path: Path) -> None:
    classes = [
        {
            "class_id": class_id,
            "name": own.name,
            "truths": own.truths,
            "ap": own.ap,
            "ap_50_95": own.coco_ap,
            "true_positives": own.true_positives,
            "false_positives": own.false_positives,
            "precision_at_recall": own.curve.at(_RECALLS).round(4).tolist(),
        }
        for class_id, own in enumerate(scored.classes)
    ]
    document = {
        "version": JSON_VERSION,
        "map": scored.map,
        "map_50_95": scored.map_50_95,
        **{name: getattr(scored, name) for name in _TOTALS},
        "classes": classes,
    }
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1, ensure_ascii=False).encode())
