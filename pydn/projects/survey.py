"""What a folder of labelled images holds: its images, its class names and any lists of its own."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydn.data.labels import label_path
from pydn.data.readers.splits import split_named
from pydn.errors import PydnError
from pydn.files.reading import exists, files_under, identity, missing, reading
from pydn.formats.home import checksum, read_record
from pydn.formats.lists import is_names_file
from pydn.models.project_folder import is_data_set
from pydn.projects.converted import is_converted
from pydn.projects.files import BACKUP, LINKS, STORE
from pydn.projects.names import choose_names
from pydn.vision.images import is_image

log = logging.getLogger(__name__)

_PICTURES_OF_A_RUN = re.compile(r"chart(_.*)?\.png|aug_\d+\.jpg|predictions\.jpg")
_BOXES = {
    ".xml": re.compile(rb"<(bndbox|robndbox|box|polygon)\b"),
    ".json": re.compile(rb'"(bbox|box2d|boundingBox|shapes|regions|rectanglelabels|xmin|coordinates)"\s*:'),
    ".csv": re.compile(rb"\A.*(x_?min|bbox|\bx1\b)", re.IGNORECASE),
    ".txt": re.compile(rb"^.{0,200}?(?:(?:^|[ ,\t]+)-?[\d.]+){4}[ ,\t]*(?:[\w-]+ ?\d?)?\r?$", re.MULTILINE),
}
_TEXT_SNIFFED = 4096  # bytes of a .txt file. In the others, boxes may come after much else
_NOT_DATA = {"", ".txt", ".list", ".md", ".json", ".yaml", ".yml", ".log", ".py", ".ini", ".db", ".cache"}
_NOT_DATA |= {".data", ".cfg", ".names", ".labels", ".weights", ".state", ".backup", ".xml", ".csv", ".html"}
_WHERE_BOXES_GO = "The boxes of a.jpg go in a.txt, beside it or in labels/, as `class cx cy w h`"


@dataclass(frozen=True)
class Survey:
    """What was found in a folder of images. Paths are absolute."""

    folder: Path
    project: Path
    images: list[Path]  # those with a label file or, if none has one, those in a class's folder
    labels: dict[Path, Path | None]  # of every image
    has_boxes: bool
    lists: dict[str, Path]
    names: Path | None


def survey(folder: Path, project: Path) -> Survey:
    """Whatever looks like data and is not used gets a notice. `project` is where the project will be."""
    if not exists(folder):
        raise missing(folder, "a folder of images")
    if not folder.is_dir():
        raise PydnError("this is not a folder", path=folder, fix="Name the folder that holds the images.")
    root, project = folder.resolve(), project.resolve()
    files = files_under(root, lambda inner: is_pydns(inner, project))
    labels = {path: label_path(path) for path in files if is_image(path)}
    images = [image for image, label in labels.items() if label or not is_of_a_run(image, root)]
    others = [path for path in files if path.suffix.lower() not in _NOT_DATA and path not in labels]
    warn_left_out(others, "files", "are not images of a kind that pydn reads")
    if not images:
        raise PydnError("there are no images in this folder", path=folder)

    lists, used = _own_lists(root, files), {identity(label) for label in labels.values() if label}
    spare = (path for path in files if path not in lists.values() and not is_names_file(path))
    box_files = [path for path in spare if _is_unused_box_file(path, used)]
    if usable := [image for image in images if labels[image]]:
        hint = " An empty label file marks one without objects."
        warn_left_out([image for image in images if not labels[image]], "images", "have no label", hint)
        _warn_of_boxes(box_files, usable)
    elif box_files:
        cause = "this file holds boxes, but is not an image's label file as darknet reads one"
        fix = f"{_WHERE_BOXES_GO}. For a classifier, move the box files out of {folder}."
        raise PydnError(cause, path=box_files[0], fix=fix)
    else:
        usable = _in_class_folders(images, root)
        if len({image.parent.name for image in usable if not split_named(image.parent.name)}) < 2:
            fix = f"{_WHERE_BOXES_GO}; a classifier needs a folder per class."
            raise PydnError("these images have no labels", path=folder, fix=fix)
        warn_left_out(sorted(set(images) - set(usable)), "images", "are in no class's folder")

    folders = {label.parent for label in labels.values() if label} or {root}
    labels = {image: labels[image] for image in images}
    return Survey(root, project, usable, labels, bool(used), lists, choose_names(root, files, folders))


def warn_left_out(paths: Sequence[Path], noun: str, reason: str, hint: str = "") -> None:
    if paths:
        count = f"{len(paths):,}"
        log.warning("Left out: %s that %s (%s, such as %s).%s", noun, reason, count, paths[0], hint)


def is_pydns(folder: Path, project: Path) -> bool:
    """The project itself, or what pydn has added to a project: its links would give each image twice."""
    if identity(folder) == identity(project) or is_converted(folder) or folder.name == STORE:
        return True
    if folder.name not in (BACKUP, LINKS, "results") or not is_data_set(folder.parent):
        return False
    return all(_PICTURES_OF_A_RUN.fullmatch(path.name) for path in folder.glob("*") if is_image(path))


def is_of_a_run(image: Path, root: Path) -> bool:
    return bool(_PICTURES_OF_A_RUN.fullmatch(image.name)) and (
        image.parent == root or is_data_set(image.parent)
    )


def _own_lists(root: Path, files: Sequence[Path]) -> dict[str, Path]:
    """The lists that came with the set. Those that `pydn new` wrote there count once any is edited."""
    lists = {
        key: path
        for path in reversed(files)
        if path.parent == root
        and path.suffix.lower() in (".txt", ".list")
        and (key := split_named(path.stem))
    }
    written = record.lists if (record := read_record(root)) else {}
    return {} if all(written.get(path.name) == checksum(_read(path)) for path in lists.values()) else lists


def _is_unused_box_file(path: Path, used: Collection[object]) -> bool:
    """In any labelling tool's form: VOC, COCO, LabelMe, CVAT, a table, or lines of numbers."""
    suffix = path.suffix.lower()
    if suffix not in _BOXES or identity(path) in used:
        return False
    return bool(
        _BOXES[suffix].search(_read(path, _TEXT_SNIFFED if suffix == ".txt" else -1).replace(b"\0", b""))
    )


def _warn_of_boxes(box_files: Sequence[Path], labelled: Sequence[Path]) -> None:
    """Not of a.xml beside a.txt: those are the same boxes, in the form that they were converted from."""
    stems = {image.stem for image in labelled}
    unread = [path for path in box_files if path.suffix.lower() == ".txt" or path.stem not in stems]
    warn_left_out(unread, "box files", "are no image's label file")


def _in_class_folders(images: Sequence[Path], root: Path) -> list[Path]:
    """A folder is no class if most of its images lie deeper, nor is test/ beside train/cat/."""
    own = Counter(image.parent for image in images)
    deeper = Counter(above for folder in own.elements() for above in folder.parents)
    beside_splits = {
        folder.parent for folder in deeper if split_named(folder.name) and root in folder.parents
    }
    classes = {
        folder
        for folder in own
        if folder != root
        and own[folder] >= deeper[folder]
        and not (split_named(folder.name) and folder.parent in beside_splits)
    }
    return [image for image in images if image.parent in classes]


def _read(path: Path, most: int = -1) -> bytes:
    with reading(path, "a data set's file") as file:
        return file.read(most)
