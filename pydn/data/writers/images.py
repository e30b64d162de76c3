"""What all forms share: each image gets a name of its own, and a file that any tool reads as pydn does."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydn.data.dataset import Dataset, Sample, Side
from pydn.data.faults import Faults
from pydn.data.labels import Labels
from pydn.errors import PydnError, argument
from pydn.files.names import class_file_names
from pydn.progress import tracked
from pydn.vision.images import encode_image, read_header, read_image

SPLITS: dict[Side | None, str] = {"train": "train", "valid": "val", "test": "test", None: "unsplit"}
"""What other tools call each side."""

_COMMON = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
_LOSSY = (".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif")
_TURNS = range(2, 9)  # EXIF's orientations that turn or mirror
_RESERVED = ("classes", "labels", *SPLITS.values())  # a file of such a stem is not taken for an image's
_DECIMALS = 2  # of a pixel


class PixelBox(NamedTuple):
    """A label by its edges, in pixels. A whole number has no decimals, since many tools expect none."""

    class_id: int
    left: float
    top: float
    right: float
    bottom: float
    is_ignored: bool


class Placed(NamedTuple):
    """A sample whose image has been written."""

    sample: Sample
    path: Path
    width: int
    height: int

    def boxes(self) -> list[PixelBox]:
        """Its labels and then its ignored boxes, cut to the image."""
        return [*self._in_pixels(self.sample.labels, False), *self._in_pixels(self.sample.ignored, True)]

    def _in_pixels(self, labels: Labels, is_ignored: bool) -> Iterator[PixelBox]:
        for class_id, x, y, width, height in labels.tolist():
            left, right = (_pixels(edge, self.width) for edge in (x - width / 2, x + width / 2))
            top, bottom = (_pixels(edge, self.height) for edge in (y - height / 2, y + height / 2))
            yield PixelBox(int(class_id), left, top, right, bottom, is_ignored)


def place_images(dataset: Dataset, folder_of: Callable[[Sample], Path]) -> list[Placed]:
    """Write each image into its folder. One that cannot be read is left out, as an error of the set."""
    stems = class_file_names([*_RESERVED, *(image.stem for image in dataset.images)])[len(_RESERVED) :]
    for folder in set(map(folder_of, dataset.samples)):
        folder.mkdir(parents=True, exist_ok=True)
    placed = []
    for sample, stem in tracked(list(zip(dataset.samples, stems, strict=True)), "image", "writing"):
        if stem != sample.image.stem:
            dataset.faults.note(
                "an image's name is taken or is unsafe, so its copy has another", sample.image
            )
        with dataset.faults.collecting():
            placed.append(_place(sample, folder_of(sample), stem, dataset.faults))
    return placed


def by_split(images: Iterable[Placed]) -> dict[str, list[Placed]]:
    splits = defaultdict(list)
    for image in images:
        splits[SPLITS[image.sample.side]].append(image)
    return splits


def require_boxes(dataset: Dataset, form: str) -> None:
    if not dataset.has_boxes:
        fix = f"{argument('to', 'yolo')} writes a folder for each class."
        raise PydnError(f"this is a classifier's set, and {form} holds boxes", fix=fix)


def rounded(pixels: float) -> float:
    near = round(pixels, _DECIMALS)
    return int(near) if near == int(near) else near


def _pixels(fraction: float, side: int) -> float:
    return rounded(min(max(fraction, 0), 1) * side)


def _place(sample: Sample, folder: Path, stem: str, faults: Faults) -> Placed:
    """Tools differ on EXIF's turns, and few read HEIC or TIFF's pages. So such an image is saved anew."""
    suffix = sample.image.suffix.lower()
    width, height, orientation = read_header(sample.image)
    if suffix in _COMMON and orientation not in _TURNS:
        path = folder / f"{stem}{suffix}"
        shutil.copyfile(sample.image, path)
    else:
        path = folder / f"{stem}{'.jpg' if suffix in _LOSSY else '.png'}"
        path.write_bytes(encode_image(path, read_image(sample.image)))
        faults.note("an image that other tools may read otherwise is saved anew, upright", sample.image)
    return Placed(sample, path, width, height)
