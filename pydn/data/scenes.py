"""Which images show the same thing, so that a model which is trained on one is not scored on another."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pydn.data.dataset import Sample
from pydn.data.frames import is_exported, names_a_video, original_name, series, shot_name
from pydn.data.identity import MOST_COPIES, Likeness, connected, correlations
from pydn.files.reading import natural_order

Photo = tuple[int, ...]
"""The positions of an image, its copies and what was made of it."""

Scene = list[Photo]
"""The frames of one shot in their order, or else a single photo."""

_Pair = tuple[int, int]

_ALIKE = 0.8  # the least correlation between the thumbnails of two frames in a row


def scenes(samples: Sequence[Sample], likeness: Likeness) -> list[Scene]:
    """Group identified samples into scenes, in the order of their paths."""
    originals = [(os.path.dirname(one.image), original_name(one.image)) for one in samples]  # noqa: PTH120
    copies = [*enumerate(likeness.same), *_namesakes(samples, originals)]
    photo_of = connected(len(samples), copies)
    sizes = Counter(likeness.alike)
    alike = [(place, first) for place, first in enumerate(likeness.alike) if sizes[first] <= MOST_COPIES]
    scene_of = connected(len(samples), [*copies, *alike, *_frames_in_a_row(samples)])

    found: defaultdict[int, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    keys = [natural_order(os.sep.join(original)) for original in originals]  # noqa: PTH118
    for place in sorted(range(len(samples)), key=keys.__getitem__):
        found[scene_of[place]][photo_of[place]].append(place)
    return [[tuple(photo) for photo in photos.values()] for photos in found.values()]


def _namesakes(samples: Sequence[Sample], originals: Sequence[tuple[str, str]]) -> Iterator[_Pair]:
    """Roboflow's copies may lie in any folder. Other namesakes, such as a.jpg and a.png, must share one."""
    exported = {name for one, (_, name) in zip(samples, originals, strict=True) if is_exported(one.image)}
    first: dict[tuple[str, str], int] = {}
    for place, (folder, name) in enumerate(originals):
        yield place, first.setdefault(("" if name in exported else folder, name), place)


def _frames_in_a_row(samples: Sequence[Sample]) -> Iterator[_Pair]:
    """Neighbours in a series, if they look alike or are named after one video."""
    images = [sample.image for sample in samples]
    shots = [shot_name(image) for image in images]
    videos = set(filter(names_a_video, set(shots)))
    pairs = [pair for frames in series(images) for pair in pairwise(frames)]
    for (one, other), correlation in zip(pairs, correlations(samples, pairs), strict=True):
        if correlation > _ALIKE or (shots[one] == shots[other] and shots[one] in videos):
            yield one, other
