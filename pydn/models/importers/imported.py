"""A model that an importer has converted, and the darknet files that it is written as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.files.writing import replacing
from pydn.formats.cfg import Option, Section
from pydn.formats.checkpoint_names import THRESHOLDS
from pydn.formats.dialect import ALEXEYAB
from pydn.formats.weights import Header, write_weights
from pydn.layers.registry import layer_class
from pydn.models.thresholds import keep_threshold
from pydn.network.graph import Blueprint, Graph
from pydn.network.loading import load_network

HostArray = NDArray[np.float32]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class CfgLayer(NamedTuple):
    """A section of the cfg, and its part of the weights file."""

    section: str
    keys: Mapping[str, object]
    arrays: Sequence[HostArray] = ()
    origin: str = ""  # its name in the source


@dataclass(frozen=True)
class Imported:
    """A converted model that has not been written yet."""

    about: str  # the comment that its cfg starts with
    settings: Mapping[str, object]  # the keys of [net]
    layers: Sequence[CfgLayer]
    classes: int  # 0 for a network that ends in its features
    names: Sequence[str] = ()  # if they are known
    notices: Sequence[str] = ()  # about what had to be assumed
    thresh: float | None = None  # a detector's best threshold

    def paths(self, stem: Path) -> list[Path]:
        """The cfg and the weights, then the names, then a classifier's .data file."""
        suffixes = ["cfg", "weights"]
        if self.names:
            suffixes += ["names", "data"] if self.layers[-1].section == "softmax" else ["names"]
        return [stem.with_name(f"{stem.name}.{suffix}") for suffix in suffixes]

    def check(self, source: Path) -> None:
        """Raise an error unless the cfg would load, and the weights would fill it with finite values."""
        net, *sections = (as_section(one, source) for one in (CfgLayer("net", self.settings), *self.layers))
        graph = Graph(Blueprint(source, net, [(one, layer_class(one)) for one in sections], []), ALEXEYAB)
        for layer, imported in zip(graph.layers, self.layers, strict=True):
            if sorted(one.size for one in layer.parameters) != sorted(one.size for one in imported.arrays):
                raise PydnError(f"the weights of {layer} do not fit it", path=source)
            if not all(np.isfinite(array).all() for array in imported.arrays):
                raise PydnError(f"the weights of {layer} hold NaN or infinity", path=source)

    def write(self, stem: Path) -> None:
        """Write the files. The weights follow all that they need, so that where they exist the rest does."""
        cfg, weights, *others = self.paths(stem)
        write_text(cfg, self._cfg())
        if others:
            write_text(others[0], "".join(f"{name}\n" for name in self.names))
        if others[1:]:
            write_text(others[1], f"classes={self.classes}\nnames={others[0]}\ntop={min(5, self.classes)}\n")
        arrays = (array for layer in self.layers for array in layer.arrays)
        write_weights(weights, Header(ALEXEYAB.layout.version, seen=0), arrays)
        if self.thresh is not None:
            network = load_network(cfg, weights, Backend(), quiet=True)
            keep_threshold(cfg.with_suffix(THRESHOLDS), network, self.thresh)

    def _cfg(self) -> str:
        sections = [_section(self.about, "net", self.settings)]
        for number, layer in enumerate(self.layers):
            sections.append(_section(f"{number} {layer.origin}".strip(), layer.section, layer.keys))
        return "\n".join(sections)


def as_section(layer: CfgLayer, source: Path) -> Section:
    """A layer as it would be read from a cfg."""
    options = {key: Option(str(value), 0) for key, value in layer.keys.items()}
    return Section(layer.section, source, None, options)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def _section(comment: str, name: str, keys: Mapping[str, object]) -> str:
    return f"# {comment}\n[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())
