"""Which images to ask for next.

The order is random, so that the held-out images are a fair sample. Asking first for those that the model
doubts most costs more actions for the same score: docs/label.md has the figures.
"""

from collections.abc import Iterator, Mapping, Sequence

from pydn.labelling.drafting import Seen
from pydn.labelling.photos import Photo
from pydn.labelling.pictures import Looks


class Order:
    """Puts near copies last. An image is only known for one once it has been `seen`."""

    def __init__(self) -> None:
        self._copies: set[Photo] = set()

    def of(
        self, left: Sequence[Photo], shown: Sequence[Photo], seen: Mapping[Photo, Seen]
    ) -> Iterator[Photo]:
        """Yield the images that are `left`, which come in a random order."""
        looks = Looks(seen[photo].look for photo in shown if photo in seen)
        for photo in left:
            if photo in self._copies:
                continue
            if photo not in seen or looks.add_if_new(seen[photo].look):
                yield photo
            else:
                self._copies.add(photo)
        yield from (photo for photo in left if photo in self._copies)
