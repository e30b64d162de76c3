"""The page of a classifier's mistakes, and its CSV."""

from collections import Counter
from collections.abc import Sequence

from pydn.data.dataset import Side
from pydn.reports.confusion import Confusion
from pydn.reports.pages import Page
from pydn.reports.pictures import Shot, take
from pydn.reports.spreadsheets import Row
from pydn.tasks.classifier.results import ClassifierScore, Guess
from pydn.tasks.model import Model

_WORST = 60
_SIDE = 280
_HEADINGS = ["label", "prediction", "right", "score", "label_score"]


def write_page(page: Page, model: Model, side: Side, scored: ClassifierScore) -> None:
    """Write the report of a score."""
    names = scored.names
    guesses = sorted(scored.guesses, key=_worst_first)
    mistakes = [guess for guess in guesses if not guess.is_within(1)]
    page.write_table(_HEADINGS, [(guess.image, _row(guess, names)) for guess in guesses])
    page.write(
        "tasks/classifier/review.html",
        [guess.image for guess in guesses],
        model=model,
        side=side,
        scored=scored,
        wrong=len(mistakes),
        worst=take([_shot(guess, names) for guess in mistakes[:_WORST]]),
        confusion=_confusion(scored),
    )


def _worst_first(guess: Guess) -> tuple[bool, float, float]:
    return guess.is_within(1), guess.truth_score - guess.score, guess.score


def _row(guess: Guess, names: Sequence[str]) -> Row:
    scores = round(guess.score, 4), round(guess.truth_score, 4)
    return [names[guess.truth], names[guess.guess], int(guess.is_within(1)), *scores]


def _shot(guess: Guess, names: Sequence[str]) -> Shot:
    caption = f"{names[guess.guess]} {guess.score:.0%}, but labelled {names[guess.truth]}"
    return Shot(guess.image, _SIDE, caption)


def _confusion(scored: ClassifierScore) -> Confusion:
    """Of the classes that only the model has, the matrix shows those that it has chosen."""
    shown = sorted({*range(scored.set_classes), *(guess.guess for guess in scored.guesses)})
    places = {class_id: place for place, class_id in enumerate(shown)}
    pairs = Counter((places[guess.truth], places[guess.guess]) for guess in scored.guesses)
    return Confusion.of(pairs, [scored.names[class_id] for class_id in shown], background=False)
