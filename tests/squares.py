"""A data set whose boxes can be read off its pixels: a red square is class 0, and a green one class 1."""

from pathlib import Path

import numpy as np

from pydn.data.data_file import read_data
from pydn.tasks import DETECTOR
from pydn.vision.images import write_image

WIDTH, HEIGHT = 96, 64
CFG = """\
[net]
batch=4
width=32
height=32
channels=3
adam=1
learning_rate=0.02
max_batches=4
{net}

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky

[convolutional]
batch_normalize=1
filters=16
size=5
stride=4
pad=1
activation=leaky

[convolutional]
filters=7
size=1
activation=linear

[yolo]
anchors=9,13
classes=2
{head}
"""


def write_cfg(path=Path("net.cfg"), net="", head="", **changes):
    """`net` and `head` are more keys, with spaces between. `changes` replace the first of each key."""
    text = CFG.format(net=net.replace(" ", "\n"), head=head.replace(" ", "\n"))
    for key, value in changes.items():
        before, _, after = text.partition(f"\n{key}=")
        text = f"{before}\n{key}={value}\n" + after.partition("\n")[2]
    path.write_text(text)
    return path


def write_square(image, number, labels=None):
    """One square on black. Its label goes to the folder `labels`, or beside it."""
    rng = np.random.default_rng(number)
    side, class_id = int(rng.integers(22, 30)), number % 2
    left, top = int(rng.integers(WIDTH - side)), int(rng.integers(HEIGHT - side))
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    pixels[top : top + side, left : left + side, class_id] = 255
    write_image(image, pixels)
    label = (labels or image.parent) / f"{image.stem}.txt"
    label.parent.mkdir(parents=True, exist_ok=True)
    box = np.array([left + side / 2, top + side / 2, side, side]) / ((WIDTH, HEIGHT) * 2)
    label.write_text(f"{class_id} {' '.join(map(str, box))}\n")
    return image


def read_samples(list_path, classes):
    """The samples of a list, as training reads them."""
    data = list_path.with_suffix(".data")
    data.write_text(f"classes={classes}\ntrain={list_path.name}\n")
    return DETECTOR.read(read_data(data), ["train"]).samples


def write_squares(folder, count=10, labels=None, first=0):
    return [write_square(folder / f"{n}.png", n, labels) for n in range(first, first + count)]


def write_data(train, valid):
    """obj.data in the working directory, with its names, and lists of so many squares."""
    for side, count, first in (("train", train, 0), ("valid", valid, train)):
        images = write_squares(Path("set"), count, first=first)
        Path(f"{side}.txt").write_text("".join(f"{image}\n" for image in images))
    Path("obj.names").write_text("red\ngreen\n")
    Path("obj.data").write_text(
        "classes=2\ntrain=train.txt\nvalid=valid.txt\nnames=obj.names\nbackup=backup/\n"
    )
