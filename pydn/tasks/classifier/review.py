"""The page of a classifier's mistakes, and its CSV."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.data.data_file import DataFile
from pydn.data.dataset import Sample
from pydn.errors import OnError, reraise
from pydn.reports.confusion import Confusion
from pydn.reports.pages import Page
from pydn.reports.pictures import Shot, take
from pydn.tasks.classifier.predict import Scores
from pydn.tasks.classifier.score import Accuracy, overall, running_accuracy
from pydn.tasks.model import Model

_WORST, _SIDE = 60, 280


class Guess(NamedTuple):
    image: Path
    truth: int
    guess: int
    score: float
    truth_score: float


def review(model: Model, data: DataFile, key: str, folder: Path, on_error: OnError = reraise) -> Accuracy:
    """Score the list under `key`, and write the report in the folder."""
    return overall(with_page(Page(folder), model, key, running_accuracy(model, data, key, on_error)))


def with_page(
    page: Page, model: Model, key: str, running: Iterable[tuple[Sample, Scores, Accuracy]]
) -> Iterator[tuple[Sample, Scores, Accuracy]]:
    """Passes on each image's result, and after the last writes the report."""
    guesses = []
    for sample, scores, accuracy in running:
        best = int(np.argsort(-scores, kind="stable")[0])
        shares = np.nan_to_num(scores[[best, sample.class_id]]).tolist()
        guesses.append(Guess(sample.image, sample.class_id, best, *shares))
        yield sample, scores, accuracy
    if guesses:
        _write(page, model, key, accuracy, guesses)


def _write(page: Page, model: Model, key: str, accuracy: Accuracy, guesses: Sequence[Guess]) -> None:
    names = model.names
    guesses = sorted(
        guesses, key=lambda one: (one.guess == one.truth, one.truth_score - one.score, one.score)
    )
    pairs = Counter((one.truth, one.guess) for one in guesses)
    labelled, chosen = Counter(one.truth for one in guesses), Counter(one.guess for one in guesses)
    page.write_table(
        ["label", "prediction", "right", "score", "label_score"],
        (
            [str(image), names[truth], names[guess], int(truth == guess), *(round(x, 4) for x in scores)]
            for image, truth, guess, *scores in guesses
        ),
    )
    shots = [
        Shot(image, _SIDE, f"{names[guess]} {score:.0%}, but labelled {names[truth]}")
        for image, truth, guess, score, _ in guesses[:_WORST]
        if truth != guess
    ]
    page.write(
        "tasks/classifier/review.html",
        [one.image for one in guesses],
        model=model,
        key=key,
        accuracy=accuracy,
        worst=take(shots),
        confusion=Confusion.of(pairs, names, background=False),
        classes=[(name, labelled[i], chosen[i], pairs[i, i]) for i, name in enumerate(names)],
    )
