"""What a new project starts from: a template, a model's weights, and none of an older project's."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.backends.reference import Backend
from pydn.data.data_file import read_data
from pydn.errors import PydnError, argument
from pydn.files.reading import exists, identity
from pydn.formats.checkpoint_names import PLAIN, run_files
from pydn.layers.parameters import Role
from pydn.models.bundled import shipped
from pydn.models.catalog import DETR_BACKBONE
from pydn.models.choice import Choice, cfg_named
from pydn.models.download import fetch
from pydn.models.files import ModelFiles
from pydn.models.finding import bundled_model
from pydn.models.project_folder import pretrained_path
from pydn.network import storage
from pydn.network.classes import carried_values, class_count
from pydn.network.graph import Graph
from pydn.network.loading import load_graph, load_network
from pydn.tasks.model import Model, Options
from pydn.training.runs import holding, set_run_aside

log = logging.getLogger(__name__)

_LARGE = "cfg/large-detector.cfg"
_PRETRAINED = ("cfg/pretrained-detector.cfg", "cfg/pretrained-classifier.cfg", "cfg/starter.cfg", _LARGE)
_RELATIVE_RATE = 0.025  # Adam's step, as a share of a typical weight
_QUIET = 0.1  # of a fresh predictor's usual weights, so that a head starts from its anchors and biases


class Start(NamedTuple):
    template: Path
    origin: str = "scratch"
    source: Graph | None = None  # whose values fill the template
    names: Sequence[str] = ()  # of the source's classes, if it has the project's task
    recipe: Path | None = None  # for a model that the user has named, whose own schedule is of no use

    @property
    def is_large(self) -> bool:
        return self.template == shipped(_LARGE)


def from_template(named: str | None, pretrained: bool | None, task: str, suits: bool) -> Start:
    """Unless the user has said whether it starts pretrained, that is as it `suits`."""
    if named is None:
        fits = suits if pretrained is None else pretrained
        template = shipped(f"cfg/{'pretrained' if fits else 'small'}-{task}.cfg")
    else:
        template = cfg_named(named)
        fits = template.resolve() in (shipped(name).resolve() for name in _PRETRAINED)
    if pretrained and not fits:
        cause = f"{argument('pretrained')} has weights only for pydn's own network"
        fix = f"To start from this network's own, name it with {argument('from_', None)} in place of both."
        raise PydnError(cause, path=template, fix=fix)
    if fits and pretrained is False:
        cause = f"this template freezes its first layers, so {argument('scratch')} cannot train it"
        raise PydnError(cause, path=template)
    if not fits:
        return Start(template)
    if template.resolve() == shipped(_LARGE).resolve():
        return _large_detector()
    starter = _loaded(bundled_model())
    return Start(template, "the bundled weights", starter.graph, starter.names if task == "detector" else ())


def best_detector() -> Start:
    """The large network if its weights can be had, or else the bundled one."""
    try:
        return _large_detector()
    except PydnError as error:
        log.warning("The smaller, bundled network stands in for ResNet-50: %s.", error.cause)
        return from_template(None, pretrained=True, task="detector", suits=True)


def _large_detector() -> Start:
    return Start(shipped(_LARGE), "DETR's ResNet-50", _loaded(fetch(DETR_BACKBONE)).graph)


def from_model(named: str, task: str) -> Start:
    """A name in the catalogue, a project's folder, a stem, a cfg or weights."""
    files = (Choice(weights=named) if Path(named).suffix.lower() == PLAIN else Choice(model=named)).files()
    model = _loaded(files, quiet=False)
    names = model.names if model.has_classes else ()
    return Start(files.cfg, str(files.weights), model.graph, names, shipped(f"cfg/pretrained-{task}.cfg"))


def _loaded(files: ModelFiles, quiet: bool = True) -> Model:
    return Model(load_network(files.cfg, files.weights, Backend(), quiet=quiet), files, Options()).trained()


def fitting_rate(source: Graph) -> float:
    """Adam's steps are as long as its rate, whatever the weights, which differ tenfold between models.

    Layers that are frozen, or slowed by a rate of their own, have no say.
    """
    layers = [layer for layer in source.layers[source.last_frozen() + 1 :] if layer.learning_rate >= 1]
    parameters = [parameter for layer in layers for parameter in layer.parameters] or source.parameters
    spreads = [parameter.value.std() for parameter in parameters if parameter.role is Role.WEIGHT]
    return float(f"{_RELATIVE_RATE * np.median(spreads):.2g}")


def known_classes(former: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """For each of these classes that is among the `former` by name, its number there."""
    numbers = {name.casefold(): number for number, name in enumerate(former)}
    return {own: numbers[name.casefold()] for own, name in enumerate(names) if name.casefold() in numbers}


def write_pretrained(cfg: Path, source: Graph, known: dict[int, int]) -> None:
    """Whole weights for a project's cfg, so that darknet can start from them too.

    The layers that predict keep their outputs for boxes and for the `known` classes. A network on
    another kind's backbone keeps the layers that the two share.
    """
    graph, backend = load_graph(cfg), Backend()
    storage.assign(graph, {}, backend, seed=0)
    for head in graph.detectors:
        for parameter in graph.layers[head.sources[0]].parameters:
            parameter.value *= _QUIET if parameter.role is Role.WEIGHT else 1

    if bool(graph.detectors) == bool(source.detectors):
        origins = [known.get(class_id) for class_id in range(class_count(graph))]
        storage.assign(graph, carried_values(source, graph, origins), backend, seed=0)
    else:
        for own, other in zip(graph.layers, source.layers, strict=False):
            if type(own) is not type(other):
                break
            for new, old in zip(own.parameters, other.parameters, strict=True):
                new.value = old.value
    storage.save(graph, backend, 0, pretrained_path(cfg))


@contextmanager
def replacing_model(cfg: Path, backup: Path) -> Iterator[None]:
    """Around the writing of a project's files: sets aside all weights that were made for an earlier cfg.

    They would load under other anchors and another size, and give wrong results.
    """
    folder, earlier = cfg.parent, backup
    with suppress(PydnError):  # there may be no earlier .data file, or no usable one
        earlier = read_data(cfg.with_suffix(".data"), is_project=True).folder("backup")
    unusual = [pretrained_path(cfg), cfg.with_suffix(PLAIN), backup / (cfg.stem + PLAIN)]
    others = [*filter(exists, unusual), *run_files(folder, cfg)]
    if exists(earlier) and identity(earlier) != identity(backup):
        with holding(earlier):
            set_run_aside(cfg, earlier, folder, others)
    with holding(backup):
        set_run_aside(cfg, backup, folder, list(filter(exists, others)))
        yield
