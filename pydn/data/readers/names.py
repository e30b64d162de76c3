"""A set's files of class names, which tools write once for each folder, and not always alike."""

import re
from collections.abc import Collection
from itertools import combinations
from pathlib import Path

from pydn.data.dataset import numbered_name
from pydn.data.readers.folder import Folder
from pydn.data.readers.shapes import class_name
from pydn.errors import OnError, PydnError
from pydn.files.text import read_lines
from pydn.formats.lists import is_names_file, read_names, renumbered

BACKGROUND = frozenset({"background", "_background_", "__background__", "__ignore__"})

_CLASS_LIST = re.compile(
    r"(classes|class_?names|class_list|labels|label_?map|label_list)\.txt|.*\.(names|pbtxt)"
)
_PROTOBUF_NAME = re.compile(r"""\bname\s*:\s*(["'])(.*?)\1""")
_CVAT_COLOUR = re.compile(r":(\d+,\d+,\d+)?:.*:.*")  # name:colour:parts:actions


def choose_names_file(folder: Folder, label_folders: Collection[Path]) -> Path | None:
    """Return the file of names that holds for the labels in all of `label_folders`.

    A folder's labels go by the nearest file at or above it. One that is higher up may rename their classes,
    but it is an error if any two number them otherwise.
    """
    files = sorted(filter(is_names_file, folder.others), key=lambda path: _rank(folder.root, path))
    above = {parent for inner in label_folders for parent in (inner, *inner.parents)}
    files = [path for path in files if path.parent in above] or files[:1]
    if len(files) < 2:
        return next(iter(files), None)

    names = {path: read_names(path) for path in files}
    files = [path for path in files if not _are_only_numbers(names[path])] or files
    first_in = {path.parent: path for path in reversed(files)}
    nearest = set()
    for inner in label_folders:
        own = (first_in[parent] for parent in (inner, *inner.parents) if parent in first_in)
        nearest.add(next(own, files[0]))

    # Of many folders, most have the same names, and each needs comparing only once.
    unlike = {(tuple(names[path]), path in nearest): path for path in reversed(files)}
    for first, second in combinations(sorted(unlike.values(), key=files.index), 2):
        class_id = renumbered(names[first], names[second], may_rename=not {first, second} <= nearest)
        if class_id is not None:
            here, there = names[second][class_id], names[first][class_id]
            cause = f"class {class_id} is {here} here, but {there} in {first}"
            fix = "Number the classes alike in all label files, and keep only the names that fit them."
            raise PydnError(cause, path=second, fix=fix)
    candidates = [path for path in files if path in nearest or path == files[0]]
    return max(candidates, key=lambda path: len(names[path]))


def _rank(root: Path, path: Path) -> tuple[int, bool, bool]:
    """The file nearest the top comes first, and a .names file before the others."""
    return len(path.parts), path.suffix.lower() != ".names", path.stem != root.name


def _are_only_numbers(names: list[str]) -> bool:
    return names == [numbered_name(class_id) for class_id in range(len(names))]


def listed_classes(folder: Folder, used: Collection[str], on_notice: OnError) -> list[str]:
    """Return the classes of the list that has most of those `used`, without any unused background class."""
    lists = [_classes(path, on_notice) for path in folder.others if _CLASS_LIST.fullmatch(path.name.lower())]
    lists = [names for names in lists if not set(names).isdisjoint(used)]
    best = max(lists, key=lambda names: len(set(names).intersection(used)), default=[])
    return [name for name in best if name in used or name.lower() not in BACKGROUND]


def _classes(path: Path, on_notice: OnError) -> list[str]:
    lines = read_lines(path, "a list of classes", on_notice=on_notice)
    texts = [line.text for line in lines if not line.text.startswith("# ")]
    if path.suffix.lower() == ".pbtxt":
        return [class_name(name) for _, name in _PROTOBUF_NAME.findall("\n".join(texts))]
    return [class_name(_CVAT_COLOUR.sub("", text)) for text in texts]
