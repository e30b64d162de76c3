"""Classifiers of an image's colour, and folders of red, green and blue images."""

from pathlib import Path

import numpy as np

from pydn.backends.reference import Backend
from pydn.vision.images import write_image
from tests.networks import make

NAMES = ["red", "green", "blue"]
GAIN = 4


def write_model(softmax="softmax"):
    """net.cfg, net.weights and net.names. The logit of each class is `GAIN` times its channel's mean."""
    description = f"width=8 height=8 channels=3 | avgpool | conv filters=3 activation=linear | {softmax}"
    network = make(Path(), description, backend=Backend())
    network.graph.layers[1].projection.weights.value[..., 0, 0] = GAIN * np.eye(3)
    network.save(Path("net.weights"))
    Path("net.names").write_text("\n".join(NAMES) + "\n")


def write_plain(path, rgb):
    write_image(Path(path), np.full((12, 16, 3), rgb, np.uint8))


def write_set(count=4):
    """set.data, with a folder per class under train/ and valid/."""
    rng = np.random.default_rng(0)
    for part in ("train", "valid"):
        for name, colour in zip(NAMES, np.eye(3), strict=True):
            for number in range(count):
                write_plain(f"{part}/{name}/{number}.png", 150 * colour + rng.integers(100, size=3))
    Path("set.names").write_text("\n".join(NAMES) + "\n")
    Path("set.data").write_text("classes=3\ntrain=train\nvalid=valid\ntest=valid\nlabels=set.names\ntop=2\n")
