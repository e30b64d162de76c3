"""What `detector test` leaves behind for each image: lines, JSON, pictures, crops and labels."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.data.label_writer import LabelWriter
from pydn.errors import PydnError
from pydn.files.names import UniqueNames, class_file_names
from pydn.files.reading import exists, locate
from pydn.files.writing import Guard, is_stream, make_folder, output_file
from pydn.formats.results import Found, JsonArray, frame_record, json_array
from pydn.tasks.detector.predict import Findings
from pydn.video.options import Playing
from pydn.vision.boxes import Box, Detection
from pydn.vision.drawing import Painter
from pydn.vision.images import Image, crop, is_image, write_image
from pydn.vision.nms import suppress

log = logging.getLogger(__name__)

_PICTURE, _CROPS = Path("predictions.jpg"), Path("crops")
_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png")
_SAME_OBJECT = 0.7  # IoU. A rider and the horse overlap less


Destinations = tuple[Path | None, Path | None]
"""The JSON file, and the one picture."""


class Wanted(NamedTuple):
    """The flags of `detector test` that ask for outputs."""

    out: str | None = None
    prefix: Path | None = None
    save_crops: bool = False
    save_labels: bool = False
    dont_show: bool = False

    @property
    def own_paths(self) -> list[Path]:
        """What an earlier run left, which a folder's images do not include."""
        return [_PICTURE, self.prefix or _CROPS]

    def destinations(self, guard: Guard) -> Destinations:
        json, picture = None, None if self.prefix else _PICTURE
        if self.out is not None:
            if (path := output_file(self.out)).suffix.lower() == ".json" or is_stream(path):
                json = path
            else:
                picture = path if is_image(path) else Path(f"{self.out}.jpg")
                if path.suffix and picture != path:
                    message = "-out %s names the picture, %s. For JSON, end the name with .json."
                    log.warning(message, self.out, picture)
        return json and guard.check(json), picture and guard.check(picture)

    def for_video(self, source: str) -> Playing:
        """As with an image, there is always a picture."""
        if self.save_crops or self.save_labels:
            raise PydnError("-save_crops and -save_labels are for still images")
        name = Path(source).stem if self.prefix and exists(locate(source)) else _PICTURE.stem
        film, json = (self.prefix or Path()) / f"{name}.mp4", None
        if self.out and (path := output_file(self.out)).suffix.lower() == ".json":
            json = path
        elif self.out:
            film = path if path.suffix else path.with_suffix(".mp4")
        hides = self.dont_show or bool(self.prefix)
        return Playing(out_filename=film, json_file_output=json, dont_show=hides)


@contextmanager
def writing(
    wanted: Wanted,
    destinations: Destinations,
    guard: Guard,
    painter: Painter,
    names: Sequence[str],
    classes: Iterable[int] | None,
) -> Iterator["Outputs"]:
    """`classes` are those that were asked for, in that order, if not all."""
    path, picture = destinations
    if wanted.prefix:
        make_folder(wanted.prefix)
    crop_folders = class_file_names(names) if wanted.save_crops else []
    asked = names if classes is None else [names[class_id] for class_id in dict.fromkeys(classes)]
    labels = LabelWriter(asked, replace=guard.force) if wanted.save_labels else None
    with json_array(path) if path else nullcontext() as json:
        yield (outputs := Outputs(guard, picture, wanted.prefix, json, painter, crop_folders, labels))
        outputs.flush()
    if outputs.has_drawn and picture:
        log.info("The picture is %s.", picture)
    if outputs.has_drawn and wanted.prefix:
        log.info("The pictures are in %s.", wanted.prefix)
    if labels:
        labels.report()


def explain_nothing(path: str, findings: Findings, names: Sequence[str], thresh: float) -> None:
    if findings.best_miss:
        score, class_id = findings.best_miss
        message = "%s: nothing scores above -thresh %g. The best score is %.3g, for %s."
        log.info(message, path, thresh, score, names[class_id])
    elif not findings.detections:
        log.info("%s: only classes that were not asked for score above -thresh %g.", path, thresh)


def detection_lines(
    detections: Sequence[Detection], *, with_boxes: bool, ids: Mapping[Detection, int] | None = None
) -> list[str]:
    """In darknet's order: from left to right, and a box's best class first."""
    lines = []
    for detection in sorted(detections, key=lambda detection: detection.box):
        name = f"{detection.name} #{ids[detection]}" if ids else detection.name
        line = f"{name}: {100 * detection.confidence:.0f}%"
        if with_boxes:
            left, top, width, height = (int(value + math.copysign(0.5, value)) for value in detection.box)
            line += f"\t(left_x: {left:4}   top_y: {top:4}   width: {width:4}   height: {height:4})"
        lines.append(line)
    return lines


@dataclass
class Outputs:
    guard: Guard
    picture: Path | None  # the one picture, of the latest image
    folder: Path | None  # for a picture of each
    json: JsonArray | None
    painter: Painter
    crop_folders: Sequence[str]  # one for each class, if crops are wanted
    labels: LabelWriter | None
    has_drawn: bool = False
    _names: UniqueNames = field(default_factory=UniqueNames)
    _latest: tuple[Image, Sequence[Detection]] | None = None

    def add(self, path: str, image: Image, detections: Sequence[Detection]) -> None:
        """Another rank sends an image without its channels, unless it is to be drawn on."""
        if self.json:
            self.json.add(frame_record(self.json.count + 1, path, [found(one, image) for one in detections]))
        # Each picture would overwrite the last, so only a user at the prompt sees any but the final one.
        self._latest = (image, detections) if image.size else self._latest
        name = self._unique_name(Path(path)) if self.folder or self.crop_folders else Path()
        if self.folder:
            self._draw(self.folder / name, image, detections)
        if self.crop_folders:
            self._write_crops(name, image, detections)
        if self.labels:
            self.labels.write(Path(path), _objects(detections, image))

    def flush(self) -> None:
        latest, self._latest = self._latest, None
        if self.picture and latest:
            self._draw(self.picture, *latest)

    def _draw(self, path: Path, image: Image, detections: Sequence[Detection]) -> None:
        self._write(path, self.painter.draw(image, detections))
        self.has_drawn = True

    def _unique_name(self, path: Path) -> Path:
        """Images of one name from different folders get a number each."""
        is_kept = path.suffix.lower() in _KEPT_SUFFIXES
        stem, suffix = (path.stem, path.suffix) if is_kept else (path.name, ".jpg")
        return Path(self._names.take(stem, suffix))

    def _write_crops(self, name: Path, image: Image, detections: Sequence[Detection]) -> None:
        for number, detection in enumerate(detections, start=1):
            if (piece := crop(image, detection.box)) is not None:
                folder = (self.folder or Path()) / _CROPS / self.crop_folders[detection.class_id]
                self._write(folder / f"{name.stem}_{number}{name.suffix}", piece)

    def _write(self, path: Path, picture: Image) -> None:
        write_image(self.guard.check(path), picture)


def found(
    detection: Detection, image: Image, track_id: int | None = None, crossed: str | None = None
) -> Found:
    class_id, name, confidence, box = detection
    return Found(class_id, name, _relative(box, image), confidence, track_id, crossed)


def _objects(detections: Sequence[Detection], image: Image) -> list[tuple[str, Sequence[float]]]:
    """The name and the box of each. Of boxes that nearly coincide, whatever their classes, it is the best."""
    boxes = np.reshape([_relative(detection.box, image) for detection in detections], (-1, 4))
    scores = np.reshape([detection.confidence for detection in detections], (-1, 1))
    rows, _ = suppress(boxes, scores, _SAME_OBJECT)
    return [(detections[row].name, boxes[row]) for row in sorted(rows)]


def _relative(box: Box, image: Image) -> tuple[float, float, float, float]:
    height, width, _ = image.shape
    x, y = box.left + box.width / 2, box.top + box.height / 2
    return x / width, y / height, box.width / width, box.height / height
