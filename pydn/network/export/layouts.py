"""The forms in which other programs expect a detector's boxes and scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pydn.network.export.expressions import Expression
from pydn.network.export.symbols import Symbol, concatenate


class Decoded(NamedTuple):
    """All K predictions of a detector."""

    boxes: Symbol  # (batch, K, 4): centre, width and height, in fractions of the input
    scores: Symbol  # (batch, K, classes)
    size: tuple[int, int]  # the input's width and height

    @property
    def pixel_boxes(self) -> Symbol:
        return self.boxes * np.array(self.size * 2, np.float32)


Arrange = Callable[[Decoded], list[Expression]]


class Layout(NamedTuple):
    """What one kind of program expects of a file."""

    input: str
    output: str  # of a network that is no detector
    detector_outputs: tuple[str, ...]
    arrange: Arrange
    batch: int | None = None  # None for any number of images


def corners(boxes: Symbol) -> Symbol:
    """From a centre and a size to the left, the top, the right and the bottom."""
    centres = boxes[..., :2]
    halves = boxes[..., 2:] * 0.5
    return concatenate([centres - halves, centres + halves], -1)


def _for_pydn(decoded: Decoded) -> list[Expression]:
    return [decoded.boxes.arranged(), decoded.scores.arranged()]


def _for_ultralytics(decoded: Decoded) -> list[Expression]:
    """(batch, 4 + classes, K), with centred boxes in pixels."""
    rows = concatenate([decoded.pixel_boxes, decoded.scores], -1)
    return [rows.transpose(0, 2, 1).arranged()]


def _for_deepstream(decoded: Decoded) -> list[Expression]:
    """(batch, K, 6): corners in pixels, the best score and its class."""
    best = decoded.scores.max(-1, keepdims=True)
    class_ids = decoded.scores.argmax(-1).as_floats()
    return [concatenate([corners(decoded.pixel_boxes), best, class_ids], -1).arranged()]


def _for_darknet(decoded: Decoded) -> list[Expression]:
    """The scores, then corners in fractions of the input, as (batch, K, 1, 4)."""
    return [decoded.scores.arranged(), corners(decoded.boxes)[:, :, None].arranged()]


PYDNS_LAYOUT = Layout("input", "output", ("boxes", "scores"), _for_pydn)
LAYOUTS = {
    # Ultralytics takes a file of any batch for one of any image size too, and Frigate's OpenVINO refuses it.
    "ultralytics": Layout("images", "output0", ("output0",), _for_ultralytics, batch=1),
    "deepstream": Layout("input", "output", ("output",), _for_deepstream),
    "darknet": Layout("frame", "output", ("confs", "boxes"), _for_darknet),
}
