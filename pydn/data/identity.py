"""The one test of whether two files are the same image.

They are if they have the same bytes. They also are if they look alike in a thumbnail, as a photo does that
was saved again, scaled or stretched, and have either the same name or their boxes in the same places. A look
alone cannot tell a fixed camera's photos apart: a white pawn and a white rook on the same square differ by no
more than JPEG's noise. A blank image looks like nothing, so it is known only by its bytes.
"""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn import progress
from pydn.backends.cores import usable_cores
from pydn.data.dataset import Identity, Sample
from pydn.data.faults import Faults
from pydn.data.frames import is_exported, original_name
from pydn.data.labels import Labels
from pydn.errors import PydnError
from pydn.files.reading import reading
from pydn.vision.boxes import Floats
from pydn.vision.images import ImageReader
from pydn.vision.opencv import opencv

Positions = NDArray[np.intp]

_SIDE, _COLOUR_SIDE = 16, 4  # cells of a thumbnail's brightness, and of its colour
_LEAST_CORRELATION = 0.97  # which tells apart images that have hardly any contrast
_BLANK = 1  # levels: an image whose cells vary less than this shows nothing

# The levels by which a cell of two copies may differ. A small image has more noise in each cell.
_LEAST_NOISE, _MOST_NOISE, _NOISE_BY_SIDE = 3, 14, 900
_SHIFT_PER_LEVEL = 0.0005  # of the image: boxes are rounded to pixels, so they too vary more in a small one

MOST_COPIES = 16
"""More files than this that look alike are a fixed camera's photos, whose look alone says nothing."""

_TREES, _LEAF = 8, 256  # for the search: see `_neighbourhoods`
_MOST_THREADS = 4  # more would only wait for each other
_CHUNK = 64  # images
_READER = ImageReader(darknet_pixels=True)  # it gives no notices about levels


def identified(samples: Sequence[Sample], known: Mapping[Path, Identity], faults: Faults) -> list[Sample]:
    """The samples whose images can be read, each with its identity. The others are errors in `faults`.

    A file is not decoded if it is unchanged since it had the identity in `known`.
    """
    images = list(dict.fromkeys(sample.image for sample in samples))
    chunks = [images[start : start + _CHUNK] for start in range(0, len(images), _CHUNK)]
    identities: dict[Path, Identity] = {}

    def identify_all(chunk: list[Path]) -> list[Identity | PydnError]:
        return [_identity_or_error(image, known.get(image)) for image in chunk]

    with (
        ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS), thread_name_prefix="pydn-identity") as pool,
        progress.bar(len(images), "image", "checking") as show,
    ):
        for chunk, outcomes in zip(chunks, pool.map(identify_all, chunks), strict=True):
            for image, outcome in zip(chunk, outcomes, strict=True):
                if isinstance(outcome, PydnError):
                    faults.errors.append(outcome)
                else:
                    identities[image] = outcome
            show(len(identities))
    return [replace(one, identity=identities[one.image]) for one in samples if one.image in identities]


class Likeness(NamedTuple):
    """For each of some samples, the position of the first that is the same image, or that looks like it."""

    same: list[int]
    alike: list[int]  # whatever the boxes. Such images may be one, so they are best kept together

    def among(self, places: Sequence[int]) -> "Likeness":
        """The likeness of only the samples at these positions, in this order."""

        def firsts_among(firsts: list[int]) -> list[int]:
            seen: dict[int, int] = {}
            return [seen.setdefault(firsts[place], new_place) for new_place, place in enumerate(places)]

        return Likeness(firsts_among(self.same), firsts_among(self.alike))


def compare(samples: Sequence[Sample]) -> Likeness:
    """Find which of these identified samples are the same image."""
    first_with: dict[bytes, int] = {}
    by_bytes = [
        (place, first_with.setdefault(one.identity.digest, place)) for place, one in enumerate(samples)
    ]
    by_look, by_boxes = _alike_pairs(samples)
    alike = connected(len(samples), [*by_bytes, *by_look])

    files = Counter(alike[place] for place in first_with.values())
    by_boxes = [
        (one, other)
        for one, other in by_boxes
        if files[alike[one]] <= MOST_COPIES or _has_boxes(samples[one])
    ]
    first_named: dict[tuple[int, Path], int] = {}
    by_name = [
        (place, first_named.setdefault((alike[place], _lasting_name(sample.image)), place))
        for place, sample in enumerate(samples)
        if files[alike[place]] > 1
    ]
    return Likeness(connected(len(samples), [*by_bytes, *by_boxes, *by_name]), alike)


def correlations(samples: Sequence[Sample], pairs: Sequence[tuple[int, int]]) -> Iterator[float]:
    """For each pair of positions, the correlation between the thumbnails of those identified samples."""
    looks = _looks(samples)
    for start in range(0, len(pairs), _LEAF):
        ones, others = np.array(pairs[start : start + _LEAF]).T
        yield from (_directions(looks[ones]) * _directions(looks[others])).sum(1).tolist()


def connected(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each of so many things, the first one that a chain of these pairs joins it to."""
    parents = list(range(count))

    def root(place: int) -> int:
        while parents[place] != place:
            parents[place] = parents[parents[place]]
            place = parents[place]
        return place

    for one, other in pairs:
        first, last = sorted((root(one), root(other)))
        parents[last] = first
    return [root(place) for place in range(count)]


def file_stamp(status: os.stat_result) -> str:
    """What changes whenever a file is written or replaced."""
    return f"{status.st_size:x}.{status.st_mtime_ns:x}.{status.st_ino:x}"


def _alike_pairs(samples: Sequence[Sample]) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Pairs of positions that join all samples which look alike, and all which also have the same boxes."""
    looks = _looks(samples)
    boxes = np.array([_box_summary(sample.labels) for sample in samples])
    by_look: list[tuple[int, int]] = []
    by_boxes: list[tuple[int, int]] = []
    for places in _neighbourhoods(looks) if samples else ():
        ones, others, noise = _look_alikes(looks[places])
        shifts = np.abs(boxes[places[ones]] - boxes[places[others]]).max(1)
        agree = shifts <= _SHIFT_PER_LEVEL * noise
        by_look += _chains(places, ones, others)
        by_boxes += _chains(places, ones[agree], others[agree])
    return by_look, by_boxes


def _has_boxes(sample: Sample) -> bool:
    """Whether an image has a label that is not of all of it."""
    return bool((sample.labels[:, 3:] < 1).any())


def _lasting_name(image: Path) -> Path:
    """What a file's path keeps when it is saved again, or exported again by Roboflow into any folder."""
    return Path(original_name(image)) if is_exported(image) else image.parent / image.stem


def _identity_or_error(image: Path, known: Identity | None) -> Identity | PydnError:
    try:
        with reading(image, "an image") as file:
            stamp = file_stamp(os.fstat(file.fileno()))
            if known and known.stamp == stamp:
                return known
            digest = hashlib.sha256(file.read()).digest()[:12]
        if known and known.digest == digest:
            return known._replace(stamp=stamp)
        return Identity(digest, _thumbnail(image), stamp)
    except PydnError as error:
        # A fresh error, since this one's traceback holds the file's bytes.
        return PydnError(error.cause, path=error.path, fix=error.fix)


def _thumbnail(image: Path) -> bytes:
    """Brightness, then colour (coarser, since JPEG keeps less of it), and last the noise to allow."""
    cv2, pixels = opencv(), _READER.read(image)
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    small = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)
    coarse = cv2.resize(small, (_COLOUR_SIDE, _COLOUR_SIDE), interpolation=cv2.INTER_AREA)
    side = math.sqrt(pixels.shape[0] * pixels.shape[1])
    noise = min(int(_LEAST_NOISE + _NOISE_BY_SIDE / side), _MOST_NOISE)
    return small[..., 0].tobytes() + coarse[..., 1:].tobytes() + bytes([noise])


def _looks(samples: Sequence[Sample]) -> NDArray[np.uint8]:
    joined = b"".join(sample.identity.look for sample in samples)
    return np.frombuffer(joined, np.uint8).reshape(len(samples), _SIDE**2 + 2 * _COLOUR_SIDE**2 + 1)


def _directions(looks: NDArray[np.uint8]) -> Floats:
    """The brightness less its mean, as unit vectors, so that the product of two is their correlation."""
    brightness = looks[:, : _SIDE**2].astype(np.float32)
    brightness -= brightness.mean(1, keepdims=True)
    lengths = np.linalg.norm(brightness, axis=1, keepdims=True)
    return brightness / np.where(lengths < _BLANK * _SIDE, np.inf, lengths)


def _box_summary(labels: Labels) -> list[float]:
    """The number of boxes and the sums of their coordinates, scaled so that rounding moves them alike."""
    rows = labels.tolist()
    scale = math.sqrt(max(len(rows), 1))
    return [len(rows), *(sum(row[column] for row in rows) / scale for column in range(1, 5))]


def _neighbourhoods(looks: NDArray[np.uint8]) -> Iterator[Positions]:
    """Small groups of positions, such that two thumbnails which look the same share one.

    A small set is one group. A large one is halved again and again along random directions, so that its cost
    does not grow with its square. One such tree seldom parts two copies, and all of them hardly ever do.
    """
    depth = max(len(looks) // _LEAF, 1).bit_length() - 1
    trees = _TREES if depth else 1
    axes = np.random.default_rng(0).standard_normal((_SIDE**2, trees * depth), np.float32)
    parts = np.array_split(looks, 2**depth)
    heights = np.concatenate([_directions(part) @ axes for part in parts])
    for tree in range(trees):
        groups = [np.arange(len(looks))]
        for level in range(tree * depth, (tree + 1) * depth):
            ordered = (group[heights[group, level].argsort()] for group in groups)
            groups = [half for group in ordered for half in np.array_split(group, 2)]
        yield from groups


def _look_alikes(looks: NDArray[np.uint8]) -> tuple[Positions, Positions, NDArray[np.uint8]]:
    """Each two thumbnails that look alike, both ways round, and the noise that they were allowed."""
    directions = _directions(looks)
    is_correlated = directions @ directions.T >= _LEAST_CORRELATION
    np.fill_diagonal(is_correlated, False)
    ones, others = np.nonzero(is_correlated)
    noise = np.maximum(looks[ones, -1], looks[others, -1])
    is_close = np.abs(looks[ones, :-1].astype(np.int16) - looks[others, :-1]).max(1) <= noise
    return ones[is_close], others[is_close], noise[is_close]


def _chains(places: Positions, ones: Positions, others: Positions) -> Iterator[tuple[int, int]]:
    """Fewer pairs of `places` that join the same ones. A still camera gives a pair for every two frames."""
    firsts = np.arange(len(places))
    while (firsts[others] < firsts[ones]).any():
        np.minimum.at(firsts, ones, firsts[others])
    is_joined = firsts != np.arange(len(places))
    return zip(places[is_joined].tolist(), places[firsts[is_joined]].tolist(), strict=True)
