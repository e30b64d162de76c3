"""A project's converted/: the images that darknet cannot use where they are, each with a label file.

That is all of an export, and a darknet set that numbers its classes otherwise than the project. The images
are hard links, so they take no room, need no privilege, and outlive a move of either folder. The user may
edit the label files, and an edit stays until the source changes the same image's labels.
"""

import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path, PurePosixPath

import numpy as np
from msgspec.structs import replace

from pydn.data.dataset import Sample
from pydn.data.drafts import as_draft
from pydn.data.home import checksum
from pydn.data.labels import IMAGE_FOLDERS, Labels, label_text
from pydn.data.paths import shortened
from pydn.data.readers.splits import side_named
from pydn.data.record import Entry
from pydn.errors import PydnError, argument
from pydn.files.change import Change
from pydn.files.reading import exists, reading
from pydn.files.writing import next_numbered
from pydn.formats.lists import is_names_file
from pydn.progress import tracked
from pydn.projects.contents import Contents
from pydn.projects.layout import BACKUP, CONVERTED
from pydn.projects.stamps import listing, stamp_of

DIFFICULT = f"{CONVERTED}/.difficult"  # laid out like the rest: the boxes that a score ignores

_CLASS = re.compile(rb"^(\W*?)(\d+)(?=[ \t])", re.MULTILINE)
_ROUNDING = 0.002  # of the image: a later export that moves no box by more has not changed the labels


class Conversion:
    """The planned change of converted/. `successors` are the new numbers of the classes that it has now."""

    def __init__(self, old: Contents, successors: Sequence[int], *, keeps_edits: bool) -> None:
        self._old, self._successors, self._keeps_edits = old, successors, keeps_edits
        self._is_renumbered = list(successors) != list(range(len(successors)))
        self._files = listing(old.root / CONVERTED)
        places = (*(f"{CONVERTED}/{name}" for name in self._files), *(one.converted for one in old.entries))
        self._taken = {_stem(place).casefold() for place in places}
        self._links: dict[str, Path] = {}
        self._texts: dict[str, bytes] = {}
        self._aside: list[str] = []
        self.has_ignored = exists(old.root / DIFFICULT)

    def add(self, entry: Entry, before: Entry | None, sample: Sample, root: Path) -> Entry:
        """Convert the sample of a source in `root`. `before` is its entry of the last sync, renumbered."""
        if before and before.converted:
            place = _stem(before.converted) + sample.image.suffix
            if (place, entry.identity.digest) != (before.converted, before.identity.digest):
                self._set_aside(before.converted)
                self._links[place] = sample.image
        else:
            before, place = None, self._free_place(sample, root)
        if not self._has(place):
            self._links[place] = sample.image
        self._convert_ignored(place, sample.ignored)

        label_file = _stem(place) + ".txt"
        given = _text(sample.labels, is_draft=sample.is_draft)
        current = self._read(label_file) if before else None
        wanted = given
        if before and current is not None and checksum(current) != before.written:
            is_as_given = checksum(given) == before.written or _are_close(before.label_rows, sample.labels)
            if self._keeps_edits and (is_as_given or sample.is_draft):
                wanted = self._renumbered(current)
            elif checksum(current) != checksum(given):
                self._set_aside(label_file)
        if wanted != current:
            self._texts[label_file] = wanted
        return replace(entry, converted=place, written=checksum(given), found=checksum(wanted))

    def carry(self, entry: Entry) -> Entry:
        """Keep the files of an image whose source is not to be had, in the project's new numbers."""
        label_file = _stem(entry.converted) + ".txt"
        current = self._read(label_file)
        if current is None or not self._is_renumbered:
            return replace(entry, found=checksum(current or b""))
        is_edited = checksum(current) != entry.written
        stays_draft = entry.is_draft and not is_edited
        wanted = _text(entry.label_rows, is_draft=True) if stays_draft else self._renumbered(current)
        self._texts[label_file] = wanted
        if (ignored := self._read(difficult_twin(label_file))) is not None:
            self._texts[difficult_twin(label_file)] = self._renumbered(ignored)
        return replace(
            entry, written=entry.written if is_edited else checksum(wanted), found=checksum(wanted)
        )

    def drop(self, entry: Entry) -> Entry:
        """Set aside the files of an image that is gone. Edited labels stay, to wait for its return."""
        self._set_aside(entry.converted)
        label_file = _stem(entry.converted) + ".txt"
        current = self._read(label_file)
        if self._keeps_edits and current is not None and checksum(current) != entry.written:
            return self.carry(entry)
        self._set_aside(label_file)
        return entry

    def is_edited_since(self, entry: Entry) -> bool:
        """Whether the user has changed an image's label file since the last sync."""
        current = self._read(_stem(entry.converted) + ".txt")
        return current is not None and checksum(current) != entry.found

    def stage(self, change: Change, names: Sequence[str]) -> str:
        """Add all of this to a change, and return the stamp that the folder will have."""
        root = self._old.root
        if self._links and self._old.data is None and exists(root / CONVERTED):
            fix = f"Move it away, or put the project elsewhere with {argument('out', None)}."
            raise PydnError(
                "the converted labels go here, but this exists already", path=root / CONVERTED, fix=fix
            )
        if self._links or (self._files and self._old.data):  # labelling tools look for this beside the labels
            self._write(f"{CONVERTED}/classes.txt", "".join(f"{name}\n" for name in names).encode())
        aside = next_numbered(root / BACKUP, CONVERTED)
        for place in self._aside:
            change.move(root / place, aside / Path(place).relative_to(CONVERTED))
        for place, image in tracked(self._links.items(), "image", "converting"):
            change.link(root / place, image)
        for place, text in self._texts.items():
            change.write(root / place, text, durable=False)
        if self._aside:
            files = f"The files that a source has dropped or changed ({len(self._aside):,})"
            change.notices.append(f"{files} are kept in {shortened(aside)}.")

        gone = set(self._aside)
        staying = {name: stamp for name, stamp in self._files.items() if f"{CONVERTED}/{name}" not in gone}
        return stamp_of(staying | listing(change.staged(root / CONVERTED)))

    def _convert_ignored(self, place: str, ignored: Labels) -> None:
        path = difficult_twin(_stem(place) + ".txt")
        if len(ignored) or (self.has_ignored and self._read(path)):
            self._write(path, _text(ignored))
            self.has_ignored = True

    def _write(self, place: str, text: bytes) -> None:
        if self._read(place) != text:
            self._texts[place] = text

    def _has(self, place: str) -> bool:
        return place.removeprefix(f"{CONVERTED}/") in self._files

    def _read(self, place: str) -> bytes | None:
        if not exists(path := self._old.root / place):
            return None
        with reading(path, "a label file") as file:
            return file.read()

    def _set_aside(self, place: str) -> None:
        if self._has(place):
            self._aside.append(place)

    def _renumbered(self, text: bytes) -> bytes:
        def successor(match: re.Match[bytes]) -> bytes:
            class_id = int(match[2])
            new_id = self._successors[class_id] if class_id < len(self._successors) else class_id
            return match[1] + str(new_id).encode()

        return _CLASS.sub(successor, text) if self._is_renumbered else text

    def _free_place(self, sample: Sample, root: Path) -> str:
        """A place under the image's side, but in no folder from which darknet would seek labels elsewhere."""
        image = sample.image
        inner = image.parent.parts[len(root.parts) :] if image.is_relative_to(root) else ()
        kept = (name for name in inner if name.lower() not in IMAGE_FOLDERS and not side_named(name))
        first = "/".join([CONVERTED, sample.side or "unsplit", *kept, image.stem])
        stems = (f"{first}_{number}" if number > 1 else first for number in count(1))
        free = next(
            stem
            for stem in stems
            if stem.casefold() not in self._taken and not is_names_file(Path(f"{stem}.txt"))
        )
        self._taken.add(free.casefold())
        return free + image.suffix


def difficult_twin(file: str) -> str:
    """The path of a converted file in the folder of ignored boxes. Any other has one there with no labels."""
    parts = PurePosixPath(file.removeprefix(f"{CONVERTED}/")).parts
    return "/".join([DIFFICULT, *(part for part in parts if part not in ("..", "/") and ":" not in part)])


def _stem(place: str) -> str:
    return place.rpartition(".")[0]


def _text(labels: Labels, *, is_draft: bool = False) -> bytes:
    text = label_text((int(class_id), box) for class_id, *box in labels.tolist())
    return (as_draft(text) if is_draft and text else text).encode()


def _are_close(one: Labels, other: Labels) -> bool:
    return one.shape == other.shape and len(one) > 0 and bool(np.abs(one - other).max() <= _ROUNDING)
