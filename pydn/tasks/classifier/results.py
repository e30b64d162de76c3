"""A classifier's score: how often it is right, in all and for each class."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydn.data.dataset import Side
from pydn.reports.pages import Page
from pydn.reports.spreadsheets import Row
from pydn.tables import table
from pydn.tasks.model import Model
from pydn.tasks.scoring import Score


class Guess(NamedTuple):
    """What a classifier has made of a labelled image."""

    image: Path
    truth: int  # the class of its label
    guess: int  # the class that came first
    rank: int | None  # of its label's class, from 0, or None if the model does not have that class
    score: float
    truth_score: float

    def is_within(self, top: int) -> bool:
        """Whether its label's class is among the first `top`."""
        return self.rank is not None and self.rank < top


class ClassAccuracy(NamedTuple):
    """How a classifier does on one class."""

    name: str
    images: int  # that are labelled with it
    chosen: int  # that the model took for it
    right: int

    @property
    def precision(self) -> float | None:
        return self.right / self.chosen if self.chosen else None

    @property
    def recall(self) -> float | None:
        return self.right / self.images if self.images else None


@dataclass(frozen=True, repr=False)
class ClassifierScore(Score):
    """A classifier's accuracy on a list of images."""

    names: list[str]  # the set's classes, and then those that only the model has
    set_classes: int  # how many of those are the set's
    guesses: list[Guess]
    top: int
    unknown: Collection[int] = ()  # the set's classes that the model does not have

    @property
    def images(self) -> int:
        return len(self.guesses)

    @property
    def top1(self) -> float:
        """The share of the images whose class came first."""
        return sum(guess.is_within(1) for guess in self.guesses) / self.images

    @property
    def top_k(self) -> float:
        """The share of the images whose class was among the first `top`."""
        return sum(guess.is_within(self.top) for guess in self.guesses) / self.images

    @cached_property
    def classes(self) -> list[ClassAccuracy]:
        """The counts of each class of the set."""
        labelled = Counter(guess.truth for guess in self.guesses)
        chosen = Counter(guess.guess for guess in self.guesses)
        right = Counter(guess.truth for guess in self.guesses if guess.is_within(1))
        names = self.names[: self.set_classes]
        return [ClassAccuracy(name, labelled[i], chosen[i], right[i]) for i, name in enumerate(names)]

    def __repr__(self) -> str:
        rows = [
            [own.name, f"{own.images:,}", _share(own.precision), _share(own.recall)] for own in self.classes
        ]
        figures = ", ".join(f"{heading}: {share:f}" for heading, share in self.figures().items())
        return f"{table(['class', 'images', 'precision', 'recall'], rows, '<')}\n\n{figures}"

    def figures(self) -> dict[str, float]:
        """The top k is left out where it would take in all of the model's classes."""
        has_top_k = 1 < self.top < len(self.names) - len(self.unknown)
        return {"top 1": self.top1, f"top {self.top}": self.top_k} if has_top_k else {"top 1": self.top1}

    def class_figures(self) -> list[tuple[str, float | None]]:
        return [(own.name, None if i in self.unknown else own.recall) for i, own in enumerate(self.classes)]

    def document(self) -> dict[str, Any]:
        classes = [_class_fields(class_id, own) for class_id, own in enumerate(self.classes)]
        totals = {"top1": self.top1, "top": self.top, "top_k": self.top_k, "images": self.images}
        return {**totals, "classes": classes}

    def rows(self) -> list[Row]:
        classes = [_class_fields(class_id, own) for class_id, own in enumerate(self.classes)]
        totals = [None, "all", self.images, sum(own.right for own in self.classes), None, self.top1]
        return [list(classes[0]), *(list(fields.values()) for fields in classes), totals]

    def write_page(self, page: Page, model: Model, side: Side) -> None:
        from pydn.tasks.classifier.review import write_page  # training scores often, and draws no page

        write_page(page, model, side, self)


def _class_fields(class_id: int, own: ClassAccuracy) -> dict[str, Any]:
    counts = {"images": own.images, "right": own.right}
    return {
        "class_id": class_id,
        "name": own.name,
        **counts,
        "precision": own.precision,
        "recall": own.recall,
    }


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
