"""Choosing the form in which an export is read, and reading it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pydn.data.dataset import Dataset
from pydn.data.drafts import is_draft
from pydn.data.faults import Faults
from pydn.data.label_rows import KIND
from pydn.data.readers.assembly import assemble
from pydn.data.readers.collector import Collector, Form
from pydn.data.readers.darknet import find_label_files
from pydn.data.readers.darknet_rows import entry_of
from pydn.data.readers.documents import File
from pydn.data.readers.folder import Folder, root_of
from pydn.data.readers.forms import FORMS, form_of
from pydn.data.readers.leftovers import other_form
from pydn.data.readers.matching import Match
from pydn.data.readers.names import names_file_in
from pydn.errors import PydnError
from pydn.files.text import read_lines
from pydn.formats.lists import read_names


def read_named_export(source: Path, store: Path, skips: Callable[[Path], bool]) -> Dataset:
    """Read the set that a file describes. A file about one image stands for all that are like it."""
    path = source.parent.resolve() / source.name
    form = form_of(File(path))
    if form is None:
        raise other_form("this file does not describe a set of labelled images", path)
    folder = Folder(root_of(path), store, Faults(), skips)
    files = [other for other in folder.others if form.describes(File(other))] if form.is_per_image else [path]
    return _finish(_collect(form, files, folder), form, find_label_files(folder))


def read_export_in(folder: Folder, label_files: Mapping[Path, Path]) -> Dataset | None:
    """Read a folder in the first form that it has. Return None if that adds nothing to its `label_files`.

    A form adds nothing if each image in which it has a box has a person's darknet label file too: those were
    converted from it, and may have been edited since.
    """
    described = _described(folder)
    if not described:
        return None
    (form, files), *others = described.items()
    if form.has_rows:
        return _finish(_collect(form, files, folder), form, label_files)

    by_people = {image for image, path in label_files.items() if not _is_draft(path)}
    if by_people and len(by_people) == len(folder.images):
        return None
    found = _collect(form, files, folder)
    with_boxes = {image for image, own in found.entries.items() if any(entry.shapes for _, entry in own)}
    if by_people and with_boxes <= by_people:
        return None
    for other, unread in others:
        found.note(f"labels in a second form, {other.name}, are not read unless one is named", unread[0])
    for image in sorted(by_people & found.entries.keys()):
        found.note(
            f"a darknet label file is not read, since its image has labels in {form.name}", label_files[image]
        )
    return _finish(found, form, label_files)


def _described(folder: Folder) -> dict[Form, list[Path]]:
    """Return the files of each form that a folder has, in the order of `FORMS`."""
    # A YAML file beside a folder for each class describes a classifier's set.
    texts = (path for path in folder.others if path.suffix.lower() == ".txt")
    has_rows = not folder.images or any(
        path.stem in folder.stems or "labels" in folder.folders_to(path) for path in texts
    )
    files: dict[Form, list[Path]] = {form: [] for form in FORMS}
    for path in folder.others:
        if form := form_of(File(path)):
            files[form].append(path)
    return {form: paths for form, paths in files.items() if paths and (has_rows or not form.has_rows)}


def _is_draft(path: Path) -> bool:
    try:
        return is_draft([line.text for line in read_lines(path, KIND, on_notice=lambda notice: None)])
    except PydnError:
        return False  # whoever reads its boxes will report it


def _collect(form: Form, files: Sequence[Path], folder: Folder) -> Collector:
    found = Collector(folder)
    suffixes = {path.suffix for path in files}
    for path in folder.others:
        if path.suffix in suffixes and path.is_file() and not path.stat().st_size:
            found.note("an empty file is left out", path)
    form.read(files, found)
    return found


def _finish(found: Collector, form: Form, label_files: Mapping[Path, Path]) -> Dataset:
    """Make the data set. An image that the export does not mention may have a darknet label file of its own.

    That is how a model's drafts, and a person's corrections of them, join a set in another form. Their
    classes must be named in their own folder.
    """
    if not found.entries:
        return assemble(found, form.name)
    own_folders = {entry.origin.parent for own in found.entries.values() for _, entry in own if form.has_rows}
    loose = {image: path for image, path in label_files.items() if image not in found.entries}
    names_files = {
        folder: names_file_in(folder) for folder in {path.parent for path in loose.values()} - own_folders
    }
    names = {folder: dict(enumerate(read_names(path))) for folder, path in names_files.items() if path}
    for image, path in loose.items():
        if path.parent in names and (entry := entry_of(path, names[path.parent], found, stated=None)):
            found.add(image.name, entry, Match([image]))
        elif path.parent not in names and not form.has_rows:
            found.note(
                "a darknet label file is not read, since no classes.txt in its folder names its classes", path
            )
    return assemble(found, form.name)
