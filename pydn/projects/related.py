"""Which images of a set show the same thing, so that a model trained on one is not scored on another."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from pydn.errors import PydnError
from pydn.files.reading import natural_order, reading
from pydn.vision.boxes import Floats
from pydn.vision.images import read_image
from pydn.vision.opencv import opencv

Photo = tuple[Path, ...]
"""An image and its copies."""

Scene = list[Photo]
"""The frames of one shot in their order, or else a single photo."""

_Pair = tuple[Path, Path]

_ROBOFLOW_TAIL = re.compile(r"(_(jpe?g|png|bmp|webp|tiff?))?\.rf\.\w+.*", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_OF_A_VIDEO = re.compile(r"(?<![a-z])(frames?|mp4|mov|avi|mkv|webm|(video|vid|clip)[-_ ]?\d+)(?![a-z])")
_THUMBNAIL = 16  # pixels on a side
_ALIKE = 0.8  # the least correlation between the thumbnails of two frames in a row
_READERS = 4


def scenes(images: Iterable[Path]) -> list[Scene]:
    ordered = sorted(set(images), key=lambda image: (natural_order(str(original(image))), image))
    copies = [*_copies_by_name(ordered), *_identical(ordered)]
    photos = {group[0]: tuple(group) for group in _connected(ordered, copies)}
    groups = _connected(ordered, [*copies, *_neighbouring_frames(ordered)])
    return [[photos[image] for image in group if image in photos] for group in groups]


def original(image: Path) -> Path:
    """Without its suffix, and without what Roboflow adds: NAME_jpg.rf.HASH.jpg is a copy of NAME."""
    return image.parent / _ROBOFLOW_TAIL.sub("", image.stem)


def _copies_by_name(images: Sequence[Path]) -> Iterator[_Pair]:
    """Roboflow's copies may lie in any folder. Other namesakes, such as a.jpg and a.png, must share one."""
    exported = {original(image).name for image in images if _ROBOFLOW_TAIL.search(image.stem)}
    first: dict[object, Path] = {}
    for image in images:
        source = original(image)
        yield image, first.setdefault(source.name if source.name in exported else source, image)


def _identical(images: Sequence[Path]) -> Iterator[_Pair]:
    sizes = [image.stat().st_size for image in images]
    counts, first = Counter(sizes), dict[bytes, Path]()
    for image, size in zip(images, sizes, strict=True):
        if counts[size] > 1:
            with reading(image, "an image") as file:
                yield image, first.setdefault(hashlib.sha256(file.read()).digest(), image)


def _neighbouring_frames(images: Sequence[Path]) -> Iterator[_Pair]:
    """Images in a row whose names differ only in numbers, if they look alike or are named after one video.

    The numbers alone say nothing: IMG_0007 and IMG_0008 may be days apart.
    """
    series = defaultdict(list)
    for image in images:
        series[image.parent, _NUMBER.sub("#", original(image).name)].append(image)
    pairs = [pair for frames in series.values() for pair in pairwise(frames)]
    unnamed = [pair for pair in pairs if not _name_one_video(pair)]
    compared = list(dict.fromkeys(chain.from_iterable(unnamed)))
    with ThreadPoolExecutor(_READERS, thread_name_prefix="pydn-related") as pool:
        looks = dict(zip(compared, pool.map(_look, compared), strict=True))
    yield from filter(_name_one_video, pairs)
    yield from ((first, second) for first, second in unnamed if looks[first] @ looks[second] > _ALIKE)


def _name_one_video(pair: _Pair) -> bool:
    first, second = (_LAST_NUMBER.sub("#", original(image).name).lower() for image in pair)
    return first == second and bool(_OF_A_VIDEO.search(first))


def _look(image: Path) -> Floats:
    """A thumbnail as a unit vector without its mean colour: the product of two is their correlation."""
    try:
        pixels = read_image(image)
    except PydnError:  # left for the check to report
        return np.zeros(_THUMBNAIL**2 * 3, np.float32)
    cv2 = opencv()
    small = cv2.resize(pixels, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    varying: Floats = (small - small.mean((0, 1), np.float32)).ravel()
    return varying / max(float(np.linalg.norm(varying)), 1)


def _connected(images: Sequence[Path], pairs: Iterable[_Pair]) -> list[list[Path]]:
    """The groups that the pairs join, each in the order of `images`."""
    parent = {image: image for image in images}

    def root(image: Path) -> Path:
        while parent[image] != image:
            parent[image] = parent[parent[image]]
            image = parent[image]
        return image

    for first, second in pairs:
        parent[root(first)] = root(second)
    groups = defaultdict(list)
    for image in images:
        groups[root(image)].append(image)
    return list(groups.values())
