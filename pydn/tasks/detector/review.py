"""The page of a detector's mistakes, and its CSV."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from heapq import nlargest
from typing import NamedTuple

from pydn.data.dataset import Sample, Side
from pydn.errors import argument
from pydn.reports.confusion import Confusion, Pair
from pydn.reports.pages import Page
from pydn.reports.pictures import Mark, Shot, take
from pydn.reports.spreadsheets import Row
from pydn.tasks.detector.mistakes import SURE, THRESHOLDS, Case, Fate, Sweep, by_size, review_image
from pydn.tasks.detector.plots import precision_url, sweep_url
from pydn.tasks.detector.results import DetectorScore, Judged
from pydn.tasks.model import Model

log = logging.getLogger(__name__)

_WORST = 12
_WORST_SIDE = 900
_HEDGES = 4
_DOUBTS = 24
_DOUBT_SIDE = 280
_DOUBT_MARGIN = 0.6
_HEADINGS = ["labels", "mistakes", *(fate.value for fate in Fate), "doubts"]


class _Summary(NamedTuple):
    """What is kept of an image's review. A barely trained network has thousands of cases in each."""

    judged: Judged
    fates: Counter[Fate]
    doubts: int
    surest: list[Case]  # of its doubts

    @property
    def mistakes(self) -> int:
        return self.fates.total() - self.fates[Fate.FOUND]

    def row(self) -> Row:
        return [
            len(self.judged.sample.labels),
            self.mistakes,
            *(self.fates[fate] for fate in Fate),
            self.doubts,
        ]


def write_page(page: Page, model: Model, side: Side, scored: DetectorScore) -> None:
    """Write the report of a score."""
    names = [own.name for own in scored.classes]
    review = partial(review_image, thresh=scored.thresh, iou_thresh=scored.iou_thresh)
    images: list[_Summary] = []
    pairs: Counter[Pair] = Counter()
    hedges: Counter[Pair] = Counter()
    for judged in scored.judged:
        cases, doubts = review(judged)
        images.append(_Summary(judged, Counter(case.fate for case in cases), len(doubts), doubts[:_DOUBTS]))
        pairs.update((case.truth, case.guess) for case in cases)
        hedges.update((case.under, case.guess) for case in cases if case.fate is Fate.HEDGED)
    images.sort(key=lambda image: (-image.mistakes, image.fates[Fate.FOUND]))
    worst = [image for image in images[:_WORST] if image.mistakes]
    all_doubts = ((image.judged.sample, case) for image in images for case in image.surest)
    surest = nlargest(_DOUBTS, all_doubts, key=lambda doubt: doubt[1].score)

    sweep = Sweep.of(scored)
    if sweep.best is not None:
        advice = argument("thresh", sweep.best_threshold)
        log.info("For the best F1 on the %s list, %.2f, use %s.", side, sweep.f1[sweep.best], advice)
    page.write_table(_HEADINGS, [(image.judged.sample.image, image.row()) for image in images])
    page.write(
        "tasks/detector/review.html",
        [judged.sample.image for judged in scored.judged],
        model=model,
        side=side,
        scored=scored,
        fates=sum((image.fates for image in images), Counter[Fate]()),
        faulty=sum(image.mistakes > 0 for image in images),
        worst=take([_whole(image, review(image.judged).cases, names) for image in worst]),
        sure=max(SURE, scored.thresh),
        doubted=sum(image.doubts for image in images),
        doubts=take([_close_up(sample, case, names) for sample, case in surest]),
        confusion=Confusion.of(pairs, names, background=True),
        hedges=[(names[truth], names[guess], count) for (truth, guess), count in hedges.most_common(_HEDGES)],
        sizes=list(by_size(scored)),
        precision_plot=precision_url(scored),
        thresholds=THRESHOLDS,
        sweep=sweep,
        sweep_plot=sweep_url(sweep),
    )


def _whole(image: _Summary, cases: Iterable[Case], names: Sequence[str]) -> Shot:
    """A whole image, with its mistakes before what was found."""
    counts = {
        "missed": image.fates[Fate.MISSED],
        "false": image.mistakes - image.fates[Fate.MISSED] - image.fates[Fate.CONFUSED],
        "of the wrong class": image.fates[Fate.CONFUSED],
        "found": image.fates[Fate.FOUND],
    }
    caption = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    cases = sorted(cases, key=lambda case: (case.fate is Fate.FOUND, case.label is None))
    return Shot(image.judged.sample.image, _WORST_SIDE, caption, list(_marks(cases, names)))


def _close_up(sample: Sample, case: Case, names: Sequence[str]) -> Shot:
    """A close-up of a doubtful box, among the labels near it."""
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
