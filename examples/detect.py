"""Find the objects in a photo with the engine's own parts, as `pydn detector test` does.

    python examples/detect.py cfg/starter.cfg data/starter.weights data/coco.names data/astronaut.jpg

It takes a cfg with [yolo] heads as in YOLOv3 and YOLOv4. docs/yolo.md explains each step.
"""

import sys
from pathlib import Path

import numpy as np

from pydn.backends.activations import logistic
from pydn.backends.reference import Backend
from pydn.formats.lists import read_names
from pydn.network.loading import load_network
from pydn.vision.fitting import resize
from pydn.vision.images import read_image
from pydn.vision.nms import suppress

THRESHOLD = 0.25  # the score that an object must exceed
MOST_OVERLAP = 0.45  # of two boxes that may both be reported for one class


def decode(head, x, input_size):
    """Turn what a head gets for one image into boxes, in fractions of that image, and their scores."""
    rows, columns, _ = x.shape
    anchors = head.listed_anchors()[list(head.mask)] / input_size
    predictions = x.reshape(rows, columns, len(anchors), 5 + head.classes)
    xy, wh, objectness, classes = np.split(predictions, [2, 4, 5], axis=-1)

    cells = np.dstack(np.meshgrid(range(columns), range(rows)))[:, :, None]
    offsets = 0.5 + head.scale_x_y * (logistic(np, xy) - 0.5)
    centres = (cells + offsets) / (columns, rows)
    sizes = anchors * np.exp(wh)
    scores = logistic(np, objectness) * logistic(np, classes)
    return np.concatenate([centres, sizes], axis=-1).reshape(-1, 4), scores.reshape(-1, head.classes)


def detect(cfg, weights, names_file, photo_file):
    network = load_network(cfg, weights, Backend())
    names = read_names(names_file)
    heads = network.graph.detectors
    input_size = network.graph.input_shape.width, network.graph.input_shape.height

    photo = read_image(photo_file)
    pixels = resize(photo, *input_size)
    with network.infer(pixels[None], [head.sources[0] for head in heads]) as outputs:
        decoded = [decode(head, x[0], input_size) for head, x in zip(heads, outputs, strict=True)]
    boxes = np.vstack([boxes for boxes, _ in decoded])
    scores = np.vstack([scores for _, scores in decoded])

    scores[scores <= THRESHOLD] = 0
    rows, class_ids = suppress(boxes, scores, MOST_OVERLAP, heads[-1].nms_kind)

    photo_height, photo_width, _ = photo.shape
    for row, class_id in zip(rows, class_ids, strict=True):
        x, y, width, height = boxes[row] * (photo_width, photo_height, photo_width, photo_height)
        place = f"{width:.0f}x{height:.0f} at {x - width / 2:.0f}, {y - height / 2:.0f}"
        print(f"{names[class_id]}: {scores[row, class_id]:.0%}, {place}")


if __name__ == "__main__":
    detect(*map(Path, sys.argv[1:]))
