"""What a new project starts from: a template, and perhaps a model whose weights fill it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pydn.backends.cuda.cards import find_cards
from pydn.backends.reference import Backend
from pydn.data.partners import partners_by_name
from pydn.data.record import Entry
from pydn.errors import PydnError, argument
from pydn.formats.checkpoint_names import PLAIN
from pydn.layers.parameters import Role
from pydn.models.bundled import shipped
from pydn.models.catalog import DETR_BACKBONE
from pydn.models.choice import Choice, cfg_named
from pydn.models.download import fetch
from pydn.models.files import ModelFiles
from pydn.models.finding import bundled_model
from pydn.models.imports import say_license
from pydn.models.origin import project_of
from pydn.network import storage
from pydn.network.classes import carried_values, class_count, predicting_layers
from pydn.network.graph import Graph, Size
from pydn.network.loading import load_graph, load_network
from pydn.tasks import ImageTask, task_of
from pydn.tasks.model import Model, Options
from pydn.vision.boxes import Floats

log = logging.getLogger(__name__)

EFFORTS = ("quick", "full")

_LARGE = "cfg/large-detector.cfg"
_PRETRAINED = ("cfg/pretrained-detector.cfg", "cfg/pretrained-classifier.cfg", "cfg/starter.cfg", _LARGE)
_CONTRADICTIONS = (("pretrained", "scratch"), ("from_", "scratch"), ("from_", "template"))
_QUIET = 0.1  # of a fresh predictor's usual weights, so that a head starts from its anchors and biases


@dataclass(frozen=True)
class Wanted:
    """What the user asks of a new project's model."""

    template: str | None = None
    from_: str | None = None  # a name in the catalogue, a project's folder, a stem or a model's file
    pretrained: bool = False
    scratch: bool = False
    effort: str | None = None
    size: Size | None = None
    any_way_up: bool = False  # as images from the air or from a microscope are

    def __post_init__(self) -> None:
        for one, other in _CONTRADICTIONS:
            if getattr(self, one) and getattr(self, other):
                raise PydnError(f"{argument(one, None)} and {argument(other, None)} contradict each other")
        if self.effort not in (None, *EFFORTS):
            raise PydnError(f"{argument('effort', None)} is {' or '.join(EFFORTS)}, not {self.effort}")

    @cached_property
    def is_full(self) -> bool:
        """Whether the effort is full. By default a GPU makes it so, unless a template is named."""
        if self.effort is None and self.template is None and find_spec("cupy"):
            with suppress(PydnError):
                return bool(find_cards())
        return self.effort == "full"

    @cached_property
    def model(self) -> ModelFiles | None:
        """The files of the model to start from, which are downloaded if need be."""
        if self.from_ is None:
            return None
        is_weights = Path(self.from_).suffix.lower() == PLAIN
        return (Choice(weights=self.from_) if is_weights else Choice(model=self.from_)).files()


class Start(NamedTuple):
    template: Path
    origin: str = "scratch"
    source: Graph | None = None  # whose values fill the template
    names: Sequence[str] = ()  # of the source's classes, if it has the project's task
    recipe: Path | None = None  # for a model that the user has named, whose own schedule is of no use

    @property
    def is_large(self) -> bool:
        return self.template == shipped(_LARGE)


def choose_start(task: ImageTask, wanted: Wanted, image_size: Floats) -> Start:
    """The model that was named, or else the network that suits the task, the effort and a typical image."""
    if wanted.model:
        model = _loaded(wanted.model, quiet=False)
        names = model.names if model.has_classes else ()
        recipe = shipped(f"cfg/pretrained-{task.noun}.cfg")
        say_license(wanted.model.named, model.graph.settings.license)
        origin = str(wanted.model.source or wanted.model.weights)
        return Start(wanted.model.cfg, origin, model.graph, names, recipe)
    is_free = not (wanted.template or wanted.pretrained or wanted.scratch)
    if is_free and wanted.is_full and task.has_large_network:
        try:
            return _large_start()
        except PydnError as error:
            log.warning("The smaller, bundled network stands in for ResNet-50: %s.", error.cause)
    return _from_template(task, wanted, image_size)


def trained_images(wanted: Wanted) -> Iterator[tuple[Path, Entry]]:
    """The images that the model to start from was trained on, if it is a project's and that knows them."""
    project = project_of(wanted.model.weights) if wanted.model and wanted.model.weights else None
    if project and (home := project.data.home):
        yield from ((home.place(entry.path), entry) for entry in home.entries if entry.is_trained)


def known_classes(former: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """For each of these classes that is among the `former` by name, its number there."""
    partners = partners_by_name(names, former)
    return {class_id: partner for class_id, partner in enumerate(partners) if partner is not None}


def write_pretrained(cfg: Path, source: Graph, known: dict[int, int], path: Path) -> None:
    """Write whole weights for a project's cfg, so that darknet can start from them too.

    The layers that predict keep their outputs for boxes and for the `known` classes. A network on another
    task's backbone keeps the layers that the two share.
    """
    graph, backend = load_graph(cfg), Backend()
    storage.assign(graph, {}, backend, seed=0)
    for layer in predicting_layers(graph) if graph.detectors else ():
        for parameter in layer.parameters:
            parameter.value *= _QUIET if parameter.role is Role.WEIGHT else 1

    if task_of(graph) is task_of(source):
        origins = [known.get(class_id) for class_id in range(class_count(graph))]
        storage.assign(graph, carried_values(source, graph, origins), backend, seed=0)
    else:
        for layer, source_layer in zip(graph.layers, source.layers, strict=False):
            if type(layer) is not type(source_layer):
                break
            for new, old in zip(layer.parameters, source_layer.parameters, strict=True):
                new.value = old.value
    storage.save(graph, backend, 0, path)


def _from_template(task: ImageTask, wanted: Wanted, image_size: Floats) -> Start:
    """Only pydn's own networks can start pretrained, and those that are made for it must."""
    if wanted.template is None:
        is_pretrained = wanted.pretrained or (not wanted.scratch and task.suits_pretraining(image_size))
        template = shipped(f"cfg/{'pretrained' if is_pretrained else 'small'}-{task.noun}.cfg")
    else:
        template = cfg_named(wanted.template)
        is_pretrained = template.resolve() in (shipped(name).resolve() for name in _PRETRAINED)
    if wanted.pretrained and not is_pretrained:
        cause = f"{argument('pretrained')} has weights only for pydn's own network"
        fix = f"To start from this network's own, name it with {argument('from_', None)} in place of both."
        raise PydnError(cause, path=template, fix=fix)
    if wanted.scratch and is_pretrained:
        cause = f"this template freezes its first layers, so {argument('scratch')} cannot train it"
        raise PydnError(cause, path=template)
    if not is_pretrained:
        return Start(template)
    if template.resolve() == shipped(_LARGE).resolve():
        return _large_start()
    starter = _loaded(bundled_model())
    names = starter.names if task_of(starter.graph) is task else ()
    return Start(template, "the bundled weights", starter.graph, names)


def _large_start() -> Start:
    return Start(shipped(_LARGE), "DETR's ResNet-50", _loaded(fetch(DETR_BACKBONE)).graph)


def _loaded(files: ModelFiles, quiet: bool = True) -> Model:
    return Model(load_network(files.cfg, files.weights, Backend(), quiet=quiet), files, Options()).trained()
