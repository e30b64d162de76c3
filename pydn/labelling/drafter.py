"""Having a model look at the images in the background: first those that are about to be shown."""

import logging
import threading
from collections.abc import Sequence
from itertools import chain

from pydn.errors import PydnError
from pydn.labelling import drafting
from pydn.labelling.collection import Collection
from pydn.labelling.drafting import Seen
from pydn.labelling.photos import Photo
from pydn.labelling.pictures import REMEMBERED
from pydn.labelling.worker import Worker

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.2  # between looks for work: an image may get labels without a word to the drafter


class Drafter:
    """Keeps `seen` up to date. What an earlier model saw stays there until the new one has looked."""

    def __init__(self, collection: Collection) -> None:
        self.seen: dict[Photo, Seen] = {}
        self.known_names: list[str] = []  # the classes of the model
        self._collection = collection
        self._worker = Worker()
        self._changed = threading.Condition()
        self._fresh: set[Photo] = set()  # that the present model has seen, or has failed to read
        self._wanted: Sequence[Photo] = ()
        self._reviews = False
        self._is_closed = False

    @property
    def is_busy(self) -> bool:
        with self._changed:
            return self._next_image() is not None

    def use(self, model: str) -> None:
        """Load a model to draft with, and wait until that is done."""
        self.known_names = self._worker.call(drafting.load, model, self._collection.has_boxes)
        with self._changed:
            self._fresh = set()
            self._changed.notify()

    def forget_drafts(self) -> None:
        """Keep only the looks, since a class has another name now."""
        self.seen = {photo: Seen(seen.look) for photo, seen in self.seen.copy().items()}

    def want(self, photos: Sequence[Photo]) -> None:
        """Look at these before all others. This ends a review."""
        with self._changed:
            self._wanted = photos
            self._reviews = False
            self._changed.notify()

    def review(self) -> None:
        """Look at all the labelled images too."""
        with self._changed:
            self._reviews = True
            self._changed.notify()

    def run(self) -> None:
        """Work until `close` is called. This is for a thread of its own."""
        while not self._is_closed:
            with self._changed:
                photo = self._changed.wait_for(self._next_image, _IDLE_SECONDS)
                fresh = self._fresh  # which is replaced if the model changes meanwhile
            if photo is None or self._is_closed:
                continue
            try:
                self.seen[photo] = self._worker.call(drafting.see, photo.path, self._collection.names)
            except PydnError as error:  # the page says what is wrong with an image when it is shown
                log.debug("%s", error)
            fresh.add(photo)

    def close(self) -> None:
        self._is_closed = True
        self._worker.stop()

    def _next_image(self) -> Photo | None:
        done = self._collection.done
        lacking_looks = (photo for photo in done[-REMEMBERED:] if photo not in self.seen)
        waiting = chain(self._wanted, done if self._reviews else (), lacking_looks)
        return next((photo for photo in waiting if photo not in self._fresh), None)
