"""The images of a session, with what a person has said of them. Each change is on disk when it returns."""

import logging
import random
import shutil
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from pydn.errors import PydnError
from pydn.files.text import refuse_web_page
from pydn.files.writing import make_folder, numbered_folder
from pydn.formats.lists import read_names
from pydn.labelling.notes import Notes
from pydn.labelling.photos import Box, Photo
from pydn.labelling.shelves import Shelf, free_path, write_names
from pydn.projects.contents import Contents, names_file_of
from pydn.projects.layout import BACKUP
from pydn.projects.sync import contents_in

log = logging.getLogger(__name__)

_LONGEST_NAME = 100


class ChangedError(PydnError):
    """An edit was made to labels that have changed since, in another tab or another program."""


class Collection:
    """The images of some shelves. Only one thread at a time may change them."""

    def __init__(self, project: Contents, shelves: Sequence[Shelf], notes: Notes, *, has_boxes: bool) -> None:
        self.folder = project.root
        self.shelves = shelves
        self.has_boxes = has_boxes
        self._shelf_of = {photo: shelf for shelf in shelves for photo in shelf.photos}
        self.photos = list(self._shelf_of)
        self.shuffled = random.Random(0).sample(self.photos, len(self.photos))
        self._written, self._notes = project.written, notes
        self._untouched = {
            photo for photo in self.photos if photo.stored.is_done
        }  # the labels that it came with
        self.unlearnt = _unlearnt(self.done, project)
        self.skipped: set[Photo] = set()
        self.unfinished: dict[Photo, list[Box]] = {}
        for number, photo in enumerate(self.photos):
            photo.number = number
            self._recall(photo)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for shelf in self.shelves for name in shelf.names()))

    @property
    def done(self) -> list[Photo]:
        return [photo for photo in self.photos if photo.stored.is_done]

    @property
    def left(self) -> list[Photo]:
        """The images that are still to be labelled, in a random order."""
        return [photo for photo in self.shuffled if not (photo.stored.is_done or photo in self.skipped)]

    def counts(self) -> Counter[str]:
        """How many labels each class has."""
        return Counter(box.name for photo in self.done for box in photo.stored.boxes)

    def refresh(self, photo: Photo) -> None:
        """Read an image's labels again."""
        photo.stored = self._shelf_of[photo].read(photo)

    def boxes(self, photo: Photo) -> Sequence[Box]:
        """A person's labels, or else their unfinished corrections, or else a draft on disk."""
        return photo.stored.boxes if photo.stored.is_done else self.unfinished.get(photo, photo.stored.boxes)

    def version(self, photo: Photo) -> int:
        """A number that changes with all that a person could have said of an image."""
        return zlib.crc32(msgspec.json.encode([photo.stored, self.boxes(photo)]))

    def save(self, photo: Photo, version: int, boxes: Sequence[Box], *, is_done: bool) -> None:
        """Store an edit that was made to this `version`. Until it `is_done`, the image has no label file."""
        self.refresh(photo)
        if version != self.version(photo) or not {box.name for box in boxes} <= set(self.names):
            raise ChangedError("these labels have been changed elsewhere", path=photo.path)
        if is_done and any(box.is_draft for box in boxes):
            raise PydnError("a draft must be accepted or deleted first", path=photo.path)
        if is_done or photo.stored.is_done:
            self._keep_original(photo)
        if not is_done:
            self._note(photo, boxes)
        if is_done or photo.stored.is_done:
            self._shelf_of[photo].write(photo, boxes if is_done else None)
            self.refresh(photo)
        if is_done:
            self._note(photo, [])

    def skip(self, photo: Photo) -> None:
        """Stop asking for an image, until it is edited."""
        if not photo.stored.is_done:
            self.skipped.add(photo)
            self.save_notes()

    def dismissed(self, photo: Photo) -> list[Box]:
        """The boxes with which the model was wrong to doubt an image's labels."""
        return self._notes.dismissed.get(self._written(photo.path), [])

    def dismiss(self, photo: Photo, box: Box) -> None:
        self._notes.dismissed[self._written(photo.path)] = [*self.dismissed(photo), box]
        self.save_notes()

    def check_name(self, name: str) -> None:
        """Refuse a name for a class that is taken, or that would not be read back as it is."""
        if not (name.isprintable() and name == name.strip() and 0 < len(name) <= _LONGEST_NAME):
            raise PydnError(f"a class's name must be one line, of 1 to {_LONGEST_NAME} characters")
        if name in self.names:
            raise PydnError(f"there is a class called {name} already")
        try:
            refuse_web_page(name.encode(), self.folder, "a names file")
        except PydnError:
            raise PydnError("a names file that starts like this is taken for a failed download") from None
        for shelf in self.shelves:
            shelf.check_name(name)

    def add_class(self, name: str) -> None:
        """Add a class to all sets, so that they go on numbering their classes alike."""
        for shelf in self.shelves:
            if shelf.photos:  # a project's own names file otherwise gets it with the next round
                shelf.add_class(name)

    def rename_class(self, old: str, new: str) -> None:
        """Rename a class in all sets, and in the project, whose weights then go by the new name."""
        for shelf in self.shelves:
            shelf.rename_class(old, new)
        data = contents_in(self.folder).data
        if self.has_boxes and data and (path := names_file_of(data)):
            write_names([path], [new if name == old else name for name in read_names(path)])

        def renamed(boxes: Sequence[Box]) -> list[Box]:
            return [msgspec.structs.replace(box, name=new) if box.name == old else box for box in boxes]

        for photo in self.photos:
            photo.stored = photo.stored._replace(boxes=renamed(photo.stored.boxes))
        self.unfinished = {photo: renamed(boxes) for photo, boxes in self.unfinished.items()}
        self._notes.dismissed = {path: renamed(boxes) for path, boxes in self._notes.dismissed.items()}
        self.save_notes()

    def save_notes(self) -> None:
        """Write the notes, which keep what they say of images that are away."""
        skipped = {self._written(photo.path) for photo in self.skipped}
        unfinished = {self._written(photo.path): boxes for photo, boxes in self.unfinished.items()}
        notes = msgspec.structs.replace(
            self._notes, skipped=self._notes.skipped | skipped, unfinished=self._notes.unfinished | unfinished
        )
        notes.save(self.folder)

    def _recall(self, photo: Photo) -> None:
        """Take what the notes say of an image out of them."""
        written = self._written(photo.path)
        if written in self._notes.skipped:
            self._notes.skipped.remove(written)
            self.skipped.add(photo)
        if written in self._notes.unfinished:
            self.unfinished[photo] = self._notes.unfinished.pop(written)

    def _note(self, photo: Photo, unfinished: Sequence[Box]) -> None:
        """Keep an image's unfinished boxes, if it has any. An image that is edited is no longer skipped."""
        if not (unfinished or photo in self.unfinished or photo in self.skipped):
            return
        self.skipped.discard(photo)
        self.unfinished.pop(photo, None)
        if unfinished:
            self.unfinished[photo] = list(unfinished)
        self.save_notes()

    def _keep_original(self, photo: Photo) -> None:
        """Copy the label file that an image came with, before it is first changed."""
        shelf = self._shelf_of[photo]
        for path in shelf.label_files(photo) if photo in self._untouched or photo.stored.problem else ():
            folder = self._originals / path.parent.name
            make_folder(folder)
            shutil.copy2(path, free_path(folder, path))
        self._untouched.discard(photo)

    @cached_property
    def _originals(self) -> Path:
        folder = numbered_folder(self.folder / BACKUP, "labels")
        log.warning("Label files that you change are kept, as they were, in %s.", folder)
        return folder


def _unlearnt(photos: Sequence[Photo], project: Contents) -> list[Photo]:
    """The images that a project has not taken in, or has listed for training but not yet trained on."""
    entries = [
        one for one in project.entries if one.is_trained or (one.side, one.state) != ("train", "listed")
    ]
    known = {entry.file for entry in entries}
    return [photo for photo in photos if project.written(photo.path) not in known]
