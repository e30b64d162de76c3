"""From an image to its detections or classes in one call, and drawing them."""

import os
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from pydn.backends.fork_safety import delaying_forks
from pydn.darknet.boxes import Bbox, as_text, decode_detection
from pydn.darknet.images import IMAGE, AnyPath, load_image
from pydn.darknet.networks import METADATA, Handle, predict_image, trained_model
from pydn.models.names import Name, checked_names
from pydn.tasks import DETECTOR
from pydn.tasks.detector.predict import Criteria, Detector
from pydn.vision.display import has_display, show
from pydn.vision.drawing import Colour
from pydn.vision.opencv import opencv


def load_network(
    config_file: AnyPath, data_file: AnyPath, weights: AnyPath, batch_size: int = 1
) -> tuple[Handle, list[str], dict[str, Colour]]:
    """The network, its class names and a colour for each. `batch_size` has no effect."""
    model = trained_model(config_file, weights, data_file)
    return Handle(model.network), model.names, class_colors(model.names)


def detect_image(
    network: Handle,
    class_names: Sequence[str | bytes] | METADATA,
    image: IMAGE,
    thresh: float = 0.5,
    hier_thresh: float = 0.5,
    nms: float = 0.45,
    debug: bool = False,
) -> list[Any]:
    """Find the objects in an image, which is stretched as in darknet.

    Confidences are strings, in whose order the results come. With what `load_meta` gives in place of the
    names, this is the older function, which answers as `detect` does.
    """
    if isinstance(class_names, METADATA):
        return detect(network, class_names, image, thresh, hier_thresh, nms)
    found = _found(network, class_names, image, Criteria(thresh, nms or 0, hier_thresh), letterbox=False)
    return sorted(decode_detection(found), key=lambda detection: detection[1])


def detect(
    net: Handle,
    meta: METADATA,
    image: AnyPath | IMAGE,
    thresh: float = 0.5,
    hier_thresh: float = 0.5,
    nms: float = 0.45,
    debug: bool = False,
) -> list[tuple[bytes, float, Bbox]]:
    """Find the objects in an image, the best first. It is fitted as by `detector test`."""
    loaded = image if isinstance(image, IMAGE) else load_image(image)
    return _found(net, meta.names, loaded, Criteria(thresh, nms or 0, hier_thresh))


@delaying_forks()
def _found(
    net: Handle, names: Sequence[Name], image: IMAGE, criteria: Criteria, letterbox: bool | None = None
) -> list[tuple[Name, float, Bbox]]:
    checked_names(names, DETECTOR.classes(net.network.graph))
    # darknet's binding measures overlap by plain IoU, whatever the cfg's nms_kind.
    detector = Detector(net.network, list(map(as_text, names)), letterbox)
    found = detector.detect(image.rgb(), replace(criteria, nms_kind="default")).detections
    return [
        (names[class_id], confidence, (left + w / 2, top + h / 2, w, h))
        for class_id, _, confidence, (left, top, w, h) in found
        if class_id not in net.skipped
    ]


def classify(net: Handle, meta: METADATA, im: IMAGE) -> list[tuple[bytes, float]]:
    """Every class with its score, the best first."""
    scores = predict_image(net, im).tolist()
    return sorted(zip(checked_names(meta.names, len(scores)), scores, strict=True), key=lambda one: -one[1])


_last_loaded = lru_cache(maxsize=1)(load_network)


def performDetect(
    imagePath: AnyPath = "data/dog.jpg",
    thresh: float = 0.25,
    configPath: AnyPath = "./cfg/yolov4.cfg",
    weightPath: AnyPath = "yolov4.weights",
    metaPath: AnyPath = "./cfg/coco.data",
    showImage: bool = True,
    makeImageOnly: bool = False,
    initOnly: bool = False,
) -> Any:
    """Run `detect`, with names as text, on a network that is kept until other files are named.

    With `showImage` it gives a dict of the `detections`, an RGB `image` of them and its `caption`.
    """
    net, names, colours = _last_loaded(*map(os.fsdecode, (configPath, metaPath, weightPath)))
    if initOnly:
        return None
    image = load_image(imagePath)
    detections = _found(net, names, image, Criteria(thresh))
    if not showImage:
        return detections
    picture = draw_boxes(detections, np.array(image.rgb()), colours)
    if not makeImageOnly and has_display():
        show("Detections", picture)
    caption = "\n<br/>".join(f"{name}: {round(100 * score):.1f}%" for name, score, _ in detections)
    return {"detections": detections, "image": picture, "caption": caption}


def sample(probs: Sequence[float]) -> int:
    """An index, drawn from `random` with these weights."""
    return random.choices(range(len(probs)), probs)[0]


def bbox2points(bbox: Bbox) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of a box, in whole pixels."""
    x, y, w, h = bbox
    return round(x - w / 2), round(y - h / 2), round(x + w / 2), round(y + h / 2)


def class_colors(names: Iterable[Name]) -> dict[Name, Colour]:
    """A colour for each class. They are drawn from `random`, so a script's seed decides them."""
    return {name: (random.randint(0, 255), random.randint(0, 255), random.randint(0, 255)) for name in names}


def draw_boxes(
    detections: Iterable[tuple[Name, str | float, Bbox]], image: Any, colors: Mapping[Name, Colour]
) -> Any:
    """Draw detections on the image itself, and return it."""
    cv2 = opencv()
    for name, confidence, bbox in detections:
        left, top, right, bottom = bbox2points(bbox)
        cv2.rectangle(image, (left, top), (right, bottom), colors[name], 1)
        caption = f"{as_text(name)} [{float(confidence):.2f}]"
        cv2.putText(image, caption, (left, top - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colors[name], 2)
    return image
