"""Having a model look at the images in the background: first those on the page, then some to choose from."""

import logging
import random
import threading
from collections.abc import Sequence
from itertools import chain

from pydn.errors import PydnError
from pydn.labelling import drafting
from pydn.labelling.collection import Collection
from pydn.labelling.drafting import Seen
from pydn.labelling.photos import Photo
from pydn.labelling.worker import Worker

log = logging.getLogger(__name__)

_CANDIDATES = 128  # of the images that are left, drawn anew for each model
_MOST_COMPARED = 256  # of the labelled images, for their looks


class Drafter:
    """Keeps `seen` up to date. What an earlier model saw stays there until the new one has looked."""

    def __init__(self, collection: Collection) -> None:
        self.seen: dict[Photo, Seen] = {}
        self.known_names: list[str] = []  # the classes of the model
        self._collection = collection
        self._worker = Worker()
        self._changed = threading.Condition()
        self._random = random.Random(0)
        self._fresh: set[Photo] = set()  # that the present model has seen, or has failed to read
        self._wanted: Sequence[Photo] = ()
        self._pool: list[Photo] = []
        self._reviews = False
        self._is_closed = False
        self._start_over()

    @property
    def candidates(self) -> list[Photo]:
        """The images that the next ones may be chosen from."""
        return [photo for photo in self._pool if photo in self._fresh and photo in self.seen]

    @property
    def is_busy(self) -> bool:
        with self._changed:
            return self._next_image() is not None

    def use(self, model: str) -> None:
        """Load a model to draft with, and wait until that is done."""
        self.known_names = self._worker.call(drafting.load, model, self._collection.has_boxes)
        self._start_over()

    def forget_drafts(self) -> None:
        """Keep only the looks, since a class has another name now."""
        self.seen = {photo: Seen(seen.look) for photo, seen in self.seen.copy().items()}

    def want(self, photos: Sequence[Photo]) -> None:
        """Look at these before all others, and keep the pool full."""
        with self._changed:
            self._wanted = photos
            left = dict.fromkeys(self._collection.left)
            kept = [photo for photo in self._pool if photo in left]
            self._pool = list(dict.fromkeys([*kept, *left]))[:_CANDIDATES]
            self._changed.notify()

    def review(self, is_wanted: bool) -> None:
        """Look at all the labelled images too, or stop doing so."""
        with self._changed:
            self._reviews = is_wanted
            self._changed.notify()

    def run(self) -> None:
        """Work until `close` is called. This is for a thread of its own."""
        while True:
            with self._changed:
                photo = self._changed.wait_for(lambda: self._is_closed or self._next_image())
                fresh = self._fresh  # which is replaced if the model changes meanwhile
            if not isinstance(photo, Photo):
                return
            try:
                self.seen[photo] = self._worker.call(drafting.see, photo.path, self._collection.names)
            except PydnError as error:  # the page says what is wrong with an image when it is shown
                log.debug("%s", error)
            fresh.add(photo)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._worker.stop()

    def _start_over(self) -> None:
        with self._changed:
            left = self._collection.left
            self._pool = self._random.sample(left, min(len(left), _CANDIDATES))
            self._fresh = set()
            self._changed.notify()

    def _next_image(self) -> Photo | None:
        done = self._collection.done
        lacking_looks = (photo for photo in done[:_MOST_COMPARED] if photo not in self.seen)
        waiting = chain(self._wanted, done if self._reviews else (), lacking_looks, self._pool)
        return next((photo for photo in waiting if photo not in self._fresh), None)
