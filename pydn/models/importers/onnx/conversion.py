"""From an ONNX file to a model that is ready to be written."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pydn.errors import PydnError
from pydn.formats.dialect import ALEXEYAB, PJREDDIE
from pydn.models.importers.imported import IMAGENET_MEAN, IMAGENET_STD, Imported
from pydn.models.importers.onnx import metadata
from pydn.models.importers.onnx.blocks import Block, activated, cfg_layers, joined, scaled, taking_bgr
from pydn.models.importers.onnx.body import Body, shape_of
from pydn.models.importers.onnx.file import OnnxFile, read_onnx
from pydn.models.importers.onnx.heads import FoundHead, confirm_heads, find_heads
from pydn.models.importers.onnx.operators import ELEMENTWISE
from pydn.models.importers.onnx.shapes import OTHER_TASKS, other_task, unsupported
from pydn.models.importers.onnx.tracing import FAULTS, Trace, trace
from pydn.network.export.expressions import Dimensions
from pydn.network.plan import in_order
from pydn.wording import counted

# For a model whose axes are dynamic, and whose metadata has no size.
_DETECTOR_SIDE = 640
_CLASSIFIER_SIDE = 224

# No graph says how its images are prepared. These are the ways of those who publish each kind of head.
_LETTERBOX = {"letter_box": 1, "letter_box_grey": 114, "interpolation": "linear", "nms_classes": "best"}
_SEEING: dict[str, dict[str, object]] = {
    "yolo": {**_LETTERBOX, "nms": 0.45, "clip_boxes": 1},
    "anchor_free": {**_LETTERBOX, "nms": 0.7, "clip_boxes": 1},
    "yolox": {**_LETTERBOX, "nms": 0.45, "letter_box_corner": 1},
    "softmax": {"interpolation": "antialiased"},
}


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
    traced = trace(file, _input_shape(file, _DETECTOR_SIDE))
    is_classifier = _is_classifier(file, traced)
    if is_classifier and _input_shape(file, _CLASSIFIER_SIDE) != traced.image.shape:
        traced = trace(file, _input_shape(file, _CLASSIFIER_SIDE))
    model = (_classifier if is_classifier else _detector)(file, traced, about)

    _, channels, height, width = traced.image.shape
    settings = {"width": width, "height": height, "channels": channels, **model.settings}
    if license := metadata.license_of(file.metadata):
        settings["license"] = license
    names = metadata.class_names(file.metadata)
    if names and len(names) != model.classes:
        both = f"{counted(len(names), 'name')} for {counted(model.classes, 'class')}"
        return replace(
            model,
            settings=settings,
            notices=[*model.notices, f"its metadata has {both}, so they are not used"],
        )
    return replace(model, settings=settings, names=names)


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
    shape = traced.results[0].shape
    return len(shape) == 2 or shape[2:] == (1, 1)


def _classifier(file: OnnxFile, traced: Trace, about: str) -> Imported:
    (output,) = traced.results
    while output.kind in ("Flatten", "Reshape", "Squeeze") and output.inputs[0].shape[:2] == output.shape[:2]:
        (output,) = output.inputs
    has_softmax = (
        output.kind == "Softmax" and 1 in output.attributes["axes"] and 0 not in output.attributes["axes"]
    )

    image = Block("net", shape_of(traced.image))
    notices = []
    if _leaves_normalising_to_caller(file, traced):
        scale = np.reciprocal(np.array(IMAGENET_STD, np.float32))
        image = scaled(image, scale, -np.array(IMAGENET_MEAN, np.float32) * scale)
        notices.append("it does not say how it is fed, so ImageNet's usual mean and deviation are assumed")
    (logits,) = Body(traced, image).translate([output.inputs[0] if has_softmax else output])
    if not (has_softmax or logits.is_linear or logits.section == "avgpool"):
        raise unsupported("an output that is neither a softmax nor its logits")

    layers = cfg_layers([Block("softmax", logits.shape, previous=logits)])
    if file.producer != "pydn":
        return Imported(about, _SEEING["softmax"], layers, logits.shape.size, notices=notices)
    seeing = metadata.own_seeing(file.metadata)
    # A classifier keeps an image in proportion only in pjreddie's dialect.
    dialect = PJREDDIE if seeing.pop("letter_box", None) and file.metadata["fit"] == "letterbox" else ALEXEYAB
    return Imported(about, seeing, layers, logits.shape.size, dialect=dialect)


def _leaves_normalising_to_caller(file: OnnxFile, traced: Trace) -> bool:
    """Ultralytics' classifiers and pydn's name their task, and take pixels from 0 to 1."""
    first_steps = [step for step in in_order(traced.results) if traced.image in step.inputs]
    normalises = any(step.kind in (*ELEMENTWISE, "BatchNormalization") for step in first_steps)
    return traced.image.shape[1] == 3 and not normalises and "task" not in file.metadata


def _detector(file: OnnxFile, traced: Trace, about: str) -> Imported:
    is_own = file.producer == "pydn"
    if is_own and "heads" in file.metadata and "boxes" not in file.outputs:
        heads = confirm_heads(traced, metadata.described_heads(file.metadata))
    else:
        heads = find_heads(traced)
    seeing = metadata.own_seeing(file.metadata) if is_own else _seeing(file, traced, heads[-1].section)

    image = Block("net", shape_of(traced.image))
    body = Body(traced, image)
    nms_keys = metadata.own_nms_keys(file.metadata) if is_own else {}
    needs_no_nms = float(str(seeing.get("nms", 1))) == 0
    layers = cfg_layers([_head_block(head, body, nms_keys, needs_no_nms) for head in heads])
    if heads[-1].section == "yolox" and not is_own:
        layers = taking_bgr(layers)
    return Imported(about, seeing, layers, max(int(str(head.keys.get("classes", 20))) for head in heads))


def _seeing(file: OnnxFile, traced: Trace, section: str) -> dict[str, object]:
    """The usual ways of a kind of head, with the model's own NMS if that is built in."""
    seeing = dict(_SEEING[section])
    if traced.nms is not None:
        classes = "best" if traced.nms_sees_classes else "agnostic"
        seeing |= {
            "nms": f"{traced.nms:.4g}",
            "nms_classes": classes if "ArgMax" in traced.choosing else "all",
        }
    elif "TopK" in traced.choosing or file.metadata.get("end2end") == "True":
        seeing |= {"nms": 0, "nms_classes": "all"}
    return seeing


def _head_block(head: FoundHead, body: Body, nms_keys: dict[str, object], needs_no_nms: bool) -> Block:
    x = joined([activated(block, head.activation) for block in body.translate(head.maps)])
    keys = {**head.keys, **(nms_keys if head.section == "yolo" else {})}
    if needs_no_nms and head.section == "anchor_free":
        keys["aligned_cells"] = 1  # so that it would go on learning one box for each object
    return Block(head.section, x.shape, keys, x)
