"""The page of a detector's mistakes, and its CSV."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from heapq import nlargest
from pathlib import Path
from typing import Any, NamedTuple

from pydn.data.data_file import DataFile
from pydn.data.dataset import Sample
from pydn.errors import OnError, argument, reraise
from pydn.reports.confusion import Confusion, Pair
from pydn.reports.pages import Page
from pydn.reports.pictures import Mark, Shot, take
from pydn.tasks.detector.mistakes import SURE, THRESHOLDS, Case, Fate, Sweep, by_size, review_image
from pydn.tasks.detector.plots import precision_url, sweep_url
from pydn.tasks.detector.score import DetectorScore, Judged, score
from pydn.tasks.model import Model

log = logging.getLogger(__name__)

_WORST, _WORST_SIDE = 12, 900
_HEDGES = 4
_DOUBTS, _DOUBT_SIDE, _DOUBT_MARGIN = 24, 280, 0.6


class _Summary(NamedTuple):
    """What is kept of an image's review. A barely trained network has thousands of cases in each."""

    judged: Judged
    fates: Counter[Fate]
    doubts: int
    surest: list[Case]

    @property
    def mistakes(self) -> int:
        return self.fates.total() - self.fates[Fate.FOUND]

    def row(self) -> list[str | int]:
        image, labels = self.judged.sample.image, self.judged.sample.labels
        return [str(image), len(labels), self.mistakes, *(self.fates[fate] for fate in Fate), self.doubts]


def review(
    model: Model, data: DataFile, key: str, folder: Path, on_error: OnError = reraise, **settings: Any
) -> DetectorScore:
    """Score the list under `key`, and write the report in the folder. The settings are those of `score`."""
    page = Page(folder)
    write_page(page, model, key, scored := score(model, data, key, on_error, **settings))
    return scored


def write_page(page: Page, model: Model, key: str, scored: DetectorScore) -> None:
    names, sweep = model.names, Sweep.of(scored)
    look = partial(review_image, thresh=scored.thresh, iou_thresh=scored.iou_thresh)
    images, pairs, hedges = list[_Summary](), Counter[Pair](), Counter[Pair]()
    for judged in scored.judged:
        cases, doubts = look(judged)
        images.append(_Summary(judged, Counter(case.fate for case in cases), len(doubts), doubts[:_DOUBTS]))
        pairs.update((case.truth, case.guess) for case in cases)
        hedges.update((case.under, case.guess) for case in cases if case.fate is Fate.HEDGED)
    images.sort(key=lambda one: (-one.mistakes, one.fates[Fate.FOUND]))
    surest = nlargest(_DOUBTS, ((case, one) for one in images for case in one.surest), lambda x: x[0].score)

    if (best := sweep.best) is not None:
        advice = argument("thresh", float(THRESHOLDS[best]))
        log.info("For the best F1 on the %s list, %.2f, use %s.", key, sweep.f1[best], advice)
    headings = ["labels", "mistakes", *(fate.value for fate in Fate), "doubts"]
    page.write_table(headings, (one.row() for one in images))
    page.write(
        "tasks/detector/review.html",
        [one.sample.image for one in scored.judged],
        model=model,
        key=key,
        scored=scored,
        fates=sum((one.fates for one in images), Counter[Fate]()),
        faulty=sum(one.mistakes > 0 for one in images),
        worst=take([_whole(one, look(one.judged).cases, names) for one in images[:_WORST] if one.mistakes]),
        sure=max(SURE, scored.thresh),
        doubted=sum(one.doubts for one in images),
        doubts=take([_close_up(one.judged.sample, case, names) for case, one in surest]),
        confusion=Confusion.of(pairs, names, background=True),
        hedges=[(names[truth], names[guess], count) for (truth, guess), count in hedges.most_common(_HEDGES)],
        sizes=list(by_size(scored)),
        precision_plot=precision_url(scored),
        thresholds=THRESHOLDS,
        sweep=sweep,
        sweep_plot=sweep_url(sweep),
    )


def _whole(one: _Summary, cases: Iterable[Case], names: Sequence[str]) -> Shot:
    counts = {
        "missed": one.fates[Fate.MISSED],
        "false": one.mistakes - one.fates[Fate.MISSED] - one.fates[Fate.CONFUSED],
        "of the wrong class": one.fates[Fate.CONFUSED],
        "found": one.fates[Fate.FOUND],
    }
    caption = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    cases = sorted(cases, key=lambda case: (case.fate is Fate.FOUND, case.label is None))
    return Shot(one.judged.sample.image, _WORST_SIDE, caption, list(_marks(cases, names)))


def _close_up(sample: Sample, case: Case, names: Sequence[str]) -> Shot:
    """The box, among the labels near it."""
    labelled = f"labelled {names[case.truth]}" if case.fate is Fate.CONFUSED else "no label"
    caption = f"{names[case.guess]} {case.score:.0%}, but {labelled}"
    marks = [mark._replace(caption="") for mark in _marks([case], names)]
    marks += [Mark(row[1:], Fate.FOUND.value, names[int(row[0])]) for row in sample.labels]
    return Shot(sample.image, _DOUBT_SIDE, caption, marks, case.box, _DOUBT_MARGIN)


def _marks(cases: Iterable[Case], names: Sequence[str]) -> Iterator[Mark]:
    """A label is drawn where the user put it, and a false box where the model did."""
    for fate, truth, label, guess, box, confidence, _ in cases:
        said = f"{names[guess]} {confidence:.0%}"
        if label is not None:
            captions = {Fate.MISSED: names[truth], Fate.CONFUSED: f"{said}, not {names[truth]}"}
            yield Mark(label, fate.value, captions.get(fate, said))
        elif box is not None:
            yield Mark(box, "false", said)
