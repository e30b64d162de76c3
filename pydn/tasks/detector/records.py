"""The detections of one image or frame, as darknet's JSON and as rows of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydn.formats.results import Found, frame_record
from pydn.reports.records import Place
from pydn.reports.spreadsheets import Row
from pydn.vision.boxes import Detection

_HEADINGS = ["class_id", "name", "confidence", "left", "top", "width", "height"]


@dataclass(frozen=True)
class DetectionRecord:
    """What a detector has found in one image or frame."""

    place: Place
    size: tuple[int, int]  # the image's width and height
    detections: Sequence[Detection]
    track_ids: Mapping[Detection, int] | None = None  # if objects are tracked
    crossed: Mapping[Detection, str] = field(default_factory=dict)

    def json(self) -> str:
        objects = []
        for detection in self.detections:
            class_id, name, confidence, box = detection
            track_id = self.track_ids[detection] if self.track_ids else None
            crossed = self.crossed.get(detection)
            objects.append(Found(class_id, name, box.as_fractions(*self.size), confidence, track_id, crossed))
        return frame_record(self.place.frame_id, self.place.filename, objects, self.place.seconds)

    def headings(self) -> list[str]:
        return _HEADINGS if self.track_ids is None else [*_HEADINGS, "track_id", "crossed"]

    def rows(self) -> list[Row]:
        return [self._row(detection) for detection in self.detections]

    def _row(self, detection: Detection) -> Row:
        class_id, name, confidence, box = detection
        row: Row = [class_id, name, round(confidence, 6), *(round(pixels, 2) for pixels in box)]
        if self.track_ids is None:
            return row
        return [*row, self.track_ids[detection], self.crossed.get(detection)]
