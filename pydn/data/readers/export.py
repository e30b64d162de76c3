"""An export in the shape that the making of a project still takes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydn.data.faults import Faults, by_kind
from pydn.data.labels import Labels
from pydn.data.readers import archive
from pydn.data.readers.darknet import find_label_files
from pydn.data.readers.exports import read_export_in, read_named_export
from pydn.data.readers.folder import Folder
from pydn.files.reading import exists, missing


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    split: str | None
    boxes: Labels
    ignored: Labels


@dataclass(frozen=True)
class Export:
    form: str
    folder: Path
    names: list[str]
    images: list[LabelledImage]
    notices: list[str]
    image_files: list[Path]
    label_files: list[Path]


def unpack(path: Path, store: Path) -> Path:
    return archive.unpack(path, store, Faults())


def read_export(source: Path, store: Path, _: object, skips: Callable[[Path], bool]) -> Export | None:
    if not exists(source):
        raise missing(source, "a folder of labelled images, a zip, or the file that describes a set")
    if source.is_dir() or archive.is_zip(source):
        is_zip = archive.is_zip(source)
        root = unpack(source, store) if is_zip else source
        folder = Folder(root, store, Faults(), (lambda path: False) if is_zip else skips, is_closed=is_zip)
        dataset = read_export_in(folder, find_label_files(folder))
        if dataset is None:
            return None
    else:
        dataset = read_named_export(source, store, skips)
        folder = Folder(dataset.root, store, Faults(), skips)
    if dataset.faults.errors:
        raise dataset.faults.as_one(None)
    images = [LabelledImage(one.image, one.side, one.labels, one.ignored) for one in dataset.samples]
    notices = [str(first) for first, *_ in by_kind(dataset.faults.notices)]
    return Export(dataset.form, dataset.root, dataset.names, images, notices, folder.images, folder.others)
