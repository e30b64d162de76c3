#!/usr/bin/env python3
"""Unpack Fashion-MNIST into a folder per class, with a .data file whose `valid` is the official test set.

Usage: scripts/unpack_fashion_mnist.py FOLDER [IDX_FOLDER]

By default the idx files are those of Debian's dataset-fashion-mnist.
"""

import gzip
import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

DEBIAN = "/usr/share/datasets/fashion-mnist"
LABELS = [
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
]
DATA = (
    f"classes={len(LABELS)}\ntrain=train\nvalid=test\ntest=test\nlabels=fashion.names\nbackup=backup\ntop=2\n"
)


def read_idx(path: Path) -> NDArray[np.uint8]:
    """The fourth byte counts the sides, which follow as big-endian integers."""
    data = gzip.decompress(path.read_bytes())
    sides = np.frombuffer(data, ">u4", count=data[3], offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + sides.nbytes).reshape(sides)


def unpack(source: Path, prefix: str, folder: Path) -> None:
    images = read_idx(source / f"{prefix}-images-idx3-ubyte.gz")
    classes = read_idx(source / f"{prefix}-labels-idx1-ubyte.gz")
    for label in LABELS:
        (folder / label).mkdir(parents=True, exist_ok=True)
    for number, (image, class_id) in enumerate(zip(images, classes, strict=True)):
        (folder / LABELS[class_id] / f"{number:05}.png").write_bytes(cv2.imencode(".png", image)[1].data)


def main(target: str, source: str = DEBIAN) -> None:
    folder = Path(target)
    unpack(Path(source), "train", folder / "train")
    unpack(Path(source), "t10k", folder / "test")
    (folder / "fashion.names").write_text("".join(f"{label}\n" for label in LABELS))
    (folder / "fashion.data").write_text(DATA)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
