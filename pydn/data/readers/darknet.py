"""darknet's own form: a label file for each image, a file of names, and perhaps a list for each side."""

from collections.abc import Mapping
from pathlib import Path

from pydn.data.dataset import Dataset, Sample, numbered_name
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
        side = listed.get(image)
        if side is None:
            side = side_of(folder.folders_to(image))
            side = None if side in lists else side  # a list says all that is on its side
        errors_before = len(faults.errors)
        path = label_files.get(image)
        if path is None and image in listed:
            with faults.collecting():
                path = label_path(image)

        if path:
            labels, is_draft = read_label_file(path, most_classes, faults)
            if len(labels) or len(faults.errors) == errors_before:
                samples.append(Sample(image, labels, side=side, label_file=path, is_draft=is_draft))
        elif image not in listed:
            unlabelled.append(image)
        elif len(faults.errors) == errors_before:
            faults.note("a listed image has no label file, so it is taken to show no objects", image)
            samples.append(Sample(image, NO_LABELS, side=side))

    faults.drop_repeats()
    if faults.errors and not any(len(sample.labels) for sample in samples):
        first = faults.errors[0]
        raise (
            other_form(first.cause, first.path, first.line)
            if first.fix == FORMAT
            else faults.as_one(fix=None)
        )
    note_left_out(
        unlabelled, "images that have no label", faults, "An empty label file marks one without objects."
    )
    note_unused_box_files(folder, label_files, lists.values())

    dataset = Dataset(
        names,
        samples,
        faults=faults,
        root=folder.root,
        names_file=names_file,
        lists=lists,
        unlabelled=unlabelled,
    )
    names += map(numbered_name, range(len(names), len(dataset.counts())))
    return dataset
