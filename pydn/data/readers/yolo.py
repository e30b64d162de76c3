"""The forms with a darknet label file for each image and a file of names: CVAT, Roboflow, Label Studio."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydn.data.label_rows import Meaning, meaning_in_file, meanings
from pydn.data.labels import box_of, meant, row_numbers
from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.documents import marks_in, read_json
from pydn.data.readers.shapes import LabelShape, around
from pydn.errors import PydnError
from pydn.files.text import read_lines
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
    """A label file's boxes. A fraction has no thousands, so its comma is a decimal one."""
    rows, shapes = [], []
    with found.reading(path):
        for line, text in read_lines(path, "a label file"):
            with found.reading(path, line):
                rows += [(line, row) for row in row_numbers(text.replace(",", "."))]
    usual, notify = meaning_in_file(row[1:] for _, row in rows), partial(found.note, path=path)
    for line, (class_id, *numbers) in rows:
        with found.reading(path, line):
            coordinates = numbers[:4] if has_key_points and numbers[4:] else _meant(numbers, usual, notify)
            x, y, w, h = box_of(coordinates, notify)
            shapes.append(around(_name(class_id, names), (x - w / 2, x + w / 2), (y - h / 2, y + h / 2)))
    return shapes


def _meant(numbers: list[float], usual: Meaning, notify: Callable[[str], None]) -> list[float]:
    """Unlike in a darknet set, a row that nothing decides is a polygon, unless it ends as a track's does."""
    if len(numbers) > 6 and len(numbers) % 2 and not meanings(numbers):
        return numbers[:-1]  # a polygon, and its track's id
    is_polygon = usual is Meaning.EITHER and numbers[5:] != [1]
    return meant(numbers, Meaning.POLYGON if is_polygon else usual, notify)


def _name(class_id: float, names: Names) -> str:
    if not class_id.is_integer() or int(class_id) not in names:
        fix = f"The set's {len(names)} classes are numbered from {min(names, default=0)}."
        raise PydnError(f"class {class_id:g} has no name", fix=fix)
    return names[int(class_id)]
