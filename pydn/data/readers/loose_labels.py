"""darknet's label files in a set of another form, such as a model's drafts and a person's corrections."""

from collections.abc import Collection, Mapping
from pathlib import Path

from pydn.data.readers.collector import Collector, Form
from pydn.data.readers.darknet_rows import Names, entry_of
from pydn.data.readers.folder import Folder
from pydn.errors import PydnError
from pydn.formats.lists import is_names_file, read_names


def add_loose_labels(
    found: Collector, form: Form, label_files: Mapping[Path, Path], preferred: Collection[Path]
) -> None:
    """Add the label files of the images that an export does not mention, and of those `preferred`.

    They join the export by the names of their classes, so those must be known.
    """
    if not found.entries:
        return
    wanted = (image for image in label_files if image in preferred or image not in found.entries)
    loose = {image: label_files[image] for image in wanted}
    if form.has_rows:
        # In the form's own folders, a label file that it does not mention was left out on purpose.
        own_folders = {entry.origin.parent for own in found.entries.values() for _, entry in own}
        loose = {image: path for image, path in loose.items() if path.parent not in own_folders}
    names = _names_for({path.parent for path in loose.values()}, found.folder)

    for image, path in loose.items():
        if path.parent in names:
            _add(image, path, names[path.parent], form, found)
        elif image in found.entries:
            found.note(f"a darknet label file is not read, since its image has labels in {form.name}", path)
        elif image not in preferred:
            found.note("a darknet label file is not read, since no file names its classes", path)
        else:
            cause = f"no file names this label file's classes, so it cannot join the labels in {form.name}"
            fix = "Put a classes.txt beside it, or keep the labels of only one form in the set."
            found.faults.add_error(PydnError(cause, path=path, fix=fix))


def _names_for(label_folders: Collection[Path], folder: Folder) -> dict[Path, Names]:
    """Return the names in the nearest file at or above each folder. Tools keep classes.txt up to date."""
    files = sorted(filter(is_names_file, folder.others), key=lambda path: path.name == "classes.txt")
    file_in = {path.parent: path for path in files}
    names: dict[Path, Names] = {}
    for inner in label_folders:
        nearest = next((file_in[parent] for parent in (inner, *inner.parents) if parent in file_in), None)
        if nearest:
            names[inner] = dict(enumerate(read_names(nearest)))
    return names


def _add(image: Path, path: Path, names: Names, form: Form, found: Collector) -> None:
    """Add a label file in place of any labels that the export has for its image, but on the same side."""
    displaced = found.entries.pop(image, [])
    if displaced:
        found.note(f"an image's darknet label file is read in place of its labels in {form.name}", path)
    if entry := entry_of(path, names, found, stated=None):
        sides = {old.side for _, old in displaced} or {None}
        found.entries[image] = [(0, entry._replace(side=side)) for side in sides]
