"""A confusion matrix that fits on a page, however many classes there are."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

Pair = tuple[int, int]
"""The class of a label, and the class that the model gave it."""

BACKGROUND = -1
"""For a class: no label, or no box."""

_OTHERS = -2
_MOST_CLASSES = 26
_MOST_MIX_UPS = 5


class Cell(NamedTuple):
    """How often one class was taken for another."""

    total: int
    share: float  # of its row
    is_right: bool


class Confusion(NamedTuple):
    """A matrix with a row for each label's class, and a column for each prediction's."""

    names: list[str]  # of the rows, and of the columns
    rows: list[list[Cell]]
    mix_ups: list[tuple[str, str, int]]  # the commonest between two classes
    merged: int  # how many classes share the row of the others

    @classmethod
    def of(cls, pairs: Counter[Pair], names: Sequence[str], *, background: bool) -> "Confusion":
        """Count pairs. Of many classes, those with the most mistakes keep a row, and others share one."""
        wrong = Counter({pair: count for pair, count in pairs.items() if pair[0] != pair[1]})
        mistakes = Counter[int]()
        for pair, count in wrong.items():
            mistakes.update(dict.fromkeys(pair, count))
        worst_first = sorted(range(len(names)), key=lambda class_id: -mistakes[class_id])
        shown = {class_id: names[class_id] for class_id in sorted(worst_first[:_MOST_CLASSES])}
        merged = len(names) - len(shown)
        if merged:
            shown[_OTHERS] = "all others"
        if background:
            shown[BACKGROUND] = "background"

        counts = Counter[Pair]()
        for (truth, guess), count in pairs.items():
            row = truth if truth in shown else _OTHERS
            column = guess if guess in shown else _OTHERS
            counts[row, column] += count
        totals = {truth: sum(counts[truth, guess] for guess in shown) or 1 for truth in shown}
        rows = [
            [Cell(counts[truth, guess], counts[truth, guess] / total, truth == guess) for guess in shown]
            for truth, total in totals.items()
        ]
        mix_ups = [(names[a], names[b], count) for (a, b), count in wrong.most_common() if min(a, b) >= 0]
        return cls(list(shown.values()), rows, mix_ups[:_MOST_MIX_UPS], merged)
