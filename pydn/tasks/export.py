"""Writing a model as an ONNX file."""

import json
import logging
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydn.errors import PydnError, argument
from pydn.files.reading import exists
from pydn.files.suffixes import checked_suffix
from pydn.files.writing import Guard, replacing, replacing_together
from pydn.models.names import holds_names
from pydn.network.export.layouts import LAYOUTS, PYDNS_LAYOUT, Layout
from pydn.network.export.recording import record
from pydn.network.export.suppression import suppressed
from pydn.tasks import image_task_of
from pydn.tasks.model import Model

log = logging.getLogger(__name__)

_ULTRALYTICS_STRIDE = 32  # it rounds an image's sides up to multiples of a file's stride


@dataclass(frozen=True)
class ExportSettings:
    """What a file is to be like. Each is a flag of `pydn export`."""

    decode: bool = False
    for_: str | None = None  # a key of `LAYOUTS`
    nms: bool = False
    thresh: float | None = None  # if not the model's own
    half: bool = False
    batch: int | None = None  # if not the layout's

    def __post_init__(self) -> None:
        if self.for_ not in (None, *LAYOUTS):
            raise PydnError(
                f"{argument('for_', None)} must be one of {', '.join(LAYOUTS)}, not {self.for_!r}"
            )
        if self.decode and (self.for_ or self.nms):
            other = argument("for_", self.for_) if self.for_ else argument("nms")
            fix = f"Leave out {argument('decode')}: the boxes are decoded anyway."
            raise PydnError(f"{argument('decode')} and {other} ask for different outputs", fix=fix)
        if self.nms and self.for_ == "darknet":
            raise PydnError("darknet's `boxes` and `confs` have no NMS", fix=f"Leave out {argument('nms')}.")

    @property
    def consumer(self) -> str | None:
        """Whose layout the file has. The outputs of NMS are Ultralytics' unless another is named."""
        return self.for_ or ("ultralytics" if self.nms else None)


def export(model: Model, path: Path, settings: ExportSettings) -> None:
    """Write a model to `path`, and its class names beside it."""
    checked_suffix(path, [".onnx"], "End the name with .onnx.")
    from pydn.network.export.model import write_model

    guard = Guard(*model.files.paths, force=model.options.force)
    guard.check(path)
    _check_fit(model, settings)
    names_path = path.with_suffix(".names")
    writes_names = model.has_classes and _needs_writing(names_path, model.names, guard)

    layout = _layout(model, settings)
    recording = record(
        model.trained().network.on_host(), layout, decode=bool(settings.decode or settings.consumer)
    )
    batch = settings.batch or layout.batch
    metadata = _metadata(model, settings, batch)
    write_model(path, model.files.cfg.stem, recording, metadata, batch=batch, half=settings.half)
    if writes_names:
        with replacing_together([names_path]), replacing(names_path) as file:
            file.write("".join(f"{name}\n" for name in model.names).encode())

    for name, tensor in recording.input.items():
        fit = f", to which an image is fitted by {metadata['fit']}" if "fit" in metadata else ""
        log.info("Input %s: %s%s.", name, _shown(tensor.shape, batch), fit)
    for name, tensor in recording.outputs.items():
        log.info("Output %s: %s.", name, _shown(tensor.shape, batch))
    if model.has_classes:
        log.info("Class names: %s.", names_path)
    if model.graph.detectors and settings.for_ and not settings.nms:
        message = "Give the program that reads it a threshold of %s, and an overlap of %s for NMS."
        log.info(message, metadata["thresh"], f"{model.graph.settings.nms or 1:g}")


def _check_fit(model: Model, settings: ExportSettings) -> None:
    """Refuse the settings that this kind of network has no use for."""
    if settings.for_ and not model.has_classes:
        fix = f"Leave out {argument('for_', None)}."
        raise PydnError("this network is no detector or classifier", path=model.files.named, fix=fix)
    for_boxes = {"decode": settings.decode, "nms": settings.nms, "thresh": settings.thresh is not None}
    for name, is_asked in for_boxes.items():
        if is_asked and not model.graph.detectors:
            fix = f"Leave out {argument(name, getattr(settings, name))}."
            raise PydnError("this network has no boxes to decode", path=model.files.named, fix=fix)


def _needs_writing(path: Path, names: list[str], guard: Guard) -> bool:
    """Whether the names file is missing or has other names. Those of a darknet model must stay."""
    if not exists(path):
        return True
    if holds_names(path, names):
        return False
    if any(exists(path.with_suffix(suffix)) for suffix in (".cfg", ".weights", ".data")):
        fix = "Give the ONNX file another name or folder."
        raise PydnError("the export's class names would replace another model's", path=path, fix=fix)
    guard.check(path)
    return True


def _layout(model: Model, settings: ExportSettings) -> Layout:
    layout = LAYOUTS[settings.consumer] if settings.consumer else PYDNS_LAYOUT
    if not settings.nms:
        return layout
    thresh = _thresh(model, settings)
    return layout._replace(arrange=partial(suppressed, thresh=thresh, seeing=model.graph.settings))


def _thresh(model: Model, settings: ExportSettings) -> float:
    return model.thresh if settings.thresh is None else settings.thresh


def _metadata(model: Model, settings: ExportSettings, batch: int | None) -> dict[str, str]:
    """What a program needs in order to feed the model and to read its results as pydn does."""
    from pydn.models.importers.onnx.metadata import exported_metadata

    metadata = exported_metadata(model.graph)
    if not model.has_classes:
        return metadata
    task = image_task_of(model.graph)
    metadata |= {"task": task.noun, "names": json.dumps(model.names), **task.metadata(model.graph)}
    if model.graph.detectors:
        metadata["thresh"] = f"{_thresh(model, settings):g}"
    if settings.consumer == "ultralytics":
        metadata |= _ultralytics_metadata(model, settings, batch)
    return metadata


def _ultralytics_metadata(model: Model, settings: ExportSettings, batch: int | None) -> dict[str, str]:
    """The keys that Ultralytics writes, as Python's literals."""
    height, width, channels, _ = model.graph.input_shape
    values = {
        "description": f"{model.files.cfg.stem}, exported by pydn",
        "task": "detect" if model.graph.detectors else "classify",
        "names": dict(enumerate(model.names)),
        "stride": math.gcd(_ULTRALYTICS_STRIDE, height, width),
        "batch": batch,
        "imgsz": [height, width],
        "channels": channels,
        "args": {"batch": batch, "half": settings.half, "dynamic": False, "nms": settings.nms},
        "end2end": False,
    }
    return {key: str(value) for key, value in values.items()}


def _shown(shape: tuple[int, ...], batch: int | None) -> str:
    return " x ".join(map(str, [batch or "batch", *shape[1:]]))
