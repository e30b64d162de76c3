"""What the scoring commands print and write."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import singledispatch
from pathlib import Path

from pydn.cli.support import console
from pydn.data.data_file import DataFile
from pydn.data.dataset import Side
from pydn.files.writing import Guard
from pydn.tasks.detector.results import DetectorScore
from pydn.tasks.scoring import Results
from pydn.wording import counted

log = logging.getLogger(__name__)


@singledispatch
def show(results: Results) -> None:
    """Print results as their table, unless darknet has lines for them."""
    console.result(repr(results))


@show.register
def _show_map(scored: DetectorScore) -> None:
    """The lines are spaced as darknet spaces them, for the scripts that read them. The last is pydn's own."""
    detections = sum(own.detections for own in scored.classes)
    hits = scored.true_positives
    misses = scored.truths - hits
    method = f"{scored.points} Recall-points" if scored.points else "Area-Under-Curve for each unique Recall"
    classes = [
        f"class_id = {class_id}, name = {own.name}, ap = {own.ap:.2%}   \t"
        f" (TP = {own.true_positives}, FP = {own.false_positives}) "
        for class_id, own in enumerate(scored.classes)
    ]
    console.results(
        [
            "",
            f" detections_count = {detections}, unique_truth_count = {scored.truths}  ",
            *classes,
            "",
            f" for conf_thresh = {scored.thresh:.2f}, precision = {scored.precision:.2f},"
            f" recall = {scored.recall:.2f}, F1-score = {scored.f1:.2f} ",
            f" for conf_thresh = {scored.thresh:.2f}, TP = {hits}, FP = {scored.false_positives},"
            f" FN = {misses}, average IoU = {100 * scored.average_iou:.2f} % ",
            "",
            f" IoU threshold = {100 * scored.iou_thresh:2.0f} %, used {method} ",
            f" mean average precision (mAP@{scored.iou_thresh:.2f}) = {scored.map:f},"
            f" or {100 * scored.map:.2f} % ",
            f" COCO-style AP over IoU 0.50:0.95 = {scored.map_50_95:f}, or {100 * scored.map_50_95:.2f} % ",
        ]
    )
    absent = sum(not own.truths for own in scored.classes)
    if absent:
        log.warning(
            "The list has no box of %s. As in darknet, such a class counts as 0.", counted(absent, "class")
        )


def check_outputs(outputs: Sequence[Path | None], data: DataFile, side: Side, guard: Guard) -> None:
    """Refuse an output that would overwrite the model, the list or one of its images."""
    paths = [path for path in outputs if path]
    if paths:
        guard.protect(data.path, data.file(side))
        if not data.file(side).is_dir():
            guard.protect(*(image for _, image in data.images(side)))
        for path in paths:
            guard.check(path)


@contextmanager
def timed() -> Iterator[None]:
    """Time a detector's run over a list, and end with darknet's line for that."""
    start = time.perf_counter()
    with noting_failures():
        yield
        log.info("Total Detection Time: %.1f Seconds", time.perf_counter() - start)


@contextmanager
def noting_failures() -> Iterator[None]:
    """End with a notice if the results that the block prints leave anything out."""
    failures = console.failures
    yield
    if console.failures > failures:
        log.warning("The results leave out what the errors above are about.")
