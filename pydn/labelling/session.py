"""A session of labelling: all that a page may ask or do. Any thread may call it."""

import logging
import threading
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import msgspec

from pydn.data.identity import file_stamp
from pydn.data.paths import shortened
from pydn.errors import PydnError, quoted
from pydn.files.reading import exists
from pydn.labelling.collection import Collection
from pydn.labelling.drafter import Drafter
from pydn.labelling.opening import claiming, open_collection, project_folder
from pydn.labelling.order import Order
from pydn.labelling.photos import Box, Photo
from pydn.labelling.review import Doubt, doubts_about
from pydn.labelling.rounds import Grade, Teaching, take_in
from pydn.labelling.trainer import FIRST_ROUND, Trainer
from pydn.models.project_folder import is_project

log = logging.getLogger(__name__)

_UPCOMING = 6
_DRAFTED_AHEAD = 32

State = Literal["done", "drafted", "skipped", "left"]
_LETTERS: dict[State, str] = {"done": "D", "drafted": "d", "skipped": "s", "left": "."}


class View(msgspec.Struct):
    """An image, as it is to be edited."""

    file: str
    stamp: str  # which changes with that file
    state: State
    boxes: Sequence[Box]
    version: int  # which an edit must name
    problem: str


class Status(msgspec.Struct):
    """How far the labelling and the model have come."""

    name: str
    project: str  # as it is typed in a command
    has_boxes: bool
    states: str  # a letter for each image
    classes: list[tuple[str, int]]  # each with its number of labels
    known_names: list[str]  # the classes that the model could draft
    first_round: int | None  # the labelled images from which on it trains by itself
    rounds: int
    is_trained: bool
    is_training: bool
    is_busy: bool  # with training or with drafts
    is_behind: bool  # some labels have changed since the last round began
    grades: list[Grade]
    problem: str


class Session:
    """The images, with the model that drafts their labels and learns from them."""

    def __init__(self, collection: Collection, teaching: Teaching) -> None:
        self.collection = collection
        self.drafter = Drafter(collection)
        self.trainer = Trainer(collection, self.drafter, teaching)
        self._teaching = teaching
        self._order = Order()
        self._lock = threading.Lock()

    def photo(self, image: int) -> Photo:
        if not 0 <= image < len(self.collection.photos):
            raise PydnError(f"there is no image {image}")
        return self.collection.photos[image]

    def status(self) -> Status:
        collection, trainer = self.collection, self.trainer
        counts = collection.counts()
        return Status(
            name=collection.folder.name,
            project=quoted(shortened(collection.folder)),
            has_boxes=collection.has_boxes,
            states="".join([_LETTERS[self._state(photo)] for photo in collection.photos]),
            classes=[(name, counts[name]) for name in collection.names],
            known_names=self.drafter.known_names,
            first_round=FIRST_ROUND if self._teaching.trains else None,
            rounds=trainer.rounds,
            is_trained=trainer.is_trained,
            is_busy=trainer.is_busy or self.drafter.is_busy,
            is_training=trainer.is_training,
            is_behind=bool(trainer.changed),
            grades=trainer.grades,
            problem=trainer.problem,
        )

    def view(self, photo: Photo) -> View:
        """An image with its labels as the disk has them now, or else with the model's drafts."""
        with self._lock:
            self.collection.refresh(photo)
            return self._view(photo)

    def save(self, photo: Photo, version: int, boxes: Sequence[Box], *, is_done: bool) -> View:
        """Store an edit, unless the labels are no longer of the `version` that it was made to."""
        with self._lock:
            if is_done or photo.stored.is_done:
                self.trainer.note_edit(photo)
            self.collection.save(photo, version, boxes, is_done=is_done)
            return self._view(photo)

    def skip(self, photo: Photo) -> None:
        with self._lock:
            self.collection.skip(photo)

    def upcoming(self, current: Photo | None, passed: Set[Photo]) -> list[int]:
        """The next few images to label, for a user who is now at `current`. Unfinished ones come first."""
        with self._lock:
            collection, here = self.collection, [current] if current else []
            left = [photo for photo in collection.left if photo is not current and photo not in passed]
            begun = [photo for photo in left if photo in collection.unfinished]
            shown = [*collection.done, *collection.skipped, *here]
            others = self._order.of(left, shown, self.drafter.seen)
            photos = list(dict.fromkeys(islice(chain(begun, others), _DRAFTED_AHEAD)))
            self.drafter.want([*here, *photos])
            if current:
                self.trainer.note_visit(current)
            return [photo.number for photo in photos[:_UPCOMING]]

    def add_class(self, name: str) -> None:
        with self._changing_classes(name):
            self.collection.add_class(name)

    def rename_class(self, old: str, new: str) -> None:
        if old not in self.collection.names:
            raise PydnError(f"there is no class called {old}")
        with self._changing_classes(new):
            self.collection.rename_class(old, new)
            self.drafter.forget_drafts()

    def labels_of(self, name: str) -> list[tuple[int, Box]]:
        """Each label of a class, after the number of its image."""
        done = self.collection.done
        return [(photo.number, box) for photo in done for box in photo.stored.boxes if box.name == name]

    def doubts(self) -> list[Doubt]:
        """The labels to check, the surest first. More come for as long as the session `is_busy`."""
        self.drafter.review()
        seen, dismissed = self.drafter.seen, self.collection.dismissed
        photos = [photo for photo in self.collection.done if photo in seen]
        doubts = []
        for photo in photos:
            boxes, sure = tuple(photo.stored.boxes), tuple(seen[photo].sure)
            doubts += doubts_about(photo.number, boxes, sure, tuple(dismissed(photo)))
        return sorted(doubts, key=lambda doubt: -doubt.score)

    def dismiss(self, photo: Photo, box: Box) -> None:
        with self._lock:
            self.collection.dismiss(photo, box)

    @contextmanager
    def _changing_classes(self, name: str) -> Iterator[None]:
        with self._lock:
            self.collection.check_name(name)
            with self.trainer.changing_classes():
                yield

    def _view(self, photo: Photo) -> View:
        path, folder = photo.path, self.collection.folder
        return View(
            file=str(path.relative_to(folder) if path.is_relative_to(folder) else shortened(path)),
            stamp=file_stamp(path.stat()) if exists(path) else "",
            state=self._state(photo),
            boxes=self._boxes(photo),
            version=self.collection.version(photo),
            problem=photo.stored.problem,
        )

    def _boxes(self, photo: Photo) -> Sequence[Box]:
        boxes, seen = self.collection.boxes(photo), self.drafter.seen.get(photo)
        return boxes if boxes or photo.stored.is_done or not seen else seen.drafts

    def _state(self, photo: Photo) -> State:
        if photo.stored.is_done:
            return "done"
        if photo in self.collection.skipped:
            return "skipped"
        return "drafted" if self._boxes(photo) else "left"


@contextmanager
def labelling(
    sources: Sequence[Path], out: Path | None, teaching: Teaching, *, is_classifier: bool = False
) -> Iterator[Session]:
    """Open folders, videos or a project for labelling. At the end, the project takes in all the labels."""
    teaching.check()
    folder = project_folder(sources, out)
    with ExitStack() as stack:
        stack.enter_context(claiming(folder))
        collection = open_collection(sources, folder, teaching.from_, is_classifier=is_classifier)
        session = Session(collection, teaching)
        stack.callback(_take_in_the_rest, session)
        for helper in (session.trainer, session.drafter):
            stack.callback(helper.close)
            threading.Thread(target=helper.run, daemon=True).start()
        yield session


def _take_in_the_rest(session: Session) -> None:
    """The labels are safe by now, so what goes wrong here is only a notice."""
    collection = session.collection
    is_enough = is_project(collection.folder) or len(collection.done) >= FIRST_ROUND
    try:
        if session.trainer.has_edits and is_enough:
            take_in(session.trainer.intake())
    except PydnError as error:
        log.warning("The labels are saved, but the project does not have them yet: %s", error)
