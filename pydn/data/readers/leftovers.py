"""The files of a set that no reader takes. None that looks like data is passed over in silence."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from pydn.data.faults import Faults
from pydn.data.readers.documents import MAX_BYTES
from pydn.data.readers.folder import Folder
from pydn.data.readers.forms import FORMS
from pydn.errors import PydnError
from pydn.files.reading import read_at_most, reading
from pydn.files.text import searchable
from pydn.formats.lists import is_names_file

_JSON_BOXES = re.compile(
    rb'"(bbox|box2d|bounding_?[bB]ox(es)?|shapes|regions|rectanglelabels|xmin|coordinates)"\s*:'
)
_ROWS_OF_BOXES = re.compile(
    rb"^.{0,200}?(?:(?:^|[ ,\t]+)-?[\d.]+){4}[ ,\t]*(?:[\w-]+ ?\d?)?\r?$", re.MULTILINE
)
_TABLE_OF_BOXES = re.compile(rb"\A.*(x_?min|bbox|\bx1\b|region_shape)", re.IGNORECASE)
_BOXES = {
    ".xml": re.compile(rb"<(bndbox|robndbox|box|polygon)\b"),
    ".txt": _ROWS_OF_BOXES,
    **dict.fromkeys([".csv", ".tsv"], _TABLE_OF_BOXES),
    **dict.fromkeys([".json", ".jsonl", ".ndjson", ".labels", ".vott", ".manifest"], _JSON_BOXES),
}
_TEXT_SNIFFED = 4096  # bytes of a .txt file. In the others, boxes may come after much else
_EXPORTS = {".json", ".xml", ".csv", ".tsv", ".yaml", ".yml"}
_OTHER_LABELS = {*_BOXES, ".mat", ".parquet", ".record", ".tfrecord", ".xls", ".xlsx"}
_NOT_IMAGES = {*_BOXES, "", ".list", ".md", ".yaml", ".yml", ".log", ".py", ".ini", ".db", ".cache", ".html"}
_NOT_IMAGES |= {".data", ".cfg", ".names", ".weights", ".state", ".backup", ".thresholds"}
_WHERE_BOXES_GO = "The boxes of a.jpg go in a.txt, beside it or in labels/, as `class cx cy w h`"


def other_form(cause: str, path: str | os.PathLike[str] | None, line: int | None = None) -> PydnError:
    """Make the error for labels that pydn does not read, which names the forms that it does."""
    forms = ", ".join(form.name for form in FORMS)
    fix = f"Export the labels as one of these: {forms}. Or write darknet's. {_WHERE_BOXES_GO}."
    return PydnError(cause, path=path, line=line, fix=fix)


def refuse_other_forms(folder: Folder) -> None:
    """Raise an error if a folder in which no reader found boxes has some all the same."""
    for path in _box_files(folder.others):
        raise other_form("this file holds boxes, but not in a form that pydn reads", path)


def no_labels(folder: Folder, masks: Sequence[Path]) -> PydnError:
    """Make the error for a folder in which no reader found labels. It names a file that may hold them."""
    if folder.faults.errors:
        return folder.faults.as_one(fix=None)
    if masks:
        return other_form("this image is the mask of another, and pydn does not read masks", masks[0])
    for path in folder.others:
        if _is_empty_export(path):
            cause = "this file is empty, so these images have no labels"
            return PydnError(cause, path=path, fix="Export it again.")
        is_prose = path.name.lower().startswith(("readme", "licen"))
        if path.suffix.lower() in _OTHER_LABELS and not (is_prose or is_names_file(path)):
            cause = "these images have no labels, unless this file has them in a form that pydn cannot read"
            return other_form(cause, path)
    fix = f"{_WHERE_BOXES_GO}; a classifier needs a folder per class."
    return PydnError("these images have no labels", path=folder.root, fix=fix)


def note_left_out(paths: Sequence[Path], what: str, faults: Faults, fix: str | None = None) -> None:
    if paths:
        faults.notices.append(PydnError(f"Left out: {what} ({len(paths):,}, such as {paths[0]})", fix=fix))


def note_empty_files(folder: Folder, faults: Faults) -> None:
    """Note the files that would describe a set, had their export or their download not failed."""
    for path in folder.others:
        if _is_empty_export(path):
            faults.note("an empty file is left out", path)


def _is_empty_export(path: Path) -> bool:
    return path.suffix.lower() in _EXPORTS and path.is_file() and not path.stat().st_size


def note_other_files(folder: Folder) -> None:
    """Note the files that may be pictures of a kind that pydn does not read, or a failed export."""
    others = [path for path in folder.others if path.suffix.lower() not in _NOT_IMAGES]
    note_left_out(others, "files that are not images of a kind that pydn reads", folder.faults)
    note_empty_files(folder, folder.faults)


def note_unused_box_files(folder: Folder, label_files: Mapping[Path, Path], lists: Collection[Path]) -> None:
    """Note the files of boxes that a darknet set does not use, but not an a.xml that a.txt was made from."""
    used = {*label_files.values(), *lists}
    stems = {image.stem for image in label_files}
    spare = [path for path in folder.others if path not in used]
    unread = [path for path in spare if path.suffix.lower() == ".txt" or path.stem not in stems]
    note_left_out(list(_box_files(unread)), "box files that are no image's label file", folder.faults)


def _box_files(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield the files that hold boxes in the form of any labelling tool."""
    for path in paths:
        suffix = path.suffix.lower()
        if suffix in _BOXES and not is_names_file(path) and path.is_file():
            with reading(path, "a data set's file") as file:
                data = read_at_most(file, _TEXT_SNIFFED if suffix == ".txt" else MAX_BYTES)
            if _BOXES[suffix].search(searchable(data)):
                yield path
