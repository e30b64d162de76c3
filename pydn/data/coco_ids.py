"""The ids that images and classes have in COCO's files: in the labels, and in a detector's results."""

import logging
import re
import zlib
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pydn.data.dataset import CocoId, CocoOrigin
from pydn.formats.submissions import distinct_ids

log = logging.getLogger(__name__)

_COCO_CATEGORIES = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_ID_BITS = 31  # some tools hold an id in an int32


class CocoIds(NamedTuple):
    """The ids of one file."""

    images: list[CocoId]
    categories: list[CocoId]


def coco_ids(images: Sequence[Path], names: Sequence[str], origins: Sequence[CocoOrigin | None]) -> CocoIds:
    """The ids of the COCO file that these images came from, or else ids that follow from their names.

    Neither kind depends on the order of the images, so a file of results fits any file of their labels.
    """
    known = [origin for origin in origins if origin]
    if known and len(known) == len(images) and _are_of_one_numbering(images, known):
        return CocoIds([origin.image_id for origin in known], _known_categories(names, known[0]))
    if known:
        log.warning("These images are not all from one COCO file, so they do not keep its ids.")
    is_coco = len(names) == len(_COCO_CATEGORIES)
    categories = _COCO_CATEGORIES if is_coco else range(1, len(names) + 1)
    image_ids = distinct_ids(images, [_number_of(image.stem) for image in images])
    return CocoIds([_hashed(own) if isinstance(own, str) else own for own in image_ids], list(categories))


def _are_of_one_numbering(images: Sequence[Path], origins: Sequence[CocoOrigin]) -> bool:
    have_own_ids = len({origin.image_id for origin in origins}) == len(set(images))
    return have_own_ids and all(origin.categories == origins[0].categories for origin in origins)


def _known_categories(names: Sequence[str], origin: CocoOrigin) -> list[CocoId]:
    """A class that the file lacks gets a number that it does not use."""
    taken = set(map(str, origin.categories.values()))
    free = (number for number in count(1) if str(number) not in taken)
    return [origin.categories[name] if name in origin.categories else next(free) for name in names]


def _number_of(stem: str) -> int:
    """The number in 000042 or COCO_val2014_000042, and a checksum of any other name."""
    numbered = re.fullmatch(r"(?:COCO_.*_)?([0-9]+)", stem)
    return int(numbered[1]) if numbered else _hashed(stem)


def _hashed(name: str) -> int:
    return zlib.crc32(name.encode(errors="backslashreplace")) % 2**_ID_BITS
