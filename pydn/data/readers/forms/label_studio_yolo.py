"""Label Studio's YOLO form: notes.json and classes.txt, beside images/ and labels/."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydn.data.readers.collector import Collector, Form
from pydn.data.readers.darknet_rows import add_label_files
from pydn.data.readers.documents import File, read_json
from pydn.formats.lists import read_names


@dataclass
class _Category:
    id: int
    name: str


@dataclass
class _Notes:
    categories: list[_Category]


def describes(file: File) -> bool:
    is_notes = file.path.name == "notes.json" and (file.path.parent / "labels").is_dir()
    return is_notes and file.has(rb'"categories"')


def read(files: Sequence[Path], found: Collector) -> None:
    """Only notes.json has the classes' numbers, which may have gaps. People rename them in classes.txt."""
    for path in files:
        notes = read_json(path, _Notes, "Label Studio's notes.json", found.on_notice)
        names = dict(sorted((category.id, category.name) for category in notes.categories))
        has_gaps = list(names) != list(range(len(names)))
        renamed = path.with_name("classes.txt")
        if renamed.is_file() and not has_gaps:
            names = dict(enumerate(read_names(renamed)))
        add_label_files(found.folder.files_in(path.parent / "labels"), names, found)


FORM = Form("Label Studio YOLO", describes, read, has_rows=True)
