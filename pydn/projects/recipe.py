"""A new project's model: a template that its task fills in, and the weights that it starts from."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydn.backends.reference import Backend
from pydn.data.dataset import Dataset
from pydn.data.home import STAMP
from pydn.files.change import Change
from pydn.models.project_folder import pretrained_path
from pydn.network.cfg_edits import Edits, edited, merged
from pydn.network.graph import Graph
from pydn.network.network import Network
from pydn.network.norms import lacking_norms, restore_norms
from pydn.projects.mirroring import sided_classes
from pydn.projects.start import Start, Wanted, choose_start, known_classes, write_pretrained
from pydn.tasks import ImageTask, task_of_labels
from pydn.tasks.templates import Filled, ImageSizes, schedule_edits
from pydn.tasks.tuning import tuning_edits
from pydn.vision.fitting import fit
from pydn.vision.images import read_image
from pydn.wording import counted, some_of

log = logging.getLogger(__name__)

_FULL_EFFORT = 4  # times the iterations, but for the large network, whose own schedule is for that
_IMAGES_MEASURED = 32
_IMAGES_FOR_NORMS = 8


class Recipe(NamedTuple):
    task: ImageTask
    start: Start
    filled: Filled
    effort: int  # times the iterations, and the patience
    any_way_up: bool

    @property
    def iterations(self) -> int:
        return self.effort * self.filled.iterations


def make_recipe(dataset: Dataset, wanted: Wanted) -> Recipe:
    """Choose the network, its size and its schedule for a set's training images."""
    task, train = task_of_labels(dataset), dataset.on("train")
    images = ImageSizes.of(_some_images(train, _IMAGES_MEASURED))
    start = choose_start(task, wanted, images.typical)
    filled = task.fill_in(start.template, start.recipe, train, images, wanted.size)
    if start.source and start.recipe:
        norms = _restored_norms(start.source, filled.graph, train)
        tuning = tuning_edits(start.source)  # after the norms, which change the size of the weights
        filled = filled._replace(edits=merged(filled.edits, merged(norms, tuning)))
    is_longer = wanted.is_full and not start.is_large
    return Recipe(task, start, filled, _FULL_EFFORT if is_longer else 1, wanted.any_way_up)


def stage_model(change: Change, cfg: Path, recipe: Recipe, dataset: Dataset) -> None:
    """Add the cfg and the starting weights to a change."""
    staged = change.write(cfg, _cfg_text(recipe, dataset.on("train")).encode())
    source = recipe.start.source
    if source:
        known = known_classes(recipe.start.names, dataset.names)
        if known:
            log.info("Classes that the model knows already: %s.", some_of([dataset.names[i] for i in known]))
        write_pretrained(staged, source, known, change.staged(pretrained_path(cfg)))


def _restored_norms(source: Graph, template: Graph, train: Dataset) -> Edits:
    """Give a model that was exported without batch norm one again, from some images at the project's size."""
    layers = lacking_norms(source)
    if not layers:
        return {}
    paths = _some_images(train, _IMAGES_FOR_NORMS)
    log.info("The model has no batch norm, so it gets one from %s.", counted(len(paths), "image"))
    height, width, channels, _ = template.input_shape
    images = (fit(read_image(path), width, height, channels, "stretch").pixels for path in paths)
    return restore_norms(Network(source, Backend()), layers, images)


def _some_images(train: Dataset, count: int) -> Sequence[Path]:
    """About so many, spread over the set."""
    return train.images[:: max(len(train.images) // count, 1)]


def _cfg_text(recipe: Recipe, train: Dataset) -> str:
    graph, edits = recipe.filled.graph, recipe.filled.edits
    net = graph.settings.section.line
    keys = schedule_edits(graph, recipe.filled.settings, recipe.iterations) | edits.get(net, {})
    if patience := recipe.filled.settings.patience:
        keys["patience"] = recipe.effort * patience
    mirrors = keys.get("flip", graph.settings.flip)
    if mirrors and (sided := sided_classes(train)):
        log.info("Left and right differ for %s, so training will not mirror: flip=0.", some_of(sided))
        mirrors = keys["flip"] = 0
    if recipe.any_way_up:
        keys |= {"quarter_turns": 1, "vertical_flip": int(bool(mirrors))}  # a flip is a turned mirror image
    return edited(graph, edits | {net: keys}, STAMP)
