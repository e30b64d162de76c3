"""Turning a timm model into the files that darknet needs to run it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.writing import replacing
from pydn.formats.dialect import ALEXEYAB
from pydn.formats.lists import read_names
from pydn.formats.weights import Header, write_weights
from pydn.models.bundled import bundled
from pydn.models.importers.timm.builder import CfgLayer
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


@dataclass(frozen=True)
class Imported:
    """A converted model that has not been written yet."""

    about: str
    config: Config
    layers: Sequence[CfgLayer]

    @property
    def classes(self) -> int:
        """The number of classes, or 0 for a network that ends in its features."""
        return len(self.layers[-2].arrays[0]) if self.layers[-1].section == "softmax" else 0

    def paths(self, stem: Path) -> list[Path]:
        """The cfg and the weights, then a classifier's names and .data file."""
        suffixes = ("cfg", "weights", "names", "data") if self.classes else ("cfg", "weights")
        return [stem.with_name(f"{stem.name}.{suffix}") for suffix in suffixes]

    def write(self, stem: Path) -> None:
        """Write the files. The weights come last, so that where they exist the rest does."""
        cfg, weights, *others = self.paths(stem)
        _write_text(cfg, self._cfg())
        if others:
            names, data = others
            _write_text(names, "".join(f"{name}\n" for name in self._names()))
            _write_text(data, f"classes={self.classes}\nnames={names}\ntop={min(5, self.classes)}\n")
        arrays = (array for layer in self.layers for array in layer.arrays)
        write_weights(weights, Header(ALEXEYAB.layout.version, seen=0), arrays)

    def _cfg(self) -> str:
        width, height = self.config.width, self.config.height
        shape = {"width": width, "height": height, "channels": len(self.config.mean)}
        training = {**_FINE_TUNING, "min_crop": width, "max_crop": width * 9 // 7} if self.classes else {}
        sections = [_section(self.about, "net", {**shape, **training})]
        for number, layer in enumerate(self.layers):
            sections.append(_section(f"{number} {layer.origin}".strip(), layer.section, layer.keys))
        return "\n".join(sections)

    def _names(self) -> Sequence[str]:
        if len(self.config.names) == self.classes and all(self.config.names):
            return self.config.names
        if self.classes == _IMAGENET_CLASSES and (imagenet := bundled("data/imagenet.names")):
            return read_names(imagenet)
        log.warning("This model does not name its %d classes, so they go by number.", self.classes)
        return [str(number) for number in range(self.classes)]


def converted(source: str, tensors: Path, config: Config, prefix: str = "") -> Imported:
    """Convert the tensors in a file. Errors name `source`."""
    values = read_tensors(tensors, prefix)
    try:
        layers = config.builder(values).build(config.mean, config.std)
    except PydnError as error:
        raise PydnError(error.cause, path=source, fix=error.fix) from None
    return Imported(f"Converted from {source!a} by `pydn import`.", config, layers)


def _section(comment: str, name: str, keys: Mapping[str, object]) -> str:
    return f"# {comment}\n[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
