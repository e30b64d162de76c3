"""A model, ready for a task: its files loaded on a device, with its class names."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydn.errors import PydnError
from pydn.formats.conventions import CONVENTIONS, Conventions
from pydn.formats.dialect import ALEXEYAB, Dialect, Fork
from pydn.models.files import ModelFiles
from pydn.models.finding import weights_beside
from pydn.models.migration import with_former_network
from pydn.models.names import checked_names, guessed_names, own_names
from pydn.models.thresholds import best_threshold
from pydn.network.graph import Graph, Size
from pydn.network.loading import load_graph, load_network
from pydn.network.network import Network
from pydn.network.team import ALONE, Team
from pydn.tasks import ImageTask, Task, task_of
from pydn.tasks.devices import Hardware
from pydn.vision.images import DEFAULT_READER, ImageReader
from pydn.wording import counted

log = logging.getLogger(__name__)

DARKNETS_THRESH = 0.25


@dataclass(frozen=True)
class Options:
    """How to load a model."""

    hardware: Hardware = Hardware()  # noqa: RUF009 (it is frozen)
    size: Size | None = None  # in place of the cfg's
    dialect: Dialect | None = None  # in place of the detected one
    force: bool = False  # accept weights that are too long, and outputs that are inputs
    reader: ImageReader = DEFAULT_READER
    team: Team = ALONE

    @property
    def fork(self) -> Fork:
        """Whose commands to follow: those of the dialect that is asked for, never of one that is detected."""
        return (self.dialect or ALEXEYAB).name

    @property
    def conventions(self) -> Conventions:
        return CONVENTIONS[self.fork]


@dataclass
class Model:
    """A network with the files and the options that it was loaded from."""

    network: Network
    files: ModelFiles
    options: Options
    given_names: Sequence[str] | None = None

    @property
    def graph(self) -> Graph:
        return self.network.graph

    @property
    def reader(self) -> ImageReader:
        return self.options.reader

    @property
    def task(self) -> Task:
        return task_of(self.graph)

    @property
    def has_classes(self) -> bool:
        """Whether it is a detector or a classifier, and not a text model or, say, a maker of pictures."""
        try:
            return isinstance(self.task, ImageTask) and self.classes > 0
        except PydnError:
            return False

    @property
    def path(self) -> Path:
        """The file that messages call it by."""
        return self.files.source or self.files.weights or self.files.cfg

    @property
    def classes(self) -> int:
        """How many classes or symbols it tells apart."""
        return self.task.classes(self.graph)

    @cached_property
    def own_names(self) -> list[str] | None:
        """The class names that were given or that belong to its files, or None if there are none."""
        if self.given_names is not None:
            return [str(name) for name in checked_names(self.given_names, self.classes)]
        return own_names(self.files, self.classes)

    @cached_property
    def names(self) -> list[str]:
        """A name for each class. Where it has none of its own, they are guessed, with a notice."""
        names = self.own_names or guessed_names(self.files, self.classes)
        data = self.files.data
        if self.files.names and data and data.classes not in (None, len(names)):
            log.warning("%s says classes=%s, but the cfg has %d.", data.path, data.classes, len(names))
        return names

    @cached_property
    def thresh(self) -> float:
        """A detector's threshold where none is asked for: the best one of its weights, or else darknet's."""
        best = best_threshold(self.files.weights, self.network) if self.files.weights else None
        if best is None:
            return DARKNETS_THRESH
        log.info("Threshold: %g, the model's own.", best)
        return best

    def ready_for(self, task: Task) -> "Model":
        """Return the model if it is trained and can do this task, or else raise an error."""
        with self.files.blaming_source():
            task.classes(self.graph)
        return self.trained()

    def trained(self, layers: int | None = None) -> "Model":
        """Return the model, unless one of its first `layers` layers, or of all, has its initial values."""
        first = min(self.network.fresh_layers, default=None)
        cfg = self.files.cfg
        weights = self.files.weights
        if first is None or (layers is not None and first >= layers):
            return self
        if weights:
            fix = "It is a backbone to train from, not a finished model, or else it was cut short."
            cause = f"this file holds only the first {counted(first, 'layer')} of {cfg}"
            raise PydnError(cause, path=weights, fix=fix)
        fix = "Load it with weights, or train it."
        if beside := weights_beside(cfg):
            fix = f"Load it with the weights beside it, {beside}."
        raise PydnError("this network has random weights: none were loaded or trained", path=cfg, fix=fix)


def graph_in(cfg: Path, options: Options) -> Graph:
    """A cfg's graph, for finding its task before the model is loaded. Loading will give the notices."""
    return load_graph(cfg, size=options.size, dialect=options.dialect, quiet=True)


def load_model(
    files: ModelFiles,
    options: Options,
    *,
    seed: int | None = None,
    fine_tune: bool = False,
    trains: bool = False,
    passes: float = math.inf,
    timed: bool = False,
) -> Model:
    """Load a model on the device that the options choose.

    `fine_tune` accepts weights for other classes. `trains`, `passes` and `timed` describe the work, by which
    the device `auto` is chosen.
    """
    files = with_former_network(files)
    with files.blaming_source():
        network = load_network(
            files.cfg,
            files.weights,
            lambda graph: options.hardware.backend(graph, options.team, passes, trains, timed),
            size=options.size,
            dialect=options.dialect,
            seed=seed,
            force=options.force,
            fine_tune=fine_tune,
            quiet=files.source is not None,
        )
    network.team = options.team
    return Model(network, files, options)
