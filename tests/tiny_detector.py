"""A detector with seeded weights, and photos in which it finds a few things of each class."""

import struct
from pathlib import Path

import cv2
import numpy as np

NAMES = ["cat", "dog", "sea lion"]
CFG = """\
[net]
batch=1
subdivisions=1
width=64
height=64
channels=3

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky

[maxpool]
size=8
stride=8

[maxpool]
size=2
stride=2

[upsample]
stride=2

[route]
layers=-1,-3

[convolutional]
filters=16
size=1
activation=linear

[yolo]
mask=0,1
anchors=12,16, 24,20
classes=3
num=2
"""
HEADER = struct.pack("<3iq", 0, 2, 5, 0)


def write_model(folder=Path()):
    """Writes tiny.cfg, tiny.weights, tiny.names and tiny.data."""
    rng = np.random.default_rng(0)
    norm = [np.zeros(8), np.ones(8), np.zeros(8), np.ones(8)]
    kernel = rng.normal(0, 0.5, (8, 27))
    head = rng.normal(0, 1, (2, 8, 16))
    head[:, :4] *= 0.2  # boxes stay near their anchors
    arrays = [*norm, kernel - kernel.mean(1, keepdims=True), np.zeros(16), head - head.mean(2, keepdims=True)]
    (folder / "tiny.weights").write_bytes(HEADER + b"".join(a.astype("<f4").tobytes() for a in arrays))
    (folder / "tiny.cfg").write_text(CFG)
    (folder / "tiny.names").write_text("\n".join(NAMES) + "\n")
    (folder / "tiny.data").write_text("classes=3\nnames=tiny.names\n")


def photo(seed=0):
    """120x80 RGB."""
    blocks = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return cv2.resize(blocks, (120, 80))


def write_photo(path, seed=0):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, photo(seed)[..., ::-1])[1])
    return path
