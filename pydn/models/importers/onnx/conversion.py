"""From an ONNX file to a model that is ready to be written."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.errors import PydnError
from pydn.models.importers.imported import CfgLayer, Imported
from pydn.models.importers.onnx import feeding, metadata
from pydn.models.importers.onnx.blocks import Block, activated, cfg_layers, joined
from pydn.models.importers.onnx.body import Body, before_reshaping, shape_of
from pydn.models.importers.onnx.file import OnnxFile, read_onnx
from pydn.models.importers.onnx.heads import find_heads
from pydn.models.importers.onnx.shapes import OTHER_TASKS, other_task, unsupported
from pydn.models.importers.onnx.tracing import FAULTS, Trace, trace
from pydn.network.export.expressions import Dimensions
from pydn.network.export.recording import head_input_name
from pydn.wording import counted

# For a model whose axes are dynamic, and whose metadata has no size.
_DETECTOR_SIDE = 640
_CLASSIFIER_SIDE = 224


class _Network(NamedTuple):
    heads: list[Block]
    classes: int
    seeing: dict[str, object]  # keys of [net]
    notices: list[str]


def convert(path: Path) -> tuple[Imported, list[str]]:
    """Convert a model. The list has the files beside it that hold some of its tensors."""
    try:
        with np.errstate(all="ignore"):
            file = read_onnx(path)
            model = _converted(file, f"Converted from {path.name!a} by pydn.")
            model.check(path)
    except PydnError as error:
        raise PydnError(error.cause, path=path, fix=error.fix) from None
    except FAULTS as error:
        raise PydnError("this model is damaged", path=path, fix="Download or export it again.") from error
    return model, file.external


def _converted(file: OnnxFile, about: str) -> Imported:
    if file.metadata.get("task") in OTHER_TASKS:
        raise other_task(file.metadata["task"])
    described = metadata.described_heads(file.metadata)
    body = file.cut_at([head_input_name(number) for number in range(len(described))]) if described else None
    traced = trace(body or file, _input_shape(file, _DETECTOR_SIDE))
    if body:
        heads, classes, seeing, notices = _own_detector(file, traced, described)
    elif _is_classifier(file, traced):
        traced = trace(file, _input_shape(file, _CLASSIFIER_SIDE))
        heads, classes, seeing, notices = _classifier(file, traced)
    else:
        heads, classes, seeing, notices = _detector(file, traced)

    _, channels, height, width = traced.image.shape
    settings = {"width": width, "height": height, "channels": channels, **seeing}
    if license := metadata.license_of(file.metadata):
        settings["license"] = license
    names = metadata.class_names(file.metadata)
    if names and len(names) != classes:
        both = f"{counted(len(names), 'name')} for {counted(classes, 'class')}"
        notices.append(f"its metadata has {both}, so they are not used")
        names = []
    layers = feeding.taking_pydns_pixels(file, cfg_layers(heads))
    return Imported(about, settings, layers, classes, names, notices, metadata.threshold(file.metadata))


def _input_shape(file: OnnxFile, usual_side: int) -> Dimensions:
    sides = file.input_sides
    if len(sides) != 4 or sides[1] not in (None, 1, 3):
        shape = " x ".join(str(side or "any") for side in sides[:8])
        raise PydnError(f"this model takes {shape or 'an unknown shape'}, not batch x 3 x height x width")
    batch, channels, height, width = sides
    usual_height, usual_width = metadata.image_sides(file.metadata) or (usual_side, usual_side)
    return batch or 1, channels or 3, height or usual_height, width or usual_width


def _is_classifier(file: OnnxFile, traced: Trace) -> bool:
    if len(traced.results) != 1 or traced.choosing or "heads" in file.metadata:
        return False
    batch, *sides = traced.results[0].shape
    return batch == traced.image.shape[0] and len(sides) in (1, 3) and math.prod(sides) == sides[0]


def _classifier(file: OnnxFile, traced: Trace) -> _Network:
    """A classifier ends in [softmax], whether the model has one or leaves it to its caller."""
    (scores,) = traced.results
    classes = scores.shape[1]
    output = before_reshaping(scores)
    axes = output.attributes["axes"] if output.kind == "Softmax" else None
    has_softmax = axes and 0 not in axes and math.prod(output.shape[axis] for axis in axes) == classes

    image = Block("net", shape_of(traced.image))
    notices = []
    if feeding.leaves_normalising_to_caller(file, traced):
        image = feeding.normalised_as_imagenet(image)
        notices.append(feeding.IMAGENET_ASSUMED)
    (logits,) = Body(traced, image).translate([before_reshaping(output.inputs[0]) if has_softmax else output])
    if not (has_softmax or logits.is_linear or logits.section == "avgpool"):
        raise unsupported("an output that is neither a softmax nor its logits")
    head = Block("softmax", logits.shape, previous=logits)
    return _Network([head], classes, feeding.seeing_keys(file, traced, head.section), notices)


def _detector(file: OnnxFile, traced: Trace) -> _Network:
    """A detector whose heads are told by their arithmetic."""
    found = find_heads(traced)
    seeing = feeding.seeing_keys(file, traced, found[-1].section)

    body = Body(traced, Block("net", shape_of(traced.image)))
    heads = []
    for head in found:
        x = joined([activated(block, head.activation) for block in body.translate(head.maps)])
        keys = dict(head.keys)
        if head.section == "yolo":
            keys |= metadata.own_nms_keys(file.metadata)
        elif str(seeing.get("nms")) == "0":
            keys["aligned_cells"] = 1  # so that it would go on learning one box for each object
        heads.append(Block(head.section, x.shape, keys, x))
    return _Network(heads, max(head.layer().classes for head in found), seeing, [])


def _own_detector(file: OnnxFile, traced: Trace, described: list[CfgLayer]) -> _Network:
    """One of pydn's exports, cut at the inputs of the heads that its metadata describes."""
    inputs = Body(traced, Block("net", shape_of(traced.image))).translate(traced.results)
    heads = [Block(head.section, x.shape, head.keys, x) for head, x in zip(described, inputs, strict=True)]
    classes = max(int(str(head.keys["classes"])) for head in described)
    return _Network(heads, classes, feeding.seeing_keys(file, traced, heads[-1].section), [])
