"""What all tasks share in filling in a template cfg for a data set.

The recipe is the cfg that says how to train. It is the template itself, unless that is a trained model's.
"""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.errors import PydnError
from pydn.formats.cfg import Section
from pydn.network.cfg_edits import Edits
from pydn.network.graph import Graph
from pydn.network.settings import Settings
from pydn.tasks.checks import check_channels
from pydn.vision.boxes import Floats
from pydn.vision.images import read_image

_BATCH = {"batch": 64, "subdivisions": 16}  # for a template that was saved for testing, with batch=1
_SHAPE = ("width", "height", "channels", "min_crop", "max_crop")  # the keys of [net] that a recipe leaves
_SPELLINGS = {"b1": "B1", "b2": "B2"}  # darknet's
_MOST = 80  # percent


class ImageSizes(NamedTuple):
    """Two widths and heights that describe a set's images."""

    typical: Floats  # the median area, in the mean proportions
    roomy: Floats  # what holds most of the images, upright or not, once each has that area

    @classmethod
    def of(cls, images: Iterable[Path]) -> "ImageSizes":
        logs = np.log([read_image(image).shape[1::-1] for image in images])
        sides = logs.mean(1, keepdims=True)
        alike = logs - sides + np.median(sides)
        return cls(np.exp(alike.mean(0)).round(), np.exp(np.percentile(alike, _MOST, axis=0)).round())


class Filled(NamedTuple):
    """What a task has settled for a template."""

    graph: Graph  # the template, at the project's size
    settings: Settings  # the recipe's
    edits: Edits
    iterations: int


def require_template(graph: Graph, *, fits: bool, fix: str) -> None:
    """Refuse a template that does not learn from images, or whose heads the task cannot fill in."""
    if not (fits and graph.input_shape.is_image and graph.parameters):
        raise PydnError("this cfg cannot be the template for these images", path=graph.path, fix=fix)
    check_channels(graph)


def schedule_edits(graph: Graph, recipe: Settings, iterations: int) -> dict[str, object]:
    """The keys of [net]: the template's size, and the recipe's way of training, for this many iterations."""
    keys: dict[str, object] = {}
    if recipe is not graph.settings:
        borrowed = (key for key in recipe.section.options if key not in _SHAPE)
        keys = {_SPELLINGS.get(key, key): as_written(recipe.section, key) for key in borrowed}
    keys |= {"width": graph.input_shape.width, "height": graph.input_shape.height, "max_batches": iterations}
    keys |= {"burn_in": min(recipe.burn_in, iterations // 4), "sgdr_cycle": None}
    if recipe.policy == "steps":
        keys |= {"steps": listed([iterations * 8 // 10, iterations * 9 // 10]), "scales": "0.1,0.1"}
    return keys | _BATCH if recipe.rows == 1 else keys


def as_written(section: Section, key: str) -> object:
    """A key's text, or None if the section does not set it."""
    return section.options[key].value if key in section.options else None


def epoch_length(settings: Settings, images: int) -> float:
    """The iterations that one pass over so many images takes."""
    return images / (settings.rows if settings.rows > 1 else _BATCH["batch"])


def in_hundreds(iterations: float) -> int:
    return math.ceil(iterations / 100) * 100


def listed(values: Iterable[float]) -> str:
    return ",".join(f"{value:.10g}" for value in values)
