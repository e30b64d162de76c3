"""What the forms share that keep their boxes in darknet's label files, and their names elsewhere."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydn.data.label_rows import Meaning
from pydn.data.labels import read_rows
from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.shapes import centred
from pydn.errors import PydnError

Names = Mapping[int, str]


def add_label_files(paths: Iterable[Path], names: Names, found: Collector) -> None:
    """Add each label file among `paths` to the image of the same name."""
    found.declare(names.values())
    for path in sorted(paths):
        is_label_file = path.suffix.lower() == ".txt" and path.name != "classes.txt"
        if is_label_file and (entry := entry_of(path, names, found)):
            found.add(path.stem, entry)


def entry_of(
    path: Path, names: Names, found: Collector, stated: Meaning | None = Meaning.POLYGON
) -> Entry | None:
    """Read a label file's sound rows. Return None if it has only bad ones."""
    errors_before = len(found.faults.errors)
    rows, is_draft = read_rows(path, found.faults, stated)
    shapes = []
    for line, class_id, box in rows:
        with found.faults.collecting(path, line):
            shapes.append(centred(_name(class_id, names), *box))
    if not shapes and len(found.faults.errors) > errors_before:
        return None
    return Entry(path, shapes, is_in_pixels=False, is_draft=is_draft)


def _name(class_id: float, names: Names) -> str:
    if not class_id.is_integer() or int(class_id) not in names:
        fix = f"The set's {len(names)} classes are numbered from {min(names, default=0)}."
        raise PydnError(f"class {class_id:g} has no name", fix=fix)
    return names[int(class_id)]
