"""What a detector leaves behind for each still image: a record, pictures, crops and labels."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.data.label_writer import LabelWriter
from pydn.files.names import UniqueNames, class_file_names
from pydn.files.writing import Guard, make_folder
from pydn.reports.records import Place, Record, recording
from pydn.tasks.detector.records import DetectionRecord
from pydn.vision.boxes import Detection, edges
from pydn.vision.drawing import Painter
from pydn.vision.images import Image, crop, write_image
from pydn.vision.nms import suppress

log = logging.getLogger(__name__)

CROPS = Path("crops")

_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png")
_SAME_OBJECT = 0.7  # IoU. A rider and the horse overlap less
_SMALLEST = 1e-6  # of the image: the least that a label file's digits can say


class Destinations(NamedTuple):
    """What is to be written, and where."""

    records: Path | None = None  # JSON or CSV of all images
    picture: Path | None = None  # of the latest image
    folder: Path | None = None  # for a picture of each image
    saves_crops: bool = False
    saves_labels: bool = False
    own_sets: Sequence[Path] = ()  # the folders whose labels are numbered as the model is


@contextmanager
def writing(
    destinations: Destinations,
    guard: Guard,
    painter: Painter,
    names: Sequence[str],
    classes: Iterable[int] | None,
) -> Iterator["Outputs"]:
    """Open the outputs of a run. `classes` are those that were asked for, in that order, if not all."""
    if destinations.folder:
        make_folder(destinations.folder)
    crop_folders = class_file_names(names) if destinations.saves_crops else []
    labels = None
    if destinations.saves_labels:
        asked = names if classes is None else [names[class_id] for class_id in dict.fromkeys(classes)]
        labels = LabelWriter(asked, replace=guard.force, numbered_alike=destinations.own_sets)

    with recording(destinations.records) as add_record:
        outputs = Outputs(destinations, guard, add_record, painter, crop_folders, labels)
        yield outputs
        outputs.flush()

    if outputs.has_drawn and destinations.picture:
        log.info("The picture is %s.", destinations.picture)
    if outputs.has_drawn and destinations.folder:
        log.info("The pictures are in %s.", destinations.folder)
    if labels:
        labels.report()


@dataclass
class Outputs:
    """The open outputs of a run."""

    destinations: Destinations
    guard: Guard
    add_record: Callable[[Record], None]
    painter: Painter
    crop_folders: Sequence[str]  # one for each class, if crops are wanted
    labels: LabelWriter | None
    has_drawn: bool = False
    _count: int = 0
    _names: UniqueNames = field(default_factory=UniqueNames)
    _latest: tuple[Image, Sequence[Detection]] | None = None

    def add(self, path: str, image: Image, detections: Sequence[Detection]) -> None:
        """Write one image's results. Another rank sends an image without channels, unless it is drawn on."""
        height, width, _ = image.shape
        self._count += 1
        self.add_record(DetectionRecord(Place(self._count, path), (width, height), detections))
        if image.size:
            self._latest = image, detections
        folder = self.destinations.folder
        if folder or self.crop_folders:
            name = self._unique_name(Path(path))
            if folder:
                self._draw(folder / name, image, detections)
            if self.crop_folders:
                self._write_crops(name, image, detections)
        if self.labels:
            self.labels.write(Path(path), _objects(detections, width, height))

    def flush(self) -> None:
        """Write the one picture. Each would overwrite the last, so this waits until someone may look."""
        if self.destinations.picture and self._latest:
            image, detections = self._latest
            self._latest = None
            self._draw(self.destinations.picture, image, detections)

    def _draw(self, path: Path, image: Image, detections: Sequence[Detection]) -> None:
        self._write(path, self.painter.draw(image, detections))
        self.has_drawn = True

    def _unique_name(self, path: Path) -> Path:
        """Images of one name from different folders get a number each."""
        if path.suffix.lower() in _KEPT_SUFFIXES:
            return Path(self._names.take(path.stem, path.suffix))
        return Path(self._names.take(path.name, ".jpg"))

    def _write_crops(self, name: Path, image: Image, detections: Sequence[Detection]) -> None:
        crops = (self.destinations.folder or Path()) / CROPS
        for number, detection in enumerate(detections, start=1):
            piece = crop(image, detection.box)
            if piece is not None:
                folder = crops / self.crop_folders[detection.class_id]
                self._write(folder / f"{name.stem}_{number}{name.suffix}", piece)

    def _write(self, path: Path, picture: Image) -> None:
        write_image(self.guard.check(path), picture)


def _objects(detections: Sequence[Detection], width: int, height: int) -> list[tuple[str, Sequence[float]]]:
    """The name of each object, and the part of its box that is in the image.

    Of boxes that nearly coincide, in any classes, the best stays.
    """
    whole = np.reshape([detection.box.as_fractions(width, height) for detection in detections], (-1, 4))
    left, top, right, bottom = np.clip(edges(whole), 0, 1)
    boxes = np.column_stack([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top])
    scores = np.reshape([detection.confidence for detection in detections], (-1, 1))
    rows, _ = suppress(boxes, scores, _SAME_OBJECT)
    return [(detections[row].name, boxes[row]) for row in sorted(rows) if boxes[row, 2:].min() >= _SMALLEST]
