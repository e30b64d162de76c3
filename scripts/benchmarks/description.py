"""A network in plain terms, for a peer that cannot read darknet's files."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pydn.layers.base import Layer
from pydn.layers.convolutional import Convolutional
from pydn.layers.dropout import Dropout
from pydn.layers.heads.softmax import Softmax
from pydn.layers.heads.yolo import Yolo
from pydn.layers.pooling import Avgpool, Maxpool
from pydn.layers.resampling import Upsample
from pydn.layers.route import Route
from pydn.layers.shortcut import Shortcut
from pydn.network.graph import Graph


def write_description(path: Path, graph: Graph) -> Path:
    """An .npz with the layers as JSON, and each parameter as `<layer> <name>`."""
    frozen = graph.last_frozen()
    layers = [
        {"kind": layer.sections[0], "sources": layer.sources, "frozen": layer.index <= frozen}
        | _settings(layer)
        for layer in graph.layers
    ]
    arrays = {f"{layer.index} {p.name}": p.value for layer in graph.layers for p in layer.parameters}
    np.savez(path, layers=json.dumps(layers), **arrays)
    return path


def _settings(layer: Layer) -> dict[str, Any]:
    """Only what the benchmark's networks use. If more mattered, the outputs would not agree."""
    match layer:
        case Convolutional():
            return _keys(layer, "stride", "border", "groups", "activation")
        case Maxpool():
            return layer.window.x._asdict()
        case Route():
            return _keys(layer, "groups", "group_id")
        case Shortcut():
            return _keys(layer, "activation")
        case Upsample():
            return _keys(layer, "stride")
        case Dropout():
            return _keys(layer, "probability")
        case Yolo():
            return _keys(layer, "classes", "scale_x_y")
        case Avgpool() | Softmax():
            return {}
    raise SystemExit(f"the benchmark cannot describe {layer} to PyTorch")


def _keys(layer: Layer, *names: str) -> dict[str, Any]:
    return {name: getattr(layer, name) for name in names}
