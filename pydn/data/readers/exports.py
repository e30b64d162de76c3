"""Choosing the form in which an export is read, and reading it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydn.data.dataset import Dataset
from pydn.data.drafts import is_draft
from pydn.data.faults import Faults
from pydn.data.label_rows import KIND
from pydn.data.readers.assembly import assemble
from pydn.data.readers.collector import Collector, Form
from pydn.data.readers.darknet import find_label_files
from pydn.data.readers.documents import File
from pydn.data.readers.folder import Folder, root_of
from pydn.data.readers.forms import FORMS, form_of
from pydn.data.readers.leftovers import note_empty_files, other_form
from pydn.data.readers.loose_labels import add_loose_labels
from pydn.errors import PydnError
from pydn.files.text import ignore_notice, read_lines


def read_named_export(source: Path, store: Path, skips: Callable[[Path], bool]) -> Dataset:
    """Read the set that a file describes. A file about one image stands for all that are like it."""
    path = source.parent.resolve() / source.name
    form = form_of(File(path))
    if form is None:
        raise other_form("this file does not describe a set of labelled images", path)
    folder = Folder(root_of(path), store, Faults(), skips)
    files = [other for other in folder.others if form.describes(File(other))] if form.is_per_image else [path]
    found = _collect(form, files, folder)
    add_loose_labels(found, form, find_label_files(folder), preferred=())
    return assemble(found, form.name)


def read_export_in(folder: Folder, label_files: Mapping[Path, Path]) -> Dataset | None:
    """Read a folder in the first form that it has. Return None if that adds nothing to its `label_files`.

    A person's darknet label file comes before the other forms, since it was converted from them, and may have
    been edited since. A draft comes after them.
    """
    described = _described(folder)
    if not described:
        return None
    (form, files), *others = described.items()
    by_people = set() if form.has_rows else _labelled_by_people(label_files)
    if by_people and len(by_people) == len(folder.images):
        return None

    found = _collect(form, files, folder)
    with_boxes = {image for image, own in found.entries.items() if any(entry.shapes for _, entry in own)}
    if by_people and with_boxes <= by_people:
        return None
    if label_files and not (form.has_rows or found.entries or found.faults.errors):
        return None  # there are only drafts
    for other, unread in [] if form.has_rows else others:
        found.note(f"labels in a second form, {other.name}, are not read unless one is named", unread[0])
    add_loose_labels(found, form, label_files, preferred=by_people)
    return assemble(found, form.name)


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


def _labelled_by_people(label_files: Mapping[Path, Path]) -> set[Path]:
    images = set(label_files)
    for image, path in label_files.items():
        with suppress(PydnError):  # whoever reads its boxes will report it
            if is_draft([line.text for line in read_lines(path, KIND, on_notice=ignore_notice)]):
                images.remove(image)
    return images


def _collect(form: Form, files: Sequence[Path], folder: Folder) -> Collector:
    found = Collector(folder)
    note_empty_files(folder, found.faults)
    form.read(files, found)
    return found
