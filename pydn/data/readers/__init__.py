"""What labelling tools export: the table of forms, and the one function that reads any of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydn.data.readers import coco, labelme, tensorflow_csv, ultralytics, voc, yolo
from pydn.data.readers.archive import is_zip, unpack
from pydn.data.readers.collector import Collector
from pydn.data.readers.export import Export, LabelledImage, Notice
from pydn.data.readers.folder import LABEL_FOLDER, Folder
from pydn.errors import PydnError
from pydn.files.reading import exists, missing

__all__ = ["FORMS", "Export", "LabelledImage", "Notice", "is_zip", "read_export", "root_of", "unpack"]


class Form(NamedTuple):
    name: str
    describes: Callable[[Path], bool]  # whether this is one of the files that `read` takes
    read: Callable[[Sequence[Path], Collector], None]
    has_rows: bool = False  # its boxes are in darknet's label files
    is_per_image: bool = False  # each file that describes it is about one image


FORMS = (  # of two in one folder, the earlier is read
    Form("Ultralytics YOLO", ultralytics.describes, ultralytics.read, has_rows=True),
    Form("CVAT YOLO", yolo.describes_cvat, yolo.read_cvat, has_rows=True),
    Form("Roboflow darknet", yolo.describes_roboflow, yolo.read_roboflow, has_rows=True),
    Form("Label Studio YOLO", yolo.describes_label_studio, yolo.read_label_studio, has_rows=True),
    Form("COCO JSON", coco.describes, coco.read),
    Form("Pascal VOC", voc.describes, voc.read, is_per_image=True),
    Form("LabelMe", labelme.describes, labelme.read, is_per_image=True),
    Form("TensorFlow CSV", tensorflow_csv.describes, tensorflow_csv.read),
)

_Found = list[tuple[Form, list[Path]]]


def read_export(
    source: Path,
    store: Path,
    is_image: Callable[[Path], bool],
    skips: Callable[[Path], bool] = lambda path: False,
) -> Export | None:
    """The labelled images of a folder, a zip, or the file that describes a set.

    It is None for a folder or zip in none of the forms, such as a darknet set or a folder for each class.
    Only `store` is written to: it takes a zip's files, and images that exist only inside their label files.
    Files and folders that it `skips` are no part of the set.
    """
    if not exists(source):
        raise missing(source, "a folder of labelled images, a zip, or the file that describes a set")
    if is_zip(source):
        folder = Folder(unpack(source, store), store, is_image, is_closed=True)
        found = _forms_in(folder)
    elif source.is_dir():
        folder = Folder(source, store, is_image, skips)
        found = _forms_in(folder)
    else:
        file = source.parent.resolve() / source.name
        form = _form_of(file)
        folder = Folder(root_of(file), store, is_image, skips)
        found = [(form, list(filter(form.describes, folder.files)) if form.is_per_image else [file])]
    if not found:
        return None

    (form, files), *others = found
    collector = Collector(folder)
    for other, unread in others:
        collector.note(f"labels in a second form, {other.name}, are not read unless one is named", unread[0])
    suffixes = {file.suffix for file in files}
    for path in (path for path in folder.files if path.suffix in suffixes and path.is_file()):
        if not path.stat().st_size:
            collector.note("an empty file is left out", path)
    form.read(files, collector)
    return collector.export(form.name, source)


def root_of(file: Path) -> Path:
    """The folder of the set that a file describes."""
    folder = file.parent.resolve()
    return folder.parent if LABEL_FOLDER.fullmatch(folder.name) else folder


def _form_of(file: Path) -> Form:
    if form := next((form for form in FORMS if form.describes(file)), None):
        return form
    fix = f"Name the set's folder, or a file in one of these forms: {', '.join(f.name for f in FORMS)}."
    raise PydnError("this file does not describe a set of labelled images", path=file, fix=fix)


def _forms_in(folder: Folder) -> _Found:
    """Where the images have darknet's label files, other forms are what those were converted from."""
    stems = {image.stem for image in folder.images}
    texts = [path for path in folder.files if path.suffix.lower() == ".txt"]
    labelled = stems & {path.stem for path in texts}

    def described(has_rows: bool) -> _Found:
        forms = (form for form in FORMS if form.has_rows == has_rows)
        return [(form, files) for form in forms if (files := list(filter(form.describes, folder.files)))]

    # A YAML file beside a folder for each class describes a classifier's set.
    has_rows = labelled or not stems or any("labels" in folder.folders_to(path) for path in texts)
    if has_rows and (found := described(has_rows=True)):
        return found[:1]
    if labelled and 2 * len(labelled) >= len(stems):
        return []
    found = described(has_rows=False)
    return [(form, files) for form, files in found if not labelled >= {file.stem for file in files}]
