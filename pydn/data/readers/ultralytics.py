"""The YOLO form of Ultralytics, which Roboflow and CVAT also write: data.yaml names classes and splits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from pydn.data.labels import label_path
from pydn.data.readers.collector import Collector, Entry
from pydn.data.readers.documents import checked, marks_in
from pydn.data.readers.folder import Folder, Match
from pydn.data.readers.splits import split_in, split_of
from pydn.data.readers.yolo import Names, read_rows
from pydn.errors import PydnError
from pydn.files.text import excerpt, read_lines, read_text
from pydn.formats.lists import MAX_LIST_BYTES

_KIND = "a data set's YAML file"
_KEYS = (rb"\bnames['\"]?\s*:", rb"\bnc['\"]?\s*:", rb"\b(train|val)['\"]?\s*:")
_NULL = ("", "~", "null", "None")
_MOST_UNNAMED_CLASSES = 100_000


@dataclass
class _Description:
    names: list[str] | dict[int, str] = field(default_factory=list)
    nc: int | None = None
    path: str = ""
    train: str | list[str] = ""
    val: str | list[str] = ""
    valid: str | list[str] = ""
    validation: str | list[str] = ""
    test: str | list[str] = ""
    kpt_shape: Any = None

    def places(self) -> Iterator[tuple[str, str]]:
        """Each split, with each of its folders and lists."""
        valid = self.val or self.valid or self.validation
        for split, places in (("train", self.train), ("valid", valid), ("test", self.test)):
            for place in filter(None, [places] if isinstance(places, str) else places):
                yield split, place


def describes(path: Path) -> bool:
    """A network's YAML has only `nc`, and an exported model's only `names`."""
    return marks_in(path, (".yaml", ".yml"), *_KEYS) >= 2


def read(files: Sequence[Path], found: Collector) -> None:
    path = _choose(files)
    description = _load(path)
    names = _names(description, path)
    found.declare(names.values())
    splits: dict[str | None, list[Path]] = {}
    places = _located(description, path, found)
    for key, written in description.places():
        splits.setdefault(key, []).extend(_images(written, places[written], key, path, found))
    used = set()
    for split, images in (splits or {None: found.folder.images}).items():
        labels = {image: label_path(image) for image in images}
        used |= set(labels.values())
        if not any(labels.values()):
            for image in images:
                found.note("an image is left out, since its split has no label files", image)
            continue
        for image, label in labels.items():
            shapes = read_rows(label, names, found, bool(description.kpt_shape)) if label else []
            entry = Entry(label or path, shapes, None, split, is_in_pixels=False)
            found.add(image.name, entry, Match([image]))
            if not label:
                found.note("an image without a label file is taken to have no objects", image)
    folders, stems = {label.parent for label in used if label}, {image.stem for image in found.folder.images}
    for label in (label for label in found.folder.files if label.parent in folders and label not in used):
        if label.suffix == ".txt" and label.stem not in stems and label.name != "classes.txt":
            found.lose(label.stem, label)


def class_list(path: Path) -> list[str]:
    """A YAML file's names, with its number for a class in a gap."""
    names = _names(_load(path), path)
    return [names.get(class_id, str(class_id)) for class_id in range(max(names) + 1)]


def _choose(files: Sequence[Path]) -> Path:
    def rank(path: Path) -> tuple[int, bool]:
        return len(path.parts), path.stem not in ("data", "dataset")

    first, *others = sorted(files, key=rank)
    if others and rank(others[0]) == rank(first):
        raise PydnError(f"both this and {others[0]} describe a set", path=first, fix="Name the one to read.")
    return first


def _load(path: Path) -> _Description:
    import yaml

    try:
        # This loader makes only strings, lists and dicts, so the classes `no` and `010` stay so.
        keys = yaml.load(read_text(path, _KIND), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise PydnError(f"this is not valid YAML: {error.problem}", path=path, line=line) from None
    except yaml.YAMLError:
        raise PydnError("this YAML holds a control character", path=path) from None
    except RecursionError:
        raise PydnError("this YAML is nested too deeply", path=path) from None
    if isinstance(keys, dict):
        keys = {key: value for key, value in keys.items() if value not in _NULL}
    return checked(keys, _Description, path, _KIND)


def _names(description: _Description, path: Path) -> Names:
    names, count = description.names, description.nc
    if not names and count and 0 < count <= _MOST_UNNAMED_CLASSES:
        names = [f"class{class_id}" for class_id in range(count)]
    if not names:
        fix = "Add a line such as `names: [cat, dog]`."
        raise PydnError("this file names no classes", path=path, fix=fix)
    if count not in (None, len(names)):
        raise PydnError(f"nc is {count}, but there are {len(names)} names", path=path, fix="Correct either.")
    return dict(sorted(names.items()) if isinstance(names, dict) else enumerate(names))


def _images(written: str, place: Path | None, split: str, origin: Path, found: Collector) -> list[Path]:
    """Those of a folder, a list or a file. If it is nowhere, those in the folders of its split."""
    folder = found.folder
    if place is None and folder.is_image(Path(written)):
        images = []
    elif place is None:
        images = [image for image in folder.images if split_of(folder.folders_to(image)) == split]
    elif folder.is_image(place):
        images = [place]
    elif place.is_dir():
        images = list(filter(folder.is_image, folder.files_in(place)))
    else:
        images = []
        for _, text in read_lines(place, "a list of images", MAX_LIST_BYTES):
            if len(match := folder.find(text, place).images) == 1:
                images += match
            else:
                found.lose(text, place)
        return images
    if not images:
        found.lose(written, origin)
    return images


def _located(description: _Description, origin: Path, found: Collector) -> dict[str, Path | None]:
    """Where each path leads. Two that would end in one folder, as `a` and `../more/a`, count as written."""
    paths = {written: PureWindowsPath(description.path, written) for _, written in description.places()}
    places = {written: _locate(written, description.path, origin, found.folder) for written in paths}
    uses = Counter({paths[written]: place for written, place in places.items()}.values())
    for written, place in places.items():
        if place and uses[place] > 1:
            if not (exact := found.folder.as_written(paths[written].as_posix(), origin.parent)):
                found.note(f"{excerpt(written)} is not there, and another path's images stand in", origin)
            places[written] = exact or place
    return places


def _locate(written: str, base: str, origin: Path, folder: Folder) -> Path | None:
    """A path loses its leading folders until it fits beside the YAML. Only then is it tried elsewhere."""
    whole = PureWindowsPath(base, written)
    parts = [part for part in whole.parts if part not in ("..", whole.anchor)]
    # valid/images must not become images, which may be those of every split.
    fewest = 2 if split_in(PureWindowsPath(written).parent.name) else 1
    tails = ["/".join(parts[start:]) for start in range(len(parts) - fewest + 1)]
    tried = [(tail, start) for start in (origin.parent, folder.root) for tail in tails]
    tried += [(whole.as_posix(), origin.parent), (written, origin.parent)]
    if place := next(filter(None, (folder.as_written(path, start) for path, start in tried)), None):
        return place
    deeper = {inner for inner in {image.parent for image in folder.images} if inner.name in parts[-1:]}
    return deeper.pop() if len(deeper) == 1 and fewest == 1 else None
