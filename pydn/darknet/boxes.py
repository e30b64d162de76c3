"""The steps from a prediction to its detections, for scripts that take them one at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pydn.darknet.images import IMAGE
from pydn.darknet.networks import Handle, network_height, network_width, write_int
from pydn.errors import PydnError
from pydn.models.names import checked_names
from pydn.network.graph import Size
from pydn.tasks import DETECTOR
from pydn.tasks.detector.predict import Criteria, Detector
from pydn.vision.fitting import Fitted, letterboxed_size
from pydn.vision.nms import suppress

Bbox = tuple[float, float, float, float]  # centre and size


class BOX(NamedTuple):
    """A box's centre and size."""

    x: float
    y: float
    w: float
    h: float


@dataclass
class DETECTION:
    """A box with a score for each class."""

    bbox: BOX
    objectness: float
    prob: list[float]  # for each class; 0 if it is under the threshold, or suppressed

    @property
    def classes(self) -> int:
        return len(self.prob)

    @property
    def best_class_idx(self) -> int:
        return self.prob.index(max(self.prob)) if any(self.prob) else -1


class DETNUMPAIR(NamedTuple):
    """The detections of one image of a batch, and their number."""

    num: int
    dets: list[DETECTION]


def get_network_boxes(
    net: Handle,
    w: int,
    h: int,
    thresh: float,
    hier: float,
    class_map: None,
    relative: int,
    num: Any,
    letter: int | None = None,
) -> list[DETECTION]:
    """The boxes of the last prediction, in an image of `w` by `h`. Their number is written to `num`.

    pjreddie's has no `letter`: it takes the image to be letterboxed, which `predict_image` here does not do.
    """
    letterboxed = not net.stretched if letter is None else letter
    found = _boxes(net, 0, (w, h), Criteria(thresh, hier=hier), class_map, relative, letterboxed)
    if num is not None:
        write_int(num, len(found))
    return found


def network_predict_batch(
    net: Handle,
    images: IMAGE,
    batch_size: int,
    w: int,
    h: int,
    thresh: float,
    hier: float,
    class_map: None,
    relative: int,
    letter: int,
) -> list[DETNUMPAIR]:
    """Find the boxes in a batch of inputs.

    The data of `images` holds `batch_size` inputs of the network's size, whatever size it states.
    """
    net.run_on_floats(images.data, batch_size)
    criteria = Criteria(thresh, hier=hier)
    found = (_boxes(net, row, (w, h), criteria, class_map, relative, letter) for row in range(batch_size))
    return [DETNUMPAIR(len(own), own) for own in found]


def _boxes(
    net: Handle, row: int, size: Size, criteria: Criteria, class_map: None, relative: int, letterboxed: int
) -> list[DETECTION]:
    network = net.network
    classes = DETECTOR.classes(net.network.graph)
    if class_map is not None:
        raise PydnError("pydn takes no map of classes here", fix="Pass None.")
    if not net.head_inputs:
        raise PydnError("this network has made no prediction yet", fix="Call predict_image first.")
    width, height = network_width(net), network_height(net)
    across, down = letterboxed_size(*size, width, height) if letterboxed else (width, height)
    fitted = Fitted(None, (across / width, down / height))
    detector = Detector(network, [""] * classes)
    inputs = [one[row] for one in net.head_inputs]
    with network.working():
        (boxes, objectness, scores), _ = detector.decode(inputs, fitted, criteria)
    scores[:, np.isin(np.arange(classes), list(net.skipped))] = 0
    columns = (boxes * (1 if relative else size * 2), objectness, scores)
    rows = zip(*(column[np.isfinite(boxes).all(1)].tolist() for column in columns), strict=True)
    return [DETECTION(BOX(*box), *rest) for box, *rest in rows]


def do_nms_sort(detections: list[DETECTION], num: int, classes: int, thresh: float) -> None:
    """Suppress overlaps within each class."""
    if some := detections[:num]:
        boxes = np.array([one.bbox for one in some])
        scores = np.array([one.prob for one in some])
        kept = np.zeros_like(scores)
        stays = suppress(boxes, scores, thresh)
        kept[stays] = scores[stays]
        for one, prob in zip(some, kept.tolist(), strict=True):
            one.prob = prob


def do_nms_obj(detections: list[DETECTION], num: int, classes: int, thresh: float) -> None:
    """Suppress overlaps by objectness, whatever the classes."""
    if some := detections[:num]:
        boxes = np.array([one.bbox for one in some])
        objectness = np.array([[one.objectness] for one in some])
        rows, _ = suppress(boxes, objectness, thresh)
        for one in (some[row] for row in np.delete(np.arange(len(some)), rows)):
            one.objectness = 0
            one.prob = [0] * one.classes


def remove_negatives(
    detections: list[DETECTION], class_names: Sequence[str], num: int
) -> list[tuple[str, float, Bbox]]:
    """A name, a score and a box for each score that is not 0."""
    return [
        (name, score, (*one.bbox,))
        for one in detections[:num]
        for name, score in zip(checked_names(class_names, one.classes), one.prob, strict=True)
        if score
    ]


def remove_negatives_faster(
    detections: list[DETECTION], class_names: Sequence[str], num: int
) -> list[tuple[str, float, Bbox]]:
    """A name, a score and a box for each box's best class."""
    best = ((one, one.best_class_idx) for one in detections[:num])
    return [(class_names[index], one.prob[index], (*one.bbox,)) for one, index in best if index >= 0]


def decode_detection(detections: Iterable[tuple[str | bytes, float, Bbox]]) -> list[tuple[str, str, Bbox]]:
    """The same detections, with each score as the text of a percentage."""
    return [(as_text(name), str(round(100 * score, 2)), bbox) for name, score, bbox in detections]


def as_text(name: str | bytes) -> str:
    """A class name as text, though the older bindings give bytes."""
    return name.decode(errors="replace") if isinstance(name, bytes) else name
