"""The masks of a segmentation set, which would otherwise pass for a class of photos."""

import re
from pathlib import Path

import numpy as np

from pydn.data.readers.folder import Folder
from pydn.errors import PydnError
from pydn.vision.images import ImageReader

_MASK = re.compile(
    r"mask|trimap|ground.?truth|segmentation|(labels?|annot(ation)?s?|(?<![a-z])(gt|segs?))(?![a-z])",
    re.IGNORECASE,
)
_LAST_WORD = re.compile(r"(.+)[ _.-]([^\W_]+)")
_MOST_COLOURS = 256  # those of a palette, or of grey


def find_masks(folder: Folder) -> set[Path]:
    """Find the images that are called masks, by their name or a folder's, and are named after another.

    Photos of people in masks may be both, so one such image in each folder must also look like a mask.
    """
    photo_stems = set()
    called_masks: dict[Path, set[str]] = {}  # each with the names that its photo may have
    for image in folder.images:
        parts = _LAST_WORD.fullmatch(image.stem)
        is_in_masks = any(map(_MASK.search, folder.folders_to(image)))
        if is_in_masks or (parts and _MASK.match(parts[2])):
            called_masks[image] = {image.stem, parts[1]} if parts else {image.stem}
        else:
            photo_stems.add(image.stem)

    masks = [image for image, stems in called_masks.items() if stems & photo_stems]
    examples = {image.parent: image for image in masks}
    folders = {parent for parent, image in examples.items() if _has_few_colours(image)}
    return {image for image in masks if image.parent in folders}


def _has_few_colours(path: Path) -> bool:
    try:
        pixels = ImageReader(darknet_pixels=True).read(path)
    except PydnError:
        return True  # its name is then all that there is to go by
    colours = pixels.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
    return len(np.unique(colours)) <= _MOST_COLOURS
