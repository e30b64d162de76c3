"""Where labels are kept: in darknet's label files for a detector, and as folders for a classifier.

Other programs may change those at any time, so a shelf reads the disk whenever it is asked.
"""

import shutil
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pydn.data.dataset import numbered_name
from pydn.data.faults import Faults
from pydn.data.label_rows import KIND
from pydn.data.labels import label_files, label_folder, label_path, label_text, read_label_file
from pydn.data.readers.class_folders import can_be_class
from pydn.data.readers.darknet import MOST_UNNAMED_CLASSES
from pydn.errors import PydnError
from pydn.files.names import UniqueNames, class_file_names
from pydn.files.reading import exists, reading
from pydn.files.writing import make_folder, patiently, replacing
from pydn.formats.lists import read_names
from pydn.labelling.photos import WHOLE_IMAGE, Box, Photo, Stored


@dataclass(eq=False)
class Shelf(ABC):
    """The images of one set, which share its names."""

    root: Path
    photos: list[Photo]
    names_files: list[Path]  # which all say the same, though some may end sooner
    is_source: bool = True  # a project takes it in. If not, these are the project's own files

    @abstractmethod
    def names(self) -> list[str]:
        """The set's classes."""

    @abstractmethod
    def add_class(self, name: str) -> None:
        """Add a class, unless the set has it."""

    @abstractmethod
    def rename_class(self, old: str, new: str) -> None:
        """Rename a class, if the set has it."""

    @abstractmethod
    def read(self, photo: Photo) -> Stored:
        """An image's labels."""

    @abstractmethod
    def write(self, photo: Photo, boxes: Sequence[Box] | None) -> None:
        """Store a person's labels. With None, the image has none any more."""

    def check_name(self, name: str) -> None:  # noqa: B027 (most names will do)
        """Refuse a name that this kind of set cannot hold."""

    def label_files(self, photo: Photo) -> list[Path]:
        """The files that writing an image's labels would replace."""
        return []


@dataclass(eq=False)
class BoxShelf(Shelf):
    """Images with a darknet label file each. The first of `names_files` may be yet to be made."""

    aliases: dict[str, str] = field(default_factory=dict)  # the project's name for a class of the set
    implied: list[str] = field(default_factory=list)  # by number, for the classes that the set does not name
    _label_folders: dict[Path, Path] = field(default_factory=dict)

    def names(self) -> list[str]:
        return [self.aliases.get(name, name) for name in self._own_names()]

    def add_class(self, name: str) -> None:
        if name not in self.names():
            write_names(self.names_files, [*self._own_names(), name])

    def rename_class(self, old: str, new: str) -> None:
        pairs = list(zip(self._own_names(), self.names(), strict=True))
        if any(name == old for _, name in pairs):
            write_names(self.names_files, [new if name == old else own for own, name in pairs])
            self.aliases = {own: name for own, name in self.aliases.items() if name != old}

    def check_name(self, name: str) -> None:
        if name in self.aliases:
            cause = f"this file has that name already, for the class {self.aliases[name]}"
            raise PydnError(cause, path=self.names_files[0])

    def read(self, photo: Photo) -> Stored:
        try:
            return self.read_file(label_path(photo.path), self.names())
        except PydnError as error:
            return Stored(problem=str(error))

    def read_file(self, path: Path | None, names: Sequence[str]) -> Stored:
        """What a label file says, in a set that has these names."""
        if path is None:
            return Stored()
        with reading(path, KIND) as file:
            mark = zlib.crc32(file.read())
        faults = Faults()
        is_named = exists(self.names_files[0])
        labels, is_draft = read_label_file(path, len(names) if is_named else MOST_UNNAMED_CLASSES, faults)
        boxes = []
        for class_id, *place in labels.tolist():
            if class_id >= len(names):
                self.implied += map(numbered_name, range(len(self.implied), int(class_id) + 1))
            name = (names if class_id < len(names) else self.implied)[int(class_id)]
            boxes.append(Box.of(name, place, is_draft=is_draft))
        return Stored(boxes, not is_draft, mark, problem="\n".join(map(str, faults.errors[:1])))

    def write(self, photo: Photo, boxes: Sequence[Box] | None) -> None:
        paths = self.label_files(photo)
        if boxes is None:
            for path in paths:
                path.unlink()
            return
        for name in dict.fromkeys(box.name for box in boxes):
            self.add_class(name)
        names = self.names()
        text = label_text((names.index(box.name), box.place) for box in boxes)
        for path in paths or [self._label_folder(photo.path.parent) / f"{photo.path.stem}.txt"]:
            with replacing(path) as file:
                file.write(text.encode())

    def label_files(self, photo: Photo) -> list[Path]:
        return label_files(photo.path)

    def _own_names(self) -> list[str]:
        path = self.names_files[0]
        if not exists(path):
            return list(self.implied)
        with reading(path, "a names file") as file:
            named = _names_in(path, file.read())
        return named + self.implied[len(named) :]

    def _label_folder(self, images: Path) -> Path:
        if images not in self._label_folders:
            self._label_folders[images] = label_folder(images)
        return self._label_folders[images]


@dataclass(eq=False)
class FolderShelf(Shelf):
    """Images in a folder for each class. Labelling an image moves it, and one in no such folder has none."""

    classes: list[str] = field(default_factory=list)
    is_pydns: Callable[[Path], bool] = lambda path: False  # of a folder that a project keeps for itself
    _origins: dict[Photo, Path] = field(default_factory=dict)  # the folders that unlabelled images were in

    def names(self) -> list[str]:
        return list(self.classes)

    def add_class(self, name: str) -> None:
        if name not in self.classes:
            make_folder(self.root / name)
            self.classes.append(name)
            write_names(self.names_files, self.classes)

    def rename_class(self, old: str, new: str) -> None:
        if old not in self.classes:
            return
        folders = {self._class_folder(photo) for photo in self.photos} | {self.root / old}
        for folder in folders:
            if folder and folder.name == old and exists(folder):
                self._rename_folder(folder, folder.with_name(new))
        self.classes[self.classes.index(old)] = new
        write_names(self.names_files, self.classes)

    def check_name(self, name: str) -> None:
        if class_file_names([name]) != [name] or not can_be_class(name) or self.is_pydns(self.root / name):
            cause = f"a classifier's classes are folders, and none can be called {name}"
            raise PydnError(cause, fix="Choose another name.")

    def read(self, photo: Photo) -> Stored:
        folder = self._class_folder(photo)
        if not exists(photo.path):
            return Stored(problem=f"{photo.path} is no longer there.")
        return Stored([Box.of(folder.name, WHOLE_IMAGE)], is_done=True) if folder else Stored()

    def write(self, photo: Photo, boxes: Sequence[Box] | None) -> None:
        now = self._class_folder(photo)
        if now is None:
            self._origins[photo] = photo.path.parent
        if boxes is None:
            folder = self._origins.get(photo, self.root)
        elif len(boxes) == 1:
            self.add_class(boxes[0].name)
            folder = (now.parent if now else self.root) / boxes[0].name
        else:
            raise PydnError("a classifier's image has just one class")
        if folder not in (now, photo.path.parent):
            make_folder(folder)
            target = free_path(folder, photo.path)
            patiently(shutil.move, photo.path, target)
            photo.path = target

    def _class_folder(self, photo: Photo) -> Path | None:
        inner = photo.path.parts[len(self.root.parts) : -1]
        depths = [depth for depth, name in enumerate(inner, start=1) if name in self.classes]
        return self.root.joinpath(*inner[: depths[-1]]) if depths else None

    def _rename_folder(self, folder: Path, target: Path) -> None:
        if exists(target) and not target.samefile(folder):
            raise PydnError("this exists already", path=target, fix="Choose another name.")
        patiently(folder.rename, target)
        for photo in self.photos:
            with suppress(ValueError):
                photo.path = target / photo.path.relative_to(folder)


@lru_cache
def _names_in(path: Path, content: bytes) -> list[str]:
    """Read a names file once for each `content`, so that a notice about it is given once."""
    return read_names(path)


def write_names(paths: Iterable[Path], names: Sequence[str]) -> None:
    for path in paths:
        with replacing(path) as file:
            file.write("".join(f"{name}\n" for name in names).encode())


def free_path(folder: Path, file: Path) -> Path:
    """Where a file can go in a folder, without replacing a namesake."""
    names = UniqueNames()
    while exists(path := folder / names.take(file.stem, file.suffix)):
        pass
    return path
