"""CVAT's "YOLO 1.1": obj.names, beside a folder such as obj_train_data/ for each subset."""

from collections.abc import Sequence
from pathlib import Path

from pydn.data.readers.collector import Collector, Form
from pydn.data.readers.darknet_rows import add_label_files
from pydn.data.readers.documents import File
from pydn.formats.lists import read_names

_SUBSETS = "obj_*_data"


def describes(file: File) -> bool:
    return file.path.name in ("obj.data", "obj.names") and any(file.path.parent.glob(_SUBSETS))


def read(files: Sequence[Path], found: Collector) -> None:
    for root in dict.fromkeys(path.parent for path in files):
        names = dict(enumerate(read_names(root / "obj.names")))
        paths = [path for subset in root.glob(_SUBSETS) for path in found.folder.files_in(subset)]
        add_label_files(paths, names, found)


FORM = Form("CVAT YOLO", describes, read, has_rows=True)
