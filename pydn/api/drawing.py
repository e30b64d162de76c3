"""`draw`, which puts detections on a picture."""

from collections.abc import Iterable

from pydn.api import checks
from pydn.errors import PydnError
from pydn.files.reading import PathLike
from pydn.vision.boxes import Detection
from pydn.vision.drawing import Painter
from pydn.vision.images import ByteImage, ImageLike, as_image


def draw(image: ImageLike, detections: Iterable[Detection], *, font: PathLike | None = None) -> ByteImage:
    """A copy of the image as an RGB array, with the detections on it as `pydn detector test` draws them."""
    listed = list(detections)
    if not all(isinstance(detection, Detection) for detection in listed):
        raise PydnError("detections must be what `detect` returns")
    painter = Painter(checks.path_or_none(font, "font"))
    return painter.draw(as_image(image), listed)
