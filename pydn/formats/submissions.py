"""Detections in the formats that the scoring tools of VOC, COCO and ImageNet read."""

import json
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydn.files.names import class_file_names
from pydn.files.writing import make_folder, replacing
from pydn.formats.results import json_array

log = logging.getLogger(__name__)

ImageId = int | str


class Submitted(NamedTuple):
    """One detection, with its edges in pixels."""

    image_id: ImageId
    size: tuple[int, int]  # the image's width and height
    category_id: int | str  # the format's own number for the class
    class_id: int
    score: float
    left: float
    top: float
    right: float
    bottom: float

    def corners(self, origin: int = 0) -> tuple[float, float, float, float]:
        """The edges, clipped to the image, whose first pixel has the number `origin`."""
        width, height = self.size
        left, top = max(self.left, 0) + origin, max(self.top, 0) + origin
        return left, top, min(self.right + origin, width), min(self.bottom + origin, height)


class Submission(NamedTuple):
    """One of the formats, with the names of its files."""

    stem: str
    suffix: str
    file_per_class: bool
    write: Callable[[Sequence[Path], Iterable[Submitted]], None]  # takes the result of `paths`

    def paths(self, folder: Path, stem: str | None, names: Sequence[str]) -> list[Path]:
        """The file that each class goes to."""
        ends = class_file_names(names) if self.file_per_class else [""] * len(names)
        return [folder / f"{stem or self.stem}{end}{self.suffix}" for end in ends]


def distinct_ids(images: Sequence[Path], ids: Sequence[ImageId]) -> list[ImageId]:
    """Each image's id, or its path where different images would share that id."""
    places = [image.absolute().parts for image in images]
    owners: defaultdict[ImageId, set[tuple[str, ...]]] = defaultdict(set)
    for image_id, place in zip(ids, places, strict=True):
        owners[image_id].add(place)
    clashing = [i for i, image_id in enumerate(ids) if len(owners[image_id]) > 1]
    distinct = list(ids)
    if not clashing:
        return distinct
    common = len(os.path.commonprefix([places[i] for i in clashing]))  # noqa: RUF071 (of parts)
    for i in clashing:
        distinct[i] = "/".join(places[i][common:])
    message = "%d images would share an id, so they go by their paths, as %s."
    log.warning(message, len(clashing), distinct[clashing[0]])
    return distinct


def _write_voc(paths: Sequence[Path], entries: Iterable[Submitted]) -> None:
    """There may be more classes than a process can have open files, so each is drafted an image at a time."""
    make_folder(paths[0].parent)
    with TemporaryDirectory(prefix=".", dir=paths[0].parent) as folder:
        drafts = [Path(folder, str(class_id)) for class_id in range(len(paths))]
        for _, own in groupby(entries, lambda entry: entry.image_id):
            lines = defaultdict(list)
            for entry in own:
                lines[entry.class_id].append(f"{entry.image_id} {_numbers(entry.score, *entry.corners(1))}\n")
            for class_id in lines:
                with drafts[class_id].open("ab") as draft:
                    draft.write("".join(lines[class_id]).encode(errors="surrogateescape"))
        for path, drafted in zip(paths, drafts, strict=True):
            drafted.touch()
            with drafted.open("rb") as source, replacing(path, durable=False) as file:
                shutil.copyfileobj(source, file)


def _write_imagenet(paths: Sequence[Path], entries: Iterable[Submitted]) -> None:
    with replacing(paths[0]) as file:
        for entry in entries:
            numbers = _numbers(entry.score, *entry.corners())
            file.write(f"{entry.image_id} {entry.category_id} {numbers}\n".encode())


def _write_coco(paths: Sequence[Path], entries: Iterable[Submitted]) -> None:
    with json_array(paths[0]) as array:
        for entry in entries:
            left, top, right, bottom = entry.corners()
            box = _numbers(left, top, max(right - left, 0), max(bottom - top, 0), between=", ")
            ids = f'"image_id":{json.dumps(entry.image_id)}, "category_id":{json.dumps(entry.category_id)}'
            array.add(f'{{{ids}, "bbox":[{box}], "score":{entry.score:f}}}')


def _numbers(*values: float, between: str = " ") -> str:
    return between.join(f"{value:f}" for value in values)


SUBMISSIONS = {
    "voc": Submission("comp4_det_test_", ".txt", True, _write_voc),
    "coco": Submission("coco_results", ".json", False, _write_coco),
    "imagenet": Submission("imagenet-detection", ".txt", False, _write_imagenet),
}
