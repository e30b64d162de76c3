"""Turning a timm model into the files that darknet needs to run it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pydn.errors import PydnError
from pydn.formats.lists import read_names
from pydn.models.bundled import bundled
from pydn.models.importers.imported import Imported
from pydn.models.importers.timm.files import Config, read_tensors

log = logging.getLogger(__name__)

_IMAGENET_CLASSES = 1000
_FINE_TUNING = {
    "batch": 32,
    "subdivisions": 2,
    "momentum": 0.9,
    "decay": 0.0001,
    "learning_rate": 0.01,
    "burn_in": 20,
    "max_batches": 500,
    "policy": "poly",
    "power": 1,
}


def converted(source: str, tensors: Path, config: Config, prefix: str = "") -> Imported:
    """Convert the tensors in a file. Errors name `source`."""
    values = read_tensors(tensors, prefix)
    try:
        layers = config.builder(values).build(config.mean, config.std)
    except PydnError as error:
        raise PydnError(error.cause, path=source, fix=error.fix) from None

    classes = len(layers[-2].arrays[0]) if layers[-1].section == "softmax" else 0
    settings: dict[str, object] = {
        "width": config.width,
        "height": config.height,
        "channels": len(config.mean),
    }
    if classes:
        settings |= {**_FINE_TUNING, "min_crop": config.width, "max_crop": config.width * 9 // 7}
    about = f"Converted from {source!a} by `pydn import`."
    return Imported(about, settings, layers, classes, _names(config, classes) if classes else ())


def _names(config: Config, classes: int) -> Sequence[str]:
    if len(config.names) == classes and all(config.names):
        return config.names
    if classes == _IMAGENET_CLASSES and (imagenet := bundled("data/imagenet.names")):
        return read_names(imagenet)
    log.warning("This model does not name its %d classes, so they go by number.", classes)
    return [str(number) for number in range(classes)]
