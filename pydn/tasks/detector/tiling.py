"""Finding small objects in a large image, by looking at it in overlapping tiles.

The smallest tiles have the size of the network's input, the next are three times as wide, and so on up to
the whole image. A box that a tile cuts off is dropped: the overlap, or else a larger tile, holds it whole.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pydn.errors import PydnError, argument
from pydn.network.graph import Graph
from pydn.vision.boxes import Box, Detection
from pydn.vision.images import Image
from pydn.vision.nms import suppress

_OVERLAP = 0.25
_GROWTH = 3
_MARGIN = 0.01  # of a tile's side: a box that ends this near to a cut probably goes on past it
_LEAST_GAIN = 1.25  # in magnification, for which tiles are worth their time

Span = tuple[int, int]


def in_tiles(graph: Graph, image: Image, detect: Callable[[Image], list[Detection]]) -> list[Detection]:
    """What `detect` finds whole in any tile, in pixels of the image."""
    if graph.is_recurrent:
        cause = (
            "a recurrent network cannot look at tiles, since it would carry its state from one to the next"
        )
        raise PydnError(cause, path=graph.path, fix=f"Leave out {argument('tile')}.")
    found = []
    height, width, _ = image.shape
    for (top, bottom), (left, right) in tiles(height, width, graph.input_shape.sides):
        for detection in detect(image[top:bottom, left:right]):
            x, y, w, h = detection.box
            if _is_whole(x, w, (left, right), width) and _is_whole(y, h, (top, bottom), height):
                found.append(detection._replace(box=Box(left + x, top + y, w, h)))
    return found


def tiles(height: int, width: int, smallest: tuple[int, int]) -> Iterator[tuple[Span, Span]]:
    """The rows and columns of each tile of an image, from the smallest tiles up."""
    down, across = smallest
    while max(height / down, width / across) >= _LEAST_GAIN:
        yield from ((rows, columns) for rows in _spans(height, down) for columns in _spans(width, across))
        down, across = _GROWTH * down, _GROWTH * across


def _spans(length: int, side: int) -> list[Span]:
    side = min(side, length)
    count = 1 + math.ceil((length - side) / (side * (1 - _OVERLAP)))
    return [(round(start), round(start) + side) for start in np.linspace(0, length - side, count).tolist()]


def _is_whole(start: float, size: float, span: Span, length: int) -> bool:
    first, stop = span
    margin = _MARGIN * (stop - first)
    starts_inside = first == 0 or start > margin
    ends_inside = stop == length or start + size < stop - first - margin
    return starts_inside and ends_inside


def merged(found: list[Detection], nms: float) -> list[Detection]:
    """The detections of all tiles, best first and with each object once."""
    found = sorted(found, key=lambda detection: -detection.confidence)
    if not (found and nms > 0):
        return found
    boxes = np.array([detection.box for detection in found], float)
    boxes[:, :2] += boxes[:, 2:] / 2
    _, columns = np.unique([detection.class_id for detection in found], return_inverse=True)
    scores = np.zeros((len(found), columns.max() + 1))
    scores[np.arange(len(found)), columns] = [detection.confidence for detection in found]
    return [found[row] for row in suppress(boxes, scores, nms)[0]]
