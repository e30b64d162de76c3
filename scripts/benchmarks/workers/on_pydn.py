"""pydn through its public API."""

import numpy as np

import pydn
from benchmarks.workers import Task, numbered


def forward(
    cfg: str, weights: str, x: str, maps: list[int], threads: int, device: str = "cpu", **precision: bool
) -> Task:
    """`maps` are the layers before the heads, whose outputs are all that OpenCV can be compared by."""
    net, given = pydn.load(cfg, weights, device=device, threads=threads, **precision), np.load(x)
    traced = net.trace(given) if maps else []
    outputs = numbered(net.forward(given)) | numbered((traced[layer] for layer in maps), "map")
    return Task(lambda: net.forward(given), outputs)


def detect(model: str, x: str, threads: int, **precision: bool) -> Task:
    """Like `forward`, for an ONNX file. The output is the best score in the image."""
    net, given = pydn.load(model, device="cpu", threads=threads, **precision), np.load(x)
    best, *_ = net.detect(given[0].transpose(1, 2, 0), thresh=1e-4, nms=0)
    return Task(lambda: net.forward(given), {"best score": best.confidence})


def train(cfg: str, weights: str, batch: str, threads: int, device: str = "cpu", half: bool = False) -> Task:
    net, given = pydn.load(cfg, weights, device=device, half=half, threads=threads, seed=0), np.load(batch)
    x, truth = given["x"], given["truth"]
    outputs = net.forward(x[:1] if x.ndim == 4 else x)  # one image, so that training sets the peak of memory
    return Task(lambda: net.train_step(x, truth), numbered(outputs))
