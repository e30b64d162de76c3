"""How a model expects its images, and its NMS. No graph says all of that, so much is by convention.

pydn gives every network RGB from 0 to 1. Where a model expects something else, its first layer converts.
"""

from collections.abc import Sequence

import numpy as np

from pydn.models.importers.imported import IMAGENET_MEAN, IMAGENET_STD, CfgLayer
from pydn.models.importers.onnx import metadata
from pydn.models.importers.onnx.blocks import Block, scaled
from pydn.models.importers.onnx.file import OnnxFile
from pydn.models.importers.onnx.operators import ELEMENTWISE
from pydn.models.importers.onnx.shapes import unsupported
from pydn.models.importers.onnx.tracing import Trace
from pydn.network.plan import in_order

IMAGENET_ASSUMED = "it does not say how it is fed, so ImageNet's usual mean and deviation are assumed"

_BYTE = 255
_FOR_BYTES = 0.1  # a model that first multiplies its pixels by less than this takes them from 0 to 255

# The ways of those who publish each kind of head: Ultralytics and Megvii, and torchvision for classifiers.
_LETTERBOX = {"letter_box": 1, "letter_box_grey": 114, "interpolation": "linear", "nms_classes": "best"}
_USUAL: dict[str, dict[str, object]] = {
    "yolo": {**_LETTERBOX, "nms": 0.45, "clip_boxes": 1},
    "anchor_free": {**_LETTERBOX, "nms": 0.7, "clip_boxes": 1},
    "yolox": {**_LETTERBOX, "nms": 0.45, "letter_box_corner": 1},
    "softmax": {"interpolation": "antialiased"},
}


def seeing_keys(file: OnnxFile, traced: Trace, head: str) -> dict[str, object]:
    """The keys of [net] for a model that ends in the section `head`. An NMS that is built in counts."""
    if metadata.is_pydns(file.metadata):
        return metadata.own_seeing(file.metadata)
    keys = dict(_USUAL[head])
    if traced.nms is not None:
        keys["nms"] = f"{traced.nms:.4g}"
        if "ArgMax" not in traced.choosing:
            keys["nms_classes"] = "all"
        elif not traced.nms_sees_classes:
            keys["nms_classes"] = "agnostic"
    elif "TopK" in traced.choosing or file.metadata.get("end2end") == "True":
        keys |= {"nms": 0, "nms_classes": "all"}
    return keys


def leaves_normalising_to_caller(file: OnnxFile, traced: Trace) -> bool:
    """Whether a classifier does. Ultralytics' and pydn's name their task, and take pixels from 0 to 1."""
    first_steps = [step for step in in_order(traced.results) if traced.image in step.inputs]
    normalises = any(step.kind in (*ELEMENTWISE, "BatchNormalization") for step in first_steps)
    return traced.image.shape[1] == 3 and not normalises and "task" not in file.metadata


def normalised_as_imagenet(image: Block) -> Block:
    scale = np.reciprocal(np.array(IMAGENET_STD, np.float32))
    return scaled(image, scale, -np.array(IMAGENET_MEAN, np.float32) * scale)


def taking_pydns_pixels(file: OnnxFile, layers: Sequence[CfgLayer]) -> list[CfgLayer]:
    """Adapt the first layer of a model that takes bytes. A padding of 0 is black on either scale."""
    first, *others = layers
    if metadata.is_pydns(file.metadata):
        return [first, *others]
    if layers[-1].section == "yolox":
        if first.section != "convolutional" or "groups" in first.keys:
            raise unsupported("YOLOX's head, but does not start with a convolution")
        bias, for_bgr = first.arrays
        first = first._replace(arrays=[bias, for_bgr[:, ::-1] * _BYTE])
    elif "dont_update" in first.keys and abs(first.arrays[1]).max() < _FOR_BYTES:
        shift, scale = first.arrays
        first = first._replace(arrays=[shift, scale * _BYTE])
    return [first, *others]
