"""Writing labelled images in another tool's form."""

from collections.abc import Callable
from pathlib import Path

from pydn.data.dataset import Dataset
from pydn.data.writers import coco, voc, yolo
from pydn.data.writers.images import Placed

WRITERS: dict[str, Callable[[Dataset, Path], list[Placed]]] = {
    "coco": coco.write,
    "voc": voc.write,
    "yolo": yolo.write,
}
"""Each fills an empty folder, and returns the images in it. What a form cannot hold is among the notices."""
