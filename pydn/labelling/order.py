"""Which images to ask for next."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pydn.labelling.drafting import Seen
from pydn.labelling.photos import Photo

_HELD_OUT_TURN, _TURNS = 2, 5  # the third of each five images is one to score on
_LEAST_DOUBT = 0.1  # so that looks alone decide while there is no model


def asking_order(
    left: Sequence[Photo], shown: Sequence[Photo], seen: Mapping[Photo, Seen], candidates: Sequence[Photo]
) -> Iterator[Photo]:
    """Yield the images that are `left`, which come in a random order, as they would teach most.

    The `candidates` come by the model's doubt, times their distance from the nearest image that was `shown`.
    The model has no say in the images that it is scored on, which stay in their random order.
    """
    held_out = [photo for photo in reversed(left) if photo.lot == "valid"]
    others = dict.fromkeys(photo for photo in reversed(left) if photo.lot != "valid")
    ranked = _by_worth([photo for photo in candidates if photo in others], shown, seen)
    for turn in range(len(shown), len(shown) + len(left)):
        if held_out and (turn % _TURNS == _HELD_OUT_TURN or not others):
            yield held_out.pop()
        elif photo := next(ranked, None):
            del others[photo]
            yield photo
        else:
            yield others.popitem()[0]


def _by_worth(candidates: list[Photo], shown: Sequence[Photo], seen: Mapping[Photo, Seen]) -> Iterator[Photo]:
    """Each image that is chosen counts as shown, so that its near copies do not follow it."""
    if not candidates:
        return
    looks = np.array([seen[photo].look for photo in candidates])
    doubts = np.array([seen[photo].doubt for photo in candidates]) + _LEAST_DOUBT
    earlier = np.array([seen[photo].look for photo in shown if photo in seen]).reshape(-1, looks.shape[1])
    distances = _distances(looks, earlier).min(1, initial=np.linalg.norm(np.full(looks.shape[1], 255)))
    for _ in candidates:
        best = int((doubts * (distances + 1)).argmax())
        yield candidates[best]
        doubts[best] = 0
        distances = np.minimum(distances, _distances(looks, looks[[best]])[:, 0])


def _distances(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between each of `ones` and each of `others`."""
    ones, others = ones.astype(np.float64), others.astype(np.float64)
    squares = (ones**2).sum(1)[:, None] + (others**2).sum(1) - 2 * ones @ others.T
    return np.sqrt(squares.clip(0))
