"""The splits of a set, as the names of its files and folders give them."""

import re
from collections.abc import Sequence

SPLITS = ("train", "valid", "test")

_WORDS = {
    "train": {"train", "training", "trainval"},
    "valid": {"val", "valid", "validation", "eval"},
    "test": {"test", "testing"},
}
_FILLERS = re.compile(r"(image|img|label|annotation|data|dataset|set|split|xml|json|txt|coco|voc|yolo)s?")


def split_in(name: str) -> str | None:
    """The one that a name such as train2017, obj_Validation_data or test_labels speaks of."""
    words = set(_words(name))
    named = [split for split in SPLITS if words & _WORDS[split]]
    return named[0] if len(named) == 1 else None


def split_named(name: str) -> str | None:
    """The one that is all of a name, such as val or train2017. In a darknet set, only that counts."""
    word = name.lower().rstrip("0123456789")
    return split_in(word) if word.isalpha() and word not in ("trainval", "eval") else None


def split_of(folders: Sequence[str]) -> str | None:
    """That of the innermost folder whose name ends in one: chess_test and test_images, but not test tubes."""
    for folder in reversed(folders):
        words = [word for word in _words(folder) if not _FILLERS.fullmatch(word)]
        if words and split_in(words[-1]) and (split := split_in(folder)):
            return split
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())
