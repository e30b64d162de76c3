"""Whether a mirror turns one class into another, as it does arrows, hands or the letters b and d.

Training on mirrored images would then teach each of the two as the other.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pydn.data.dataset import Dataset, Sample
from pydn.vision.boxes import Box, Floats, pixel_span
from pydn.vision.images import read_image
from pydn.vision.opencv import opencv

_SIDED = {"left", "right", "clockwise", "anticlockwise", "counterclockwise"}
_MOST_OF_A_CLASS, _MOST_IN_ALL = 40, 2000  # objects that are looked at
_CELLS, _CELL = 6, 4  # a thumbnail's cells on each side, and their pixels
_DIRECTIONS = np.arange(8) * np.pi / 4
_FEW = 3  # objects, which may agree by chance


def sided_classes(dataset: Dataset) -> list[str]:
    """The classes whose names tell of a side, or else those that look like each other's mirror images."""
    named = [name for name in dataset.names if _SIDED & set(_words(name))]
    return named or [dataset.names[class_id] for class_id in _swapped(dataset.samples, len(dataset.names))]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def _swapped(samples: Sequence[Sample], classes: int) -> list[int]:
    """Classes whose objects resemble their own in other images, but mirrored resemble each other's."""
    if classes < 2:
        return []
    objects = list(_thumbnails(samples, min(_MOST_OF_A_CLASS, _MOST_IN_ALL // classes)))
    if not objects:
        return []
    images, class_ids, thumbnails = map(np.array, zip(*objects, strict=True))
    plain = _outlines(thumbnails)

    def is_taken_for(outlines: Floats) -> NDArray[np.bool_]:
        """For each two classes, whether most objects of the first are nearest to one of the second."""
        likeness = np.where(images[:, None] == images, -np.inf, outlines @ plain.T)
        votes = np.zeros((classes, classes))
        np.add.at(votes, (class_ids, class_ids[likeness.argmax(1)]), 1)
        return votes > np.maximum(votes.sum(1, keepdims=True) / 2, _FEW)

    is_known, mirrored = is_taken_for(plain).diagonal(), is_taken_for(_outlines(thumbnails[..., ::-1]))
    swaps = mirrored & mirrored.T & np.outer(is_known, is_known) & ~np.eye(classes, dtype=bool)
    return [int(class_id) for class_id in np.flatnonzero(swaps.any(1))]


def _thumbnails(samples: Sequence[Sample], most: int) -> Iterator[tuple[int, int, Floats]]:
    """Up to `most` objects of each class, each after its image's position and its class."""
    cv2, counts = opencv(), Counter[int]()
    for place in np.random.default_rng(0).permutation(len(samples)).tolist():
        wanted = [row for row in samples[place].labels.tolist() if counts[int(row[0])] < most]
        if not wanted:
            continue
        image = read_image(samples[place].image)
        height, width, _ = image.shape
        for class_id, x, y, w, h in wanted:
            box = Box((x - w / 2) * width, (y - h / 2) * height, w * width, h * height)
            if counts[int(class_id)] < most and (span := pixel_span(box, width, height)):
                counts[int(class_id)] += 1
                small = cv2.resize(image[span], (_CELLS * _CELL,) * 2, interpolation=cv2.INTER_AREA)
                yield place, int(class_id), small.sum(2, float)


def _outlines(thumbnails: Floats) -> Floats:
    """Unit vectors of the edges' strength by cell and direction, as in HOG (Dalal and Triggs, 2005)."""
    down, across = np.array(np.gradient(thumbnails, axis=(1, 2)))[..., None]
    edges = np.maximum(across * np.cos(_DIRECTIONS) + down * np.sin(_DIRECTIONS), 0)
    cells = np.sqrt(edges.reshape(-1, _CELLS, _CELL, _CELLS, _CELL, len(_DIRECTIONS)).mean((2, 4)))
    vectors = cells.reshape(len(cells), -1)
    vectors -= vectors.mean(0)
    outlines: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return outlines
