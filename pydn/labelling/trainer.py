"""Deciding when to train, and doing so in the background."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pydn.errors import PydnError
from pydn.labelling import rounds
from pydn.labelling.collection import Collection
from pydn.labelling.drafter import Drafter
from pydn.labelling.photos import Photo
from pydn.labelling.rounds import Grade, Intake, Teaching
from pydn.labelling.worker import StoppedError, Worker
from pydn.models.catalog import MODELS
from pydn.models.download import is_cached
from pydn.models.finding import DEFAULT_DETECTOR, STARTER

log = logging.getLogger(__name__)

FIRST_ROUND = 10  # labelled images
_LEAST_CHANGE = 0.05  # the share of the labelled images that must be new or changed for another round
_PATIENCE_SECONDS = 30  # after an edit to an image that the user has not left: it may be half labelled


class Trainer:
    """Trains round after round while the labels change, and hands each model to the drafter."""

    def __init__(self, collection: Collection, drafter: Drafter, teaching: Teaching) -> None:
        self.grades: list[Grade] = []
        self.problem = ""  # why the last round failed
        self.is_trained = bool(rounds.weights_stamp(collection.folder))
        self.is_training = False
        self.rounds = 0
        self.has_edits = False  # since the command started
        unlearnt = collection.unlearnt if self.is_trained else collection.done
        self.changed = set(unlearnt)  # since the last round
        self._collection, self._drafter, self._teaching = collection, drafter, teaching
        self._worker = Worker()
        self._turn = threading.Lock()  # held during a round
        self._is_asked = False
        self._is_closed = threading.Event()
        self._in_hand: tuple[Photo, float] | None = None  # the image that is being edited, and since when
        self._last_round = ""  # the stamp of its weights
        self._graded: int | None = None  # the round that was last scored
        self._revision = 1  # counts the changes to the model and its classes
        self._loaded = 0  # the revision that the drafter has

    @property
    def is_busy(self) -> bool:
        return self._is_due() or self.is_training or self._loaded != self._revision

    def note_edit(self, photo: Photo) -> None:
        """An image's labels are about to be changed."""
        self._in_hand = photo, time.monotonic()
        self.changed.add(photo)
        self.has_edits = True

    def note_visit(self, photo: Photo) -> None:
        """The user has turned to this image."""
        if self._in_hand and self._in_hand[0] is not photo:
            self._in_hand = None

    def ask(self) -> None:
        """Train another round as soon as can be."""
        self._is_asked = True

    @contextmanager
    def changing_classes(self) -> Iterator[None]:
        """Break off any round, since it reads the names. The model gets the new ones afterwards."""
        with self._paused():
            yield
            self.has_edits = True
            self._revision += 1

    def intake(self) -> Intake:
        """The sets that have labels, the largest first."""
        collection = self._collection
        shelves = [shelf for shelf in collection.shelves if shelf.is_source]
        counts = Counter(shelf.root for shelf in shelves for photo in shelf.photos if photo.stored.is_done)
        sources = [root for root, _ in counts.most_common()]
        return Intake(collection.folder, sources, self._teaching.from_)

    def run(self) -> None:
        """Work until `close` is called. This is for a thread of its own."""
        while not self._is_closed.wait(0.1):
            if (revision := self._revision) != self._loaded:
                with self._reporting():
                    self._load()
                self._loaded = revision
                continue
            with self._turn:
                if self._is_due():
                    self._train()

    def close(self) -> None:
        self._is_closed.set()
        with self._paused():
            self._worker.stop()

    def _is_due(self) -> bool:
        if self._is_closed.is_set():
            return False
        if self._is_asked:
            return True
        if not (self._teaching.trains and self.changed):
            return False
        done = len(self._collection.done)
        in_hand = self._in_hand  # after the count, so that it is no older than the last edit which that saw
        is_editing = in_hand is not None and time.monotonic() < in_hand[1] + _PATIENCE_SECONDS
        return done >= FIRST_ROUND and len(self.changed) >= _LEAST_CHANGE * done and not is_editing

    def _train(self) -> None:
        self.is_training = True
        self._is_asked = False
        self.changed = set()
        with self._reporting():
            arguments = self.intake(), self._teaching, self._last_round
            self._last_round = self._worker.call(rounds.train_round, *arguments)
            self.is_trained = True
            self.rounds += 1
            self._revision += 1
        self.is_training = False

    def _load(self) -> None:
        """Hand the drafter the best model so far, and score the project's if that is new."""
        folder = self._collection.folder
        if self._teaching.from_ and not self.rounds:
            self._drafter.use(self._teaching.from_)
        elif self.is_trained:
            self._drafter.use(str(folder))
        elif self._collection.has_boxes:
            self._drafter.use(DEFAULT_DETECTOR if is_cached(MODELS[DEFAULT_DETECTOR]) else STARTER)
        if self.is_trained and self._graded != self.rounds:
            self._graded = self.rounds
            if grade := self._worker.call(rounds.grade, folder):
                self.grades.append(grade)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        while not self._turn.acquire(timeout=0.01):
            if self.is_training:
                self._worker.stop()
        try:
            yield
        finally:
            self._turn.release()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """A failure is shown, and the next edits bring another try. A round that was broken off is redone."""
        try:
            yield
            self.problem = ""
        except StoppedError:
            self._is_asked = True
        except PydnError as error:
            if str(error) != self.problem:
                log.warning("%s", error)
            self.problem = str(error)
