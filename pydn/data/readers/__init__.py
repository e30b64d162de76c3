"""Reading labelled images in any form. `read_dataset` is the one way in."""

from collections.abc import Callable
from pathlib import Path

from pydn.data.dataset import Dataset
from pydn.data.faults import Faults
from pydn.data.readers.archive import is_zip, unpack
from pydn.data.readers.class_folders import read_class_folders
from pydn.data.readers.darknet import find_label_files, read_darknet
from pydn.data.readers.exports import read_export_in, read_named_export
from pydn.data.readers.folder import Folder, root_of
from pydn.data.readers.leftovers import note_other_files, refuse_other_forms
from pydn.errors import PydnError
from pydn.files.reading import exists, missing

__all__ = ["is_zip", "read_dataset", "root_of"]


def read_dataset(
    source: Path, store: Path, skips: Callable[[Path], bool] = lambda path: False, *, classes: int = 0
) -> Dataset:
    """Read the labelled images of a folder, a zip, or the file that describes a set.

    Only `store` is written to: it takes a zip's files, and images that exist only inside their label files.
    The files and folders that `skips` accepts are no part of the set. `classes` is the number of classes in
    the project that the set is for, if that exists already: its label files may use them all, and it may
    hold only one of them.

    A bad label is left out, and is among the data set's errors. An error is raised only if nothing is left.
    """
    if not exists(source):
        raise missing(source, "a folder of labelled images, a zip, or the file that describes a set")
    faults = Faults()
    if is_zip(source):
        folder = Folder(unpack(source, store, faults), store, faults, is_closed=True)
    elif source.is_dir():
        folder = Folder(source, store, faults, skips)
    elif source.suffix.lower() == ".data":
        folder = Folder(source.parent, store, faults, skips)
    else:
        return read_named_export(source, store, skips)

    label_files = find_label_files(folder)
    if export := read_export_in(folder, label_files):
        return export
    if not folder.images:
        refuse_other_forms(folder)
        note_other_files(folder)
        faults.settle()
        raise PydnError("there are no images in this folder", path=source)
    note_other_files(folder)
    if label_files:
        return read_darknet(folder, label_files, classes)
    refuse_other_forms(folder)
    return read_class_folders(folder, may_have_one=classes > 0)
