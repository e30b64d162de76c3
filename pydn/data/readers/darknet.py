"""darknet's own form: a label file for each image, a file of names, and perhaps a list for each side."""

from collections.abc import Mapping
from pathlib import Path

from pydn.data.dataset import Dataset, Sample, Side, numbered_name
from pydn.data.faults import Faults
from pydn.data.label_rows import FORMAT
from pydn.data.labels import NO_LABELS, LabelFinder, label_path, read_label_file
from pydn.data.readers.folder import Folder
from pydn.data.readers.leftovers import note_left_out, note_unused_box_files, other_form
from pydn.data.readers.lists import listed_sides, own_lists
from pydn.data.readers.names import choose_names_file
from pydn.data.readers.splits import side_of
from pydn.errors import PydnError
from pydn.formats.lists import read_names
from pydn.progress import tracked

MOST_UNNAMED_CLASSES = 1000


def find_label_files(folder: Folder) -> dict[Path, Path]:
    """Return the label file of each image that has one. An image with two that differ is an error."""
    finder = LabelFinder()
    label_files = {}
    for image in folder.images:
        try:
            if path := finder.find(image):
                label_files[image] = path
        except PydnError as error:
            folder.faults.add_error(error)
    return label_files


def read_darknet(folder: Folder, label_files: Mapping[Path, Path], classes: int) -> Dataset:
    """Read a set whose labels may use `classes` classes, even if it names fewer."""
    faults = folder.faults
    lists = own_lists(folder)
    listed = listed_sides(lists, folder)
    names_file = choose_names_file(folder, {path.parent for path in label_files.values()})
    names = read_names(names_file) if names_file else []
    most_classes = max(len(names) or MOST_UNNAMED_CLASSES, classes)

    samples = []
    unlabelled = []
    for image in tracked(dict.fromkeys([*folder.images, *listed]), "image", "reading labels"):
        if image not in label_files and image not in listed:
            unlabelled.append(image)
            continue
        side = listed.get(image) or _side_by_folder(image, folder, lists)
        if sample := _sample(image, label_files.get(image), side, most_classes, faults):
            samples.append(sample)

    faults.drop_repeats()
    if faults.errors and not any(len(sample.labels) for sample in samples):
        raise _why_no_boxes(faults)
    hint = "An empty label file marks one without objects."
    note_left_out(unlabelled, "images that have no label", faults, hint)
    note_unused_box_files(folder, label_files, lists.values())

    classes_used = len(Dataset([], samples).counts())
    return Dataset(
        [*names, *map(numbered_name, range(len(names), classes_used))],
        samples,
        faults=faults,
        root=folder.root,
        names_file=names_file,
        lists=lists,
        unlabelled=unlabelled,
    )


def _side_by_folder(image: Path, folder: Folder, lists: Mapping[Side, Path]) -> Side | None:
    """A side that has a list holds only the images in that list, whatever their folders are called."""
    side = side_of(folder.folders_to(image))
    return None if side in lists else side


def _sample(image: Path, path: Path | None, side: Side | None, classes: int, faults: Faults) -> Sample | None:
    """Read an image's sound rows. Return None if it has only bad ones."""
    try:
        path = path or label_path(image)  # a list may name an image outside the set's folder
    except PydnError as error:
        faults.add_error(error)
        return None
    if path is None:
        faults.note("a listed image has no label file, so it is taken to show no objects", image)
        return Sample(image, NO_LABELS, side=side)
    errors_before = len(faults.errors)
    labels, is_draft = read_label_file(path, classes, faults)
    if len(faults.errors) > errors_before and not len(labels):
        return None
    return Sample(image, labels, side=side, label_file=path, is_draft=is_draft)


def _why_no_boxes(faults: Faults) -> PydnError:
    """If not one row is five numbers, the files are in another form, such as KITTI's."""
    first = faults.errors[0]
    if first.fix == FORMAT:
        return other_form(first.cause, first.path, first.line)
    return faults.as_one(fix=None)
