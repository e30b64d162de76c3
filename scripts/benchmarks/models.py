"""The models to time, laid out in a folder from which darknet can run too."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pydn.backends.devices import backend_for
from pydn.layers.convolutional import Convolutional
from pydn.network.loading import load_network
from pydn.network.network import Network
from pydn.network.passes import Tape
from pydn.vision.fitting import fit
from pydn.vision.images import read_image
from pydn.zoo.bundled import bundled

SIDE = 416
CANDIDATES_PER_HEAD = 8


@dataclass(frozen=True)
class Model:
    name: str
    cfg: Path
    weights: Path
    data: Path
    photo: Path


def published(folder: Path, photo: Path, workspace: Path) -> Model:
    """A COCO model whose files are named after their folder."""
    return Model(
        folder.name, folder / f"{folder.name}.cfg", folder / f"{folder.name}.weights", _data(workspace), photo
    )


def synthetic(name: str, photo: Path, workspace: Path) -> Model:
    """A network of cfg/ at 416x416, with seeded random weights that behave like trained ones on the photo."""
    model = Model(name, workspace / f"{name}.cfg", workspace / f"{name}.weights", _data(workspace), photo)
    lines = _bundled(f"cfg/{name}.cfg").read_text().splitlines()
    sized = (
        f"{line.partition('=')[0]}={SIDE}" if line.startswith(("width", "height")) else line for line in lines
    )
    model.cfg.write_text("\n".join(sized) + "\n")
    network = load_network(model.cfg, None, backend_for("cpu"), seed=0)
    _calibrate(network, network_input(network, photo))
    network.save(model.weights)
    return model


def network_input(network: Network, photo: Path) -> np.ndarray:
    height, width, channels, _ = network.graph.input_shape
    return fit(read_image(photo), width, height, channels, "stretch").pixels[None]


def _calibrate(network: Network, x: np.ndarray) -> None:
    """Give batch norm the photo's own statistics, and bias the heads to find a few boxes."""
    for layer in network.graph.layers:
        if isinstance(layer, Convolutional) and layer.projection.norm:
            layer.projection.norm.momentum = 0
            # Mostly linear activations keep a deep random network from amplifying rounding errors.
            layer.projection.bias.value[...] = 1
    run = replace(network.inference_pass(1, network.graph.input_shape), training=True)
    outputs = Tape(network.graph.layers, x, lambda layer: run).outputs
    for head in network.graph.detectors:
        depth, source = head.classes + 5, network.graph.layers[head.sources[0]]
        assert isinstance(source, Convolutional)
        biases = source.projection.bias.value.reshape(-1, depth)
        objectness = np.sort(outputs[source.index].reshape(-1, depth)[:, 4])
        biases[:, 4] -= objectness[-CANDIDATES_PER_HEAD] + np.log(3)  # σ(−ln 3) is the threshold, 0.25
        biases[:, 5:] = -8
        biases[:, 5] = 8


def _data(workspace: Path) -> Path:
    shutil.copy(_bundled("data/coco.names"), workspace)
    (workspace / "coco.data").write_text(f"classes=80\nnames={workspace / 'coco.names'}\n")
    return workspace / "coco.data"


def _bundled(name: str) -> Path:
    path = bundled(name)
    assert path, f"pydn ships {name}"
    return path
