"""Watching a camera or a stream: always its newest frame, and through its outages."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from pydn.errors import PydnError
from pydn.video.frames import Captured, Decoded, Feed, Sound, Video

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.05


class Live(Video):
    """A camera or a stream. A thread keeps only its newest frame, so a slow consumer never lags."""

    is_live = True

    def __init__(self, name: str, feed: Feed, reconnect: Callable[[], Feed]) -> None:
        super().__init__(name, feed.rate, feed.sound)
        self._reconnect = reconnect
        self._opened = time.monotonic()
        self._newest: Decoded | None = None
        self._heard: list[Sound] = []
        self._is_lost = False
        self._arrival = threading.Condition()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=[feed], name="pydn-capture", daemon=True)
        self._thread.start()

    def frames(self, skip: int, wanted: Callable[[], bool]) -> Iterator[Captured]:
        due = 1
        while wanted():
            with self._arrival:
                frame = self._newest
                if frame is None or frame.number < due:
                    self._arrival.wait(_POLL_SECONDS)
                    continue
                sound, self._heard = self._heard, []
            if due == 1:  # what was heard while the model loaded has no picture
                sound = [piece for piece in sound if piece.seconds >= frame.seconds]
            due = frame.number + 1 + skip
            yield Captured(frame.number, frame.image(), frame.seconds, frame.end, sound)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()  # a thread that is still inside a decoder when Python exits aborts the process

    def _watch(self, feed: Feed) -> None:
        """Read one connection after another, until the video is closed."""
        self._read(feed, start=0)
        while not self._closed.wait(_RETRY_SECONDS):
            with suppress(PydnError):
                feed = self._reconnect()
                last_end = self._newest.end if self._newest else 0
                self._read(feed, start=max(time.monotonic() - self._opened, last_end))

    def _read(self, feed: Feed, start: float) -> None:
        """Read a connection to its end. Its own times count from `start`."""
        with closing(feed):
            for item in feed.read(lambda: not self._closed.is_set()):
                with self._arrival:
                    self._keep(item, start)
        if not (self._is_lost or self._closed.is_set()):
            log.warning("%s has stopped. Trying to reconnect.", self.name)
        self._is_lost = True

    def _keep(self, item: Decoded | Sound, start: float) -> None:
        if isinstance(item, Sound):
            self._heard.append(Sound(item.packet, start + item.seconds))
            return
        if self._is_lost:
            log.info("%s is back.", self.name)
        self._is_lost = False
        number = self._newest.number + 1 if self._newest else 1
        self._newest = Decoded(number, start + item.seconds, start + item.end, item.image)
        self._arrival.notify()
