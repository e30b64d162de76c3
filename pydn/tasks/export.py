"""Writing a model as an ONNX file."""

import json
import logging
from pathlib import Path

from pydn.errors import PydnError, argument
from pydn.files.suffixes import checked_suffix
from pydn.files.writing import Guard
from pydn.network.export.recording import record_outputs
from pydn.tasks import image_task_of
from pydn.tasks.model import Model

log = logging.getLogger(__name__)


def export(model: Model, path: Path, decode: bool) -> None:
    """Write a model to `path`. With `decode`, a detector gives boxes and scores, not its heads' outputs."""
    checked_suffix(path, [".onnx"], "End the name with .onnx.")
    from pydn.network.export.model import write_model

    Guard(*model.files.paths, force=model.options.force).check(path)
    if decode and not model.graph.detectors:
        fix = f"Leave out {argument('decode')}."
        raise PydnError("this network has no boxes to decode", path=model.files.named, fix=fix)
    outputs = record_outputs(model.trained().network.on_host(), decode=decode)
    write_model(path, model.files.cfg.stem, outputs, _metadata(model))
    for name, output in outputs.items():
        log.info("Output %s: %s.", name, " x ".join(map(str, ["batch", *output.shape[1:]])))


def _metadata(model: Model) -> dict[str, str]:
    """What a program needs in order to feed the model and to read its results as pydn does."""
    from pydn.models.importers.onnx.metadata import exported_metadata

    keys = exported_metadata(model.graph)
    if not model.has_classes:
        return keys
    task = image_task_of(model.graph)
    return {**keys, "task": task.noun, "names": json.dumps(model.names), **task.metadata(model.graph)}
