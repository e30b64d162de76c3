"""The forms with a darknet label file for each image and a file of names: CVAT, Roboflow, Label Studio."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydn.data.faults import Faults
from pydn.data.label_rows import Meaning
from pydn.data.labels import read_rows as read_label_rows
from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.documents import marks_in, read_json
from pydn.data.readers.shapes import LabelShape, around
from pydn.errors import PydnError
from pydn.formats.lists import read_names

Names = Mapping[int, str]

_CVAT_FOLDERS = "obj_*_data"


@dataclass
class _YoloCategory:
    id: int
    name: str


@dataclass
class _Notes:
    categories: list[_YoloCategory]


def describes_cvat(path: Path) -> bool:
    return path.name in ("obj.data", "obj.names") and any(path.parent.glob(_CVAT_FOLDERS))


def read_cvat(files: Sequence[Path], found: Collector) -> None:
    for root in dict.fromkeys(path.parent for path in files):
        names = dict(enumerate(read_names(root / "obj.names")))
        labels = (path for folder in root.glob(_CVAT_FOLDERS) for path in found.folder.files_in(folder))
        _read_labels(labels, names, found)


def describes_roboflow(path: Path) -> bool:
    return path.name == "_darknet.labels"


def read_roboflow(files: Sequence[Path], found: Collector) -> None:
    names = {path.parent: dict(enumerate(read_names(path))) for path in files}
    stems = {image.stem for image in found.folder.images}
    labels = defaultdict(list)  # by the folder of their names
    for path in found.folder.files:
        if path.stem in stems or ".rf." in path.name:
            labels[path.parent if path.parent in names else files[0].parent].append(path)
    for folder, own in names.items():
        _read_labels(labels[folder], own, found)


def describes_label_studio(path: Path) -> bool:
    is_notes = path.name == "notes.json" and (path.parent / "labels").is_dir()
    return is_notes and bool(marks_in(path, (".json",), rb'"categories"'))


def read_label_studio(files: Sequence[Path], found: Collector) -> None:
    """Only notes.json has the classes' numbers, which may have gaps. People rename them in classes.txt."""
    for path in files:
        categories = read_json(path, _Notes, "Label Studio's notes.json").categories
        names = dict(sorted((category.id, category.name) for category in categories))
        if (listed := path.with_name("classes.txt")).is_file() and list(names) == list(range(len(names))):
            names = dict(enumerate(read_names(listed)))
        _read_labels(found.folder.files_in(path.parent / "labels"), names, found)


def _read_labels(paths: Iterable[Path], names: Names, found: Collector) -> None:
    found.declare(names.values())
    for path in sorted(paths):
        if path.suffix.lower() == ".txt" and path.name != "classes.txt":
            found.add(path.stem, Entry(path, read_rows(path, names, found), is_in_pixels=False))


def read_rows(path: Path, names: Names, found: Collector, has_key_points: bool = False) -> list[LabelShape]:
    faults, shapes = Faults(), []
    rows, _ = read_label_rows(path, faults, Meaning.BOX if has_key_points else Meaning.POLYGON)
    for notice in faults.notices:
        found.note(notice.cause, path)
    for error in faults.errors:
        with found.reading(path):
            raise error
    for line, class_id, (x, y, w, h) in rows:
        with found.reading(path, line):
            shapes.append(around(_name(class_id, names), (x - w / 2, x + w / 2), (y - h / 2, y + h / 2)))
    return shapes


def _name(class_id: float, names: Names) -> str:
    if not class_id.is_integer() or int(class_id) not in names:
        fix = f"The set's {len(names)} classes are numbered from {min(names, default=0)}."
        raise PydnError(f"class {class_id:g} has no name", fix=fix)
    return names[int(class_id)]
