"""The models to time, laid out in a folder from which darknet can run too."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench
from pydn.backends.devices import backend_for
from pydn.layers.convolutional import Convolutional
from pydn.models.bundled import shipped
from pydn.network.cfg_edits import edited
from pydn.network.loading import load_graph, load_network
from pydn.network.network import Network
from pydn.network.passes import Tape
from pydn.vision.fitting import fit
from pydn.vision.images import read_image, write_image

FASTEST, XNOR, OWN = "yolo-fastest-1.1", "yolov3-tiny_xnor", "pretrained-detector"
SIDES = {FASTEST: 320, "yolov3-tiny": 416, "yolov4-tiny": 416, "darknet19": 256, "yolov4": 416, XNOR: 416}
SIDES[OWN] = 320  # the window on which `pydn new`'s default trains
QUICK_SIDE = 96
CANDIDATES_PER_HEAD = 8


@dataclass(frozen=True)
class Model:
    name: str
    cfg: Path
    weights: Path
    data: Path
    photo: Path
    png: Path  # of the photo
    is_detector: bool

    def load(self) -> Network:
        return load_network(self.cfg, self.weights, backend_for("numpy"))


@cache
def prepared(bench: Bench, name: str, batch: int = 1) -> Model:
    """yolo-fastest has its published weights. The others get seeded ones that behave like trained ones."""
    stem, side = bench.workspace / f"{name}-{batch}", QUICK_SIDE if bench.quick else SIDES[name]
    cfg, weights, data, png = (Path(f"{stem}.{suffix}") for suffix in ("cfg", "weights", "data", "png"))
    write_cfg(cfg, _source(bench, name), width=side, height=side, batch=batch, subdivisions=1)
    if name == OWN:
        _thaw(cfg)
    photo = shipped("data/astronaut.jpg")
    write_image(png, read_image(photo))

    published = bench.from_corpus(f"models/{name}/{name}.weights") if name == FASTEST else None
    network = load_network(cfg, published, backend_for("cpu"), seed=0)
    if not published:
        _calibrate(network, network_input(network, photo))
    network.save(weights)

    is_detector = bool(network.graph.detectors)
    classes, names = (80, "coco") if is_detector else (1000, "imagenet")
    data.write_text(f"classes={classes}\nnames={shipped(f'data/{names}.names')}\ntop=5\n")
    return Model(name, cfg, weights, data, photo, png, is_detector)


def write_cfg(path: Path, source: Path, **keys: int) -> None:
    """A copy with other values for some keys that it has."""
    text = source.read_text()
    for key, value in keys.items():
        text = re.sub(rf"^{key}\s*=.*$", f"{key}={value}", text, flags=re.MULTILINE)
    path.write_text(text)


def _thaw(cfg: Path) -> None:
    """As it trains for most of a run: a `stopbackward` above 1 only holds for so many iterations."""
    graph = load_graph(cfg, quiet=True)
    timed = [layer.section.line for layer in graph.layers if layer.stopbackward > 1]
    cfg.write_text(edited(graph, {line: {"stopbackward": None} for line in timed}))


def network_input(network: Network, photo: Path) -> np.ndarray:
    height, width, channels, _ = network.graph.input_shape
    return fit(read_image(photo), width, height, channels, "stretch").pixels[None]


def _source(bench: Bench, name: str) -> Path:
    if name == FASTEST:
        return bench.from_corpus(f"models/{name}/{name}.cfg")
    return bench.from_corpus(f"cfgs/alexeyab/{name}.cfg") if name == XNOR else shipped(f"cfg/{name}.cfg")


def _calibrate(network: Network, x: np.ndarray) -> None:
    """Give batch norm the photo's own statistics, and bias the heads to find a few boxes."""
    for layer in network.graph.layers:
        if isinstance(layer, Convolutional) and layer.projection.norm:
            layer.projection.norm.momentum = 0
            # Mostly linear activations keep a deep random network from amplifying rounding errors.
            layer.projection.bias.value[...] = 1
    run = replace(network.inference_pass(1, network.graph.input_shape), training=True)
    Tape(network.graph.layers, x, lambda layer: run)
    outputs = network.trace(x)
    for head in network.graph.detectors:
        depth, source = head.classes + 5, network.graph.layers[head.sources[0]]
        assert isinstance(source, Convolutional)
        biases = source.projection.bias.value.reshape(-1, depth)
        objectness = np.sort(outputs[source.index].reshape(-1, depth)[:, 4])
        biases[:, 4] -= objectness[-CANDIDATES_PER_HEAD] + np.log(3)  # σ(−ln 3) is the threshold, 0.25
        biases[:, 5:] = -8
        biases[:, 5] = 8
