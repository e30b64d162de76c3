"""The sides of a set, as the names of its files and folders give them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pydn.data.dataset import SIDES, Side

SIDE_WORD = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?", re.IGNORECASE)

_WORDS: dict[Side, set[str]] = {
    "train": {"train", "training", "trainval"},
    "valid": {"val", "valid", "validation", "eval"},
    "test": {"test", "testing"},
}
_FILLER = r"(?:image|img|label|annotation|dataset|data|set|split|xml|json|txt|coco|voc|yolo)s?"
_JOINED_FILLER = re.compile(rf"\b({'|'.join(set().union(*_WORDS.values()))})({_FILLER})\b")


def side_in(name: str) -> Side | None:
    """Return the one side that a name such as train2017, obj_Validation_data or test_labels speaks of."""
    words = set(_words(name))
    named = [side for side in SIDES if words & _WORDS[side]]
    return named[0] if len(named) == 1 else None


def side_named(name: str) -> Side | None:
    """Return the side that is all that a name says: val, train2017 or TrainingSet, but not chess_test."""
    return side_in(name) if len(_telling_words(name)) == 1 else None


def side_of(folders: Sequence[str]) -> Side | None:
    """Return the side of the innermost folder whose name ends in one: chess_test, but not test tubes."""
    for folder in reversed(folders):
        words = _telling_words(folder)
        if words and side_in(words[-1]) and side_in(folder):
            return side_in(folder)
    return None


@lru_cache(maxsize=1024)
def _telling_words(name: str) -> list[str]:
    return [word for word in _words(name) if not re.fullmatch(_FILLER, word)]


@lru_cache(maxsize=1024)
def _words(name: str) -> list[str]:
    letters = " ".join(re.findall(r"[^\W\d_]+", name.lower()))
    return _JOINED_FILLER.sub(r"\1 \2", letters).split()
