"""Files with one item on each line: class names and class maps."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.text import excerpt, read_lines
from pydn.wording import counted

log = logging.getLogger(__name__)

MAX_LIST_BYTES = 1 << 30

_NAMES_FILES = ("classes.txt", "_darknet.labels", "labels.txt")


def is_names_file(path: Path) -> bool:
    return path.suffix.lower() == ".names" or path.name.lower() in _NAMES_FILES


def read_names(path: Path, classes: int | None = None, *, may_have_more: bool = False) -> list[str]:
    """Class names in the order of their ids. If `classes` is given, there must be that many.

    With `may_have_more`, the first ones count: darknet's ImageNet list has 21,842 names for 1000 classes.
    """
    lines = read_lines(path, "a names file")
    if may_have_more and classes and len(lines) > classes == lines[classes - 1].number:
        log.warning("%s: as in darknet, the first %d of its %d names are used.", path, classes, len(lines))
        lines = lines[:classes]
    if not lines:
        raise PydnError("this names file is empty", path=path, fix="Write one class name on each line.")
    if classes is None or len(lines) == classes:
        return [line.text for line in lines]
    if lines[-1].number == classes:
        # darknet counts blank lines, and some models leave them for class ids that their data never uses.
        named = dict(lines)
        gap = next(number for number in range(1, classes) if number not in named)
        log.warning("%s:%d: each blank line is taken for a class that goes by its number.", path, gap)
        return [named.get(class_id + 1, str(class_id)) for class_id in range(classes)]
    cause = f"this file has {counted(len(lines), 'name')}, but the network has {counted(classes, 'class')}"
    raise PydnError(cause, path=path, fix="Write one name for each class, one on each line.")


def read_class_map(path: Path, classes: int) -> list[int]:
    """For each class of a dataset, the one of the network's `classes` that stands for it."""
    lines = read_lines(path, "a class map")
    if not lines:
        raise PydnError("this class map is empty", path=path, fix="Write one class number on each line.")
    for number, text in lines:
        if not (text.isdecimal() and len(text) < 10 and int(text) < classes):
            cause = f"expected a class from 0 to {classes - 1}, but found {excerpt(text)}"
            raise PydnError(cause, path=path, line=number)
    return [int(line.text) for line in lines]


def renumbered(first: Sequence[str], second: Sequence[str], *, may_rename: bool = True) -> int | None:
    """The first class on which two lists of names disagree.

    One may go on where the other ends, since labelImg adds classes as they turn up.
    """
    ours, theirs = ([name.casefold() for name in names] for names in (first, second))
    for class_id, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if one != other and (not may_rename or one in theirs or other in ours):
            return class_id
    return None
