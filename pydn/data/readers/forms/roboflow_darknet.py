"""Roboflow's darknet form: a folder for each side, with its names in _darknet.labels."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydn.data.readers.collector import Collector, Form
from pydn.data.readers.darknet_rows import add_label_files
from pydn.data.readers.documents import File
from pydn.formats.lists import read_names


def describes(file: File) -> bool:
    return file.path.name == "_darknet.labels"


def read(files: Sequence[Path], found: Collector) -> None:
    """A label file goes by the names in its folder. If that has none at all, it goes by the first."""
    names = {path.parent: dict(enumerate(read_names(path))) for path in files}
    named_otherwise = {path.parent for path in found.folder.others if path.name == "classes.txt"}
    paths = defaultdict(list)
    for path in found.folder.others:
        if path.stem not in found.folder.stems and ".rf." not in path.name:
            continue
        if path.parent in names:
            paths[path.parent].append(path)
        elif path.parent not in named_otherwise:
            paths[files[0].parent].append(path)
    for folder, own in names.items():
        add_label_files(paths[folder], own, found)


FORM = Form("Roboflow darknet", describes, read, has_rows=True)
