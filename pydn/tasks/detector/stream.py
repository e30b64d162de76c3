"""Finding objects in one frame after another, and following them."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydn.errors import PydnError
from pydn.reports.records import Place
from pydn.tasks.batch import each
from pydn.tasks.detector.predict import Criteria, Detector
from pydn.tasks.detector.records import DetectionRecord
from pydn.video.capture import Source, open_video
from pydn.video.crossings import Crossings, Line, draw_line
from pydn.video.frames import Captured
from pydn.video.pipeline import Report, prepared
from pydn.video.tracking import WEAKEST, Tracker
from pydn.vision.boxes import Detection, Detections
from pydn.vision.drawing import Painter
from pydn.vision.fitting import Fitted
from pydn.vision.images import ByteImage, Image, ImageLike, encode_image


@dataclass(frozen=True, eq=False)
class Frame:
    """One image of a stream, with what was found in it."""

    name: str  # of its file or its video
    number: int  # from 1
    seconds: float  # from the start
    image: Image = field(repr=False)
    detections: Detections
    track_ids: list[int] | None  # one for each detection, if objects are tracked
    crossed: dict[Detection, str]  # the direction of each object that has just crossed the line
    draw: Callable[[], ByteImage] = field(repr=False)  # a copy of the image, with all that drawn on it

    def _repr_jpeg_(self) -> bytes:
        return encode_image(Path("frame.jpg"), self.draw())


class ObjectWatcher:
    """A detector, with the tracker and the line that its frames go on to."""

    def __init__(
        self,
        detector: Detector,
        criteria: Criteria,
        painter: Painter,
        track: bool = False,
        line: Line | None = None,
    ) -> None:
        self._detector = detector
        self._painter = painter
        self._line = line
        self.tracker = Tracker(criteria.thresh) if track or line else None
        self.crossings = Crossings(line) if line else None
        self._criteria = replace(criteria, thresh=min(criteria.thresh, WEAKEST)) if self.tracker else criteria

    def prepare(self, image: Image) -> Fitted:
        if self._line:
            self._line.check_within(image.shape[1], image.shape[0])
        return self._detector.prepare(image)

    def see(self, name: str, captured: Captured, fitted: Fitted) -> Frame:
        """Find the objects in the next frame, and follow them if that is asked for."""
        detections = self._detector.detect(captured.image, self._criteria, fitted).detections
        ids, crossed, totals = {}, {}, {}
        track_ids = None
        if self.tracker:
            ids = self.tracker.update(detections, captured.seconds)
            detections = list(ids)
            track_ids = list(ids.values())
        if self.tracker and self.crossings:
            crossed = self.crossings.update(self.tracker.tracks)
            totals = self.crossings.totals.copy()  # drawing comes some frames later
        number, image, seconds, *_ = captured

        def draw() -> ByteImage:
            return draw_line(self._painter.draw(image, detections, ids), self._line, totals)

        return Frame(name, number, seconds, image, Detections(detections), track_ids, crossed, draw)

    def report(self, captured: Captured, fitted: Fitted) -> Report[DetectionRecord]:
        frame = self.see("", captured, fitted)
        height, width, _ = frame.image.shape
        ids = None if frame.track_ids is None else dict(zip(frame.detections, frame.track_ids, strict=True))
        place = Place(frame.number, seconds=frame.seconds)
        record = DetectionRecord(place, (width, height), frame.detections, ids, frame.crossed)
        return Report(record, frame.draw)

    # Streams. As in a command's batch, what cannot be read is an error only when the rest is done.

    def in_video(self, source: Source, skip: int) -> Generator[Frame]:
        with (
            closing(open_video(source, self._detector.reader)) as video,
            closing(prepared(video, self.prepare, skip, lambda: True)) as frames,
        ):
            yield from (self.see(video.name, *pair) for pair in frames)
        if video.damage:
            raise video.damage

    def in_files(self, paths: list[str], skip: int, fps: float) -> Generator[Frame]:
        def load(index: int) -> tuple[Captured, Fitted]:
            return self._still(index, paths[index], fps)

        def look(index: int, loaded: tuple[Captured, Fitted]) -> Frame:
            return self.see(paths[index], *loaded)

        errors: list[PydnError] = []
        for _, frame in each(range(0, len(paths), skip + 1), load, look, errors.append):
            yield frame
        if errors:
            first = errors[0]
            first.fix = f"{first.fix or ''} {len(errors):,} of the images were left out.".lstrip()
            raise first

    def in_images(self, images: Iterable[ImageLike], skip: int, fps: float) -> Generator[Frame]:
        """Look at each image as it comes. None is read ahead, since their maker may reuse their memory."""
        for index, image in enumerate(images):
            if index % (skip + 1) == 0:
                name = str(image if isinstance(image, str | Path) else index)
                yield self.see(name, *self._still(index, image, fps))

    def _still(self, index: int, source: ImageLike, fps: float) -> tuple[Captured, Fitted]:
        image = self._detector.reader.as_image(source)
        return Captured(index + 1, image, index / fps), self.prepare(image)
