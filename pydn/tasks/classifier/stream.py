"""Naming what each frame of a video shows."""

from pydn.reports.records import Place
from pydn.tasks.classifier.predict import Namer
from pydn.tasks.classifier.records import PredictionRecord
from pydn.video.frames import Captured
from pydn.video.pipeline import Report
from pydn.vision.drawing import Painter
from pydn.vision.fitting import Pixels
from pydn.vision.images import Image


class ClassWatcher:
    """A classifier, as the pipeline of a video runs it."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._painter = Painter()

    def prepare(self, image: Image) -> Pixels:
        return self._namer.prepare(image)

    def report(self, captured: Captured, pixels: Pixels) -> Report[PredictionRecord]:
        predictions = self._namer.name(pixels)
        record = PredictionRecord(Place(captured.number, seconds=captured.seconds), predictions)
        return Report(record, lambda: self._painter.write(captured.image, predictions))
