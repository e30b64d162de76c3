"""The files through which darknet, and pydn's training, see a project: its lists, names and .data file."""

import logging
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydn.data.data_file import DIFFICULT_KEYS
from pydn.data.dataset import SIDES, Side
from pydn.data.home import checksum
from pydn.data.lists import COMMENT
from pydn.files.change import Change
from pydn.files.reading import exists, reason
from pydn.files.text import read_lines
from pydn.files.writing import next_numbered
from pydn.formats.lists import MAX_LIST_BYTES
from pydn.projects.contents import LIST_KEYS, names_key
from pydn.projects.converted import difficult_twin
from pydn.projects.images import Planned
from pydn.projects.layout import BACKUP, LINKS
from pydn.projects.plan import Plan
from pydn.tasks import task_of_labels

log = logging.getLogger(__name__)


class DarknetFiles:
    """The planned texts of those files. The user's own keys in the .data file stay, unless `is_anew`."""

    def __init__(self, plan: Plan, name: str, *, is_anew: bool) -> None:
        self._plan, self._old, self._name = plan, plan.old, name
        self._links: dict[tuple[Path, Path], str] = {}  # for an images folder and its labels folder
        self._folders: dict[tuple[Path, Path], str | None] = {}
        self.texts: dict[str, bytes] = {}  # by their paths in the project

        keys: dict[str, str | None] = {"classes": str(len(plan.classes.names))}
        lists = self._lists()
        for key in LIST_KEYS:
            keys[key] = self._add_list(key, lists[key]) if key in lists else None
        if any(reading.dataset.has_crowds for reading in plan.readings):
            keys["crowds"] = "1"
        keys |= self._add_names(is_anew=is_anew)
        lines = self._data_lines(keys, is_anew=is_anew)
        self.texts[f"{name}.data"] = _text(lines)

    @property
    def links(self) -> dict[str, str]:
        """For each link to an images folder, the folder that it means."""
        pairs = self._links.items()
        return {f"{link}/JPEGImages": self._old.written(images) for (images, _), link in pairs}

    @property
    def checksums(self) -> dict[str, int]:
        return {name: checksum(text) for name, text in self.texts.items()}

    @property
    def changed(self) -> list[str]:
        """The files that are not there yet as they are planned."""
        root = self._old.root
        there = {name: (root / name).read_bytes() for name in self.texts if (root / name).is_file()}
        return [name for name, text in self.texts.items() if there.get(name) != text]

    def stage(self, change: Change) -> None:
        """Add the files that differ to a change, and remove the lists that are left without images."""
        root = self._old.root
        for name in self.changed:
            change.write(root / name, self.texts[name])
        for name in filter(None, map(self._own_name, self._old.lists)):
            if name not in self.texts:
                change.remove(root / name)
        for folders, link in self._links.items():
            for name, folder in zip(("JPEGImages", "labels"), folders, strict=True):
                _stage_link(change, root / link / name, Path("../..", self._old.written(folder)))

    def _lists(self) -> dict[str, list[str]]:
        """The lines of each list that has any."""
        lists: dict[str, list[str]] = {}
        for side in SIDES:
            images = self._images_on(side)
            if images:
                lists[side] = [self._line(image) for image in images]
            if side in DIFFICULT_KEYS and (twins := self._twins(side, images)):
                lists[DIFFICULT_KEYS[side]] = twins
        return lists

    def _images_on(self, side: Side) -> list[Planned]:
        """The images that were in this list, in its order and as often, and then the others."""
        images = [image for image in self._plan.images if image.is_listed and image.entry.side == side]
        by_old_file = {image.before.file: image for image in images if image.before and image.was_listed}
        kept = [by_old_file[file] for file in self._old.lists.get(side, ()) if file in by_old_file]
        placed = set(map(id, kept))
        return kept + [image for image in images if id(image) not in placed]

    def _twins(self, side: Side, images: list[Planned]) -> list[str]:
        """The lines of a side's `difficult` list, if the project has boxes to ignore."""
        old_lists = self._old.lists
        own = dict(zip(old_lists.get(side, ()), old_lists.get(DIFFICULT_KEYS[side], ()), strict=False))
        if not (own or self._plan.conversion.has_ignored):
            return []
        twins = []
        for image in images:
            twin = own.get(image.before.file) if image.before and not image.entry.converted else None
            twins.append(twin or difficult_twin(image.entry.file))
        return twins

    def _line(self, image: Planned) -> str:
        """darknet looks for labels beside an image, or from /JPEGImages/ in /labels/: links give it that.

        pydn itself follows the record, not the links. Windows gets none, since making one takes a privilege.
        """
        sample, file = image.sample, image.entry.file
        if image.entry.converted or not (sample and sample.label_file) or sys.platform == "win32":
            return file
        folders = sample.image.parent, sample.label_file.parent
        if folders not in self._folders:
            is_found = folders[0] == folders[1] or "/JPEGImages/" in file
            self._folders[folders] = None if is_found else self._linked(*folders)
        linked = self._folders[folders]
        return f"{linked}/{sample.image.name}" if linked else file

    def _linked(self, images: Path, labels: Path) -> str:
        """The path of a folder of images through the link for the two folders where their paths part."""
        pairs = enumerate(zip(images.parts, labels.parts, strict=False), start=1)
        depth = next(depth for depth, (one, other) in pairs if one != other)
        folders = Path(*images.parts[:depth]), Path(*labels.parts[:depth])
        link = self._links.setdefault(folders, f"{LINKS}/{len(self._links) + 1}")
        return "/".join([link, "JPEGImages", *images.parts[depth:]])

    def _add_list(self, key: str, lines: list[str]) -> str:
        name = self._own_name(key)
        if name is None or name in self.texts:  # one file may have served as two lists
            name = self._free_name(key)
        path = self._old.root / name
        earlier = read_lines(path, "a list of images", MAX_LIST_BYTES) if exists(path) else []
        comments = [line.text for line in earlier if line.text.startswith(COMMENT)]
        self.texts[name] = _text([*comments, *lines])
        return name

    def _own_name(self, key: str) -> str | None:
        """The file that a key names, if it is in the project. One elsewhere is not pydn's to change."""
        data = self._old.data
        if not (data and getattr(data, key)):
            return None
        path = data.companion(getattr(data, key)).resolve()
        return self._old.written(path) if path.is_relative_to(self._old.root) else None

    def _free_name(self, key: str) -> str:
        """Beside a set's own lists, one that is made from them must not pass for another of its own."""
        root = self._old.root
        own = {self._own_name(side) for side in SIDES}
        theirs = [path for reading in self._plan.readings for path in reading.dataset.lists.values()]
        has_lists = any(path.parent == root for path in theirs)
        has_lists |= any(exists(root / f"{side}.txt") and f"{side}.txt" not in own for side in SIDES)
        is_plain = key in SIDES and not has_lists and f"{key}.txt" not in {*own, *self.texts}
        return f"{key}.txt" if is_plain else f"{self._name}-{key}.txt"

    def _add_names(self, *, is_anew: bool) -> dict[str, str]:
        """Add the names file, and return the keys that name it."""
        data, names, root = self._old.data, self._plan.classes.names, self._old.root
        key = names_key(data) if data else "names"
        name = self._own_name(key) or f"{self._name}.names"
        if is_anew and not name.startswith(self._name):
            name = f"{self._name}.names"
        lines = read_lines(root / name, "a names file") if exists(root / name) else []
        is_unchanged = [line.text for line in lines] == names
        self.texts[name] = (root / name).read_bytes() if is_unchanged else _text(names)
        if is_anew:
            return task_of_labels(self._plan.readings[0].dataset).data_keys(name, len(names))
        is_shared = data is not None and data.labels is not None and data.names == data.labels
        return dict.fromkeys(["names", "labels"] if is_shared else [key], name)

    def _data_lines(self, keys: Mapping[str, str | None], *, is_anew: bool) -> list[str]:
        """The lines of the .data file. A value of None removes its key."""
        data = self._old.data
        if is_anew or data is None:
            return [f"{key} = {value}" for key, value in {**keys, "backup": BACKUP}.items() if value]
        lines: dict[object, str] = {line.number: line.text for line in read_lines(data.path, "a .data file")}
        for key, value in keys.items():
            option = data.section.options.get(key)
            if value != (option and option.value):
                lines[option.line if option else key] = f"{key} = {value}" if value else ""
        return list(filter(None, lines.values()))


def _stage_link(change: Change, link: Path, target: Path) -> None:
    try:
        change.staged(link).symlink_to(target, target_is_directory=True)
    except OSError as error:
        log.warning("%s cannot be linked: %s. Only darknet needs it.", link, reason(error))
        return
    if link.is_dir() and not link.is_symlink():  # a copy of the project has made a folder of it
        change.move(link, next_numbered(change.folder / BACKUP, LINKS) / link.parent.name / link.name)


def _text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
