"""The YOLO form of Ultralytics, which Roboflow and CVAT also write: data.yaml names classes and splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from pydn.data.dataset import SIDES, Side, numbered_name
from pydn.data.label_rows import Meaning
from pydn.data.labels import LabelFinder
from pydn.data.lists import list_lines
from pydn.data.readers.collector import Collector, Entry, Form
from pydn.data.readers.darknet_rows import Names, entry_of
from pydn.data.readers.documents import File, checked
from pydn.data.readers.folder import Folder
from pydn.data.readers.matching import Match
from pydn.data.readers.splits import SIDE_WORD, side_in, side_of
from pydn.errors import PydnError
from pydn.files.reading import exists
from pydn.files.text import excerpt, read_text
from pydn.vision.images import is_image

_KIND = "a data set's YAML file"
_MARKS = (
    rb"\bnames['\"]?\s*:",
    rb"\bnc['\"]?\s*:",
    rb"(?i)\b(train|val|valid|validation|test|path)['\"]?\s*:",
)
_NULL = ("", "~", "null", "None")
_MOST_UNNAMED_CLASSES = 100_000


class _Place(NamedTuple):
    """A folder, a list or an image that the YAML file names."""

    side: Side | None
    written: str


@dataclass
class _Description:
    names: list[str] | dict[int, str] = field(default_factory=list)
    nc: int | None = None
    path: str = ""
    kpt_shape: Any = None
    subsets: dict[str, str | list[str]] = field(default_factory=dict)  # gathered by `_load`

    def places(self) -> Iterator[_Place]:
        """Yield those for training first."""
        for key in sorted(self.subsets, key=lambda key: side_in(key) != "train"):
            places = self.subsets[key]
            for written in [places] if isinstance(places, str) else filter(None, places):
                yield _Place(side_in(key), written)


def describes(file: File) -> bool:
    """A network's YAML has only `nc`, and an exported model's only `names`."""
    return file.suffix in (".yaml", ".yml") and sum(map(file.has, _MARKS)) >= 2


def read(files: Sequence[Path], found: Collector) -> None:
    path = _choose(files)
    description = _load(path)
    names = _names(description, path)
    found.declare(names.values())
    images: dict[Side | None, list[Path]] = {side: [] for side in (*SIDES, None)}
    located = _locate(description, path, found.folder)
    taken: set[Path] = set()
    for place, target in located.items():
        own = _images(place, target, taken, path, found)
        images[place.side] += own
        taken.update(own)
    if not located:
        images[None] = found.folder.images

    stated = Meaning.BOX if description.kpt_shape else Meaning.POLYGON
    used: set[Path] = set()
    for side, own in images.items():
        used |= _add_images(own, side, names, stated, path, found)
    folders = {label.parent for label in used}
    for label in found.folder.others:
        is_spare = label.suffix == ".txt" and label not in used and label.name != "classes.txt"
        if is_spare and label.parent in folders and label.stem not in found.folder.stems:
            found.lose(label.stem, label)


def _add_images(
    images: Sequence[Path], side: Side | None, names: Names, stated: Meaning, origin: Path, found: Collector
) -> set[Path]:
    """Add the images of one side, and return their label files."""
    finder = LabelFinder()
    labels: dict[Path, Path | None] = {}
    for image in images:
        with found.reading(origin):
            labels[image] = finder.find(image)
    entries = {image: entry_of(label, names, found, stated) for image, label in labels.items() if label}
    is_by_people = any(entry is None or not entry.is_draft for entry in entries.values())
    for image in (image for image, label in labels.items() if not label):
        if is_by_people:
            entries[image] = Entry(origin, [])
            found.note("an image without a label file is taken to have no objects", image)
        else:
            found.note("an image is left out, since its split has no label files", image)
    for image, entry in entries.items():
        if entry:
            found.add(image.name, entry._replace(side=side), Match([image]))
    return {label for label in labels.values() if label}


def class_lists(paths: Sequence[Path]) -> Iterator[list[str]]:
    """Yield the names of each of these files that describes a set. A class in a gap goes by its number."""
    for path in paths:
        if describes(File(path)):
            names = _names(_load(path), path)
            yield [names.get(class_id, str(class_id)) for class_id in range(max(names) + 1)]


def _choose(files: Sequence[Path]) -> Path:
    def rank(path: Path) -> tuple[int, bool]:
        return len(path.parts), path.stem not in ("data", "dataset")

    first, *others = sorted(files, key=rank)
    if others and rank(others[0]) == rank(first):
        raise PydnError(f"both this and {others[0]} describe a set", path=first, fix="Name the one to read.")
    return first


def _load(path: Path) -> _Description:
    import yaml

    text = read_text(path, _KIND).replace("\xa0", " ")  # a web page that it was copied from has such spaces
    try:
        # This loader makes only strings, lists and dicts, so the classes `no` and `010` stay so.
        keys = yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise PydnError(f"this is not valid YAML: {error.problem}", path=path, line=line) from None
    except yaml.YAMLError:
        raise PydnError("this YAML holds a control character", path=path) from None
    except RecursionError:
        raise PydnError("this YAML is nested too deeply", path=path) from None
    if isinstance(keys, dict):
        keys = {key: value for key, value in keys.items() if value not in _NULL}
        # CVAT names a key and a list after each of its subsets, whatever the user has called them.
        subsets = (key for key, value in keys.items() if SIDE_WORD.fullmatch(key) or value == f"{key}.txt")
        keys["subsets"] = {key: keys[key] for key in subsets}
    return checked(keys, _Description, path, _KIND)


def _names(description: _Description, path: Path) -> Names:
    names, count = description.names, description.nc
    if not names and count and 0 < count <= _MOST_UNNAMED_CLASSES:
        names = [numbered_name(class_id) for class_id in range(count)]
    if not names:
        fix = "Add a line such as `names: [cat, dog]`."
        raise PydnError("this file names no classes", path=path, fix=fix)
    if count not in (None, len(names)):
        raise PydnError(f"nc is {count}, but there are {len(names)} names", path=path, fix="Correct either.")
    return dict(sorted(names.items()) if isinstance(names, dict) else enumerate(names))


def _locate(description: _Description, origin: Path, folder: Folder) -> dict[_Place, Path | None]:
    """Find each place in the set's folder, with `path` before it or without, and only then elsewhere.

    Roboflow writes ../train/images for a folder that lies beside the YAML file, and not in the one above.
    """
    places = list(dict.fromkeys(description.places()))
    alone = [place.written for place in places]
    whole = [PureWindowsPath(description.path, written).as_posix() for written in alone]
    tried = [folder.find_inside(lines, origin) for lines in (whole, alone)]
    located = {}
    for position, place in enumerate(places):
        inside = [paths[position] for paths in tried if exists(paths[position])]
        outside = [folder.find_outside(lines[position], origin) for lines in (whole, alone)]
        located[place] = next(filter(None, [*inside, *outside]), None)
    return located


def _images(
    place: _Place, target: Path | None, taken: set[Path], origin: Path, found: Collector
) -> list[Path]:
    """Return the images of a folder, a list or a file."""
    if target is None:
        images = _stand_ins(place, found.folder)
    elif is_image(target):
        images = [target]
    elif target.is_dir():
        images = list(filter(is_image, found.folder.files_in(target)))
    else:
        return _listed(target, taken, found)
    if not images:
        found.lose(place.written, origin)
    elif target is None:
        stand_in = images[0].parent
        found.note(f"{excerpt(place.written)} is not there, so {stand_in} is read in its place", origin)
    return images


def _stand_ins(place: _Place, folder: Folder) -> list[Path]:
    """For a place that is nowhere, return the images in its side's folders, or in the one of its name."""
    if is_image(Path(place.written)):
        return []
    on_its_side = [image for image in folder.images if side_of(folder.folders_to(image)) == place.side]
    if place.side and on_its_side:
        return on_its_side
    images = [image for image in folder.images if image.parent.name == place.written]
    return images if len({image.parent for image in images}) == 1 else []


def _listed(path: Path, taken: set[Path], found: Collector) -> list[Path]:
    """Return a list's images. Those that are `taken` by another place cannot stand in for missing ones."""
    lines = [line.text for line in list_lines(path, found.on_notice)]
    images = []
    lost = []
    for written, inside in zip(lines, found.folder.find_inside(lines, path), strict=True):
        image = inside if exists(inside) else found.folder.find_outside(written, path)
        if image and is_image(image):
            images.append(image)
        else:
            lost.append(written)

    # If no path leads anywhere, the images may have been moved together. Then each name must find its own.
    namesakes = [] if images else [found.index.find(written, path).images for written in lost]
    if namesakes and all(len(own) == 1 and own[0] not in taken for own in namesakes):
        found.note("no path in this list leads to an image, so they are found by their names", path)
        return [own[0] for own in namesakes]
    for written in lost:
        found.lose(written, path)
    return images


FORM = Form("Ultralytics YOLO", describes, read, has_rows=True)
