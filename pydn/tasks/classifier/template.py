"""Filling in a classifier's template cfg for a data set: classes, input size, crops and schedule."""

import math
from pathlib import Path

from pydn.data.dataset import Dataset
from pydn.errors import PydnError
from pydn.layers.heads.softmax import Softmax
from pydn.network.cfg_edits import Edits
from pydn.network.graph import Graph, Size
from pydn.network.loading import load_graph
from pydn.network.settings import Settings
from pydn.tasks.templates import Filled, ImageSizes, epoch_length, in_hundreds, require_template
from pydn.tasks.tuning import allowance
from pydn.vision.boxes import Floats

_LARGEST_THUMBNAIL = 64


def fill_in(
    template: Path, recipe: Path | None, train: Dataset, images: ImageSizes, size: Size | None
) -> Filled:
    """Settle the keys for these training images."""
    if len(train.names) < 2:
        fix = "A classifier needs a folder for each of two classes or more."
        raise PydnError("these images have no labels, or only one class", path=train.root, fix=fix)
    image = images.typical
    graph = load_graph(template, size=size)
    fits = not graph.detectors and any(isinstance(head, Softmax) for head in graph.heads)
    require_template(graph, fits=fits, fix="A folder per class needs a classifier that ends in [softmax].")
    if size is None and not any(layer.fixed_size for layer in graph.layers):
        graph = load_graph(template, size=_input_size(graph, image))
    borrowed = load_graph(recipe) if recipe else None
    settings = (borrowed or graph).settings
    edits = _edits(graph, settings if is_photo(image) else graph.settings, len(train.names), image)
    length = allowance(graph, borrowed, per_pixel=False) if borrowed else 1
    return Filled(graph, settings, edits, _iterations(settings, length, len(train.samples)))


def is_photo(image: Floats) -> bool:
    """Whether an image of this size is more than a thumbnail, such as a digit."""
    return bool(image.min() > _LARGEST_THUMBNAIL)


def _input_size(graph: Graph, image: Floats) -> Size | None:
    """A template for thumbnails grows for larger images, as far as a CPU can still train it in minutes."""
    side = int(min(image.min(), _LARGEST_THUMBNAIL))
    return (side, side) if side > graph.input_shape.width else None


def _edits(graph: Graph, settings: Settings, classes: int, image: Floats) -> Edits:
    """The outputs, and the crops of `settings`. Photos, unlike digits, may be cropped and mirrored."""
    width = graph.input_shape.width
    crops = {"min_crop": settings.min_crop, "max_crop": settings.max_crop}
    keys: dict[str, object] = {key: crop * width // settings.width for key, crop in crops.items() if crop}
    if is_photo(image) and settings.min_crop == settings.max_crop == settings.width:
        keys |= {"max_crop": width * 5 // 4, "flip": 1}
    last = [layer for layer in graph.layers if layer.parameters][-1]
    outputs = "filters" if "filters" in last.keys else "output"
    return {graph.settings.section.line: keys, last.section.line: {outputs: classes}}


def _iterations(settings: Settings, length: float, images: int) -> int:
    """`length` times the template's, but from 4 to 60 epochs, and enough to get past the burn-in."""
    epoch = epoch_length(settings, images)
    wanted = length * (settings.max_batches or math.inf)
    return in_hundreds(max(min(wanted, 60 * epoch), 4 * epoch, 300))
