"""Naming what each frame of a video shows."""

from pydn.tasks.classifier.predict import Namer
from pydn.tasks.classifier.report import predictions_record
from pydn.video.frames import Captured
from pydn.video.pipeline import Report
from pydn.vision.drawing import Painter
from pydn.vision.fitting import Pixels
from pydn.vision.images import Image


class ClassWatcher:
    def __init__(self, namer: Namer) -> None:
        self._namer, self._painter = namer, Painter()

    def prepare(self, image: Image) -> Pixels:
        return self._namer.prepare(image)

    def report(self, captured: Captured, pixels: Pixels) -> Report:
        predictions = self._namer.name(pixels)
        return Report(
            [f"{100 * confidence:.1f}%: {name}" for _, name, confidence in predictions],
            predictions_record(captured.number, None, predictions, captured.seconds),
            lambda: self._painter.write(captured.image, predictions),
        )
