"""What pydn puts into a project's folder, which is no part of a set that shares the folder."""

import re
from pathlib import Path

from pydn.data.home import RECORD, checksum, record_in
from pydn.data.labels import label_files
from pydn.data.readers import is_zip, root_of
from pydn.data.record import Record
from pydn.files.reading import exists
from pydn.formats.checkpoint_names import THRESHOLDS
from pydn.models.project_folder import is_data_set
from pydn.vision.images import is_image

BACKUP = "backup"
CONVERTED = "converted"  # images that darknet cannot use where they are, each with a label file
LINKS = "links"  # through which darknet finds labels/ beside images/
STORE = "pydn-source"  # what a zip or a label file held

_OUTPUT_FOLDERS = (BACKUP, LINKS, "results", "report")
_PICTURE_OF_A_RUN = re.compile(r"chart(_.*)?\.png|aug_\d+\.jpg|predictions\.jpg")


def default_folder(source: Path) -> Path:
    """Where a project goes: in a set's own folder, or for a zip or a file in the working directory."""
    if not (exists(source) and source.is_file()):
        return source
    name = source.name if is_zip(source) else root_of(source).name
    return Path(f"{name.partition('.')[0] or 'new'}-project")


class OwnFiles:
    """Tells the files that pydn has written from a set's, in the project at `root` and in any other."""

    def __init__(self, root: Path, names: set[str]) -> None:
        """`names` are those of the project's lists, .data file and names file."""
        self._root = root
        self._names = {root: names | {RECORD, STORE}}

    def __call__(self, path: Path) -> bool:
        return self.holds(path.parent, path.name)

    def holds(self, folder: Path, name: str) -> bool:
        """Whether a file or subfolder of this folder is pydn's. Only a few names need a look at the disk."""
        if folder not in self._names:
            record = record_in(folder)
            self._names[folder] = _written_in(folder, record) if record else {STORE}
        if name in self._names[folder] or (name == self._root.name and folder == self._root.parent):
            return True
        if name in _OUTPUT_FOLDERS:
            return self._is_project(folder) and not _has_photos(folder / name)
        if name.endswith((".cfg", ".weights", THRESHOLDS)):
            return True
        return bool(_PICTURE_OF_A_RUN.fullmatch(name)) and self._is_picture_of_a_run(folder / name)

    def _is_project(self, folder: Path) -> bool:
        return folder == self._root or is_data_set(folder)

    def _is_picture_of_a_run(self, image: Path) -> bool:
        return self._is_project(image.parent) and not label_files(image)


def _written_in(folder: Path, record: Record) -> set[str]:
    """What pydn wrote in another project. Once the user has edited its lists, they count as the set's."""
    lists = {name: mark for name, mark in record.lists.items() if name.endswith(".txt")}
    paths = {folder / name: mark for name, mark in lists.items() if (folder / name).is_file()}
    is_edited = any(checksum(path.read_bytes()) != mark for path, mark in paths.items())
    return {RECORD, STORE, CONVERTED, record.data, *([] if is_edited else lists)}


def _has_photos(folder: Path) -> bool:
    """A classifier may well have a class called `results`."""
    return any(is_image(path) and not _PICTURE_OF_A_RUN.fullmatch(path.name) for path in folder.glob("*"))
