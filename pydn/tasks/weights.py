"""darknet's tools for a weights file: cutting, averaging, editing and showing it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pydn.errors import PydnError, argument
from pydn.files.kinds import Kind, kind_of
from pydn.files.writing import Guard, replacing, replacing_together
from pydn.models.files import ModelFiles
from pydn.network import storage, surgery
from pydn.network.cfg_edits import Edits, edited
from pydn.network.graph import Graph
from pydn.tasks.model import Model, Options, load_model
from pydn.vision.filter_sheets import filter_sheet
from pydn.vision.images import write_image

log = logging.getLogger(__name__)


def load_on_host(files: ModelFiles, options: Options) -> Model:
    """For work that computes nothing, and so needs no kernels."""
    return load_model(files, replace(options, hardware=replace(options.hardware, device="numpy")), seed=0)


def cut(model: Model, layers: int, out: Path) -> None:
    _checked(out, model.options, *model.files.paths)
    _save(model.trained(layers), out, seen=0, layers=layers)


def average(cfg: Path, inputs: Sequence[Path], out: Path, options: Options) -> None:
    fix = f"The file to write comes before the files to average. Add {argument('force')} to replace it."
    _checked(out, options, cfg, *inputs).check(out, must_be_new=fix)
    first = load_on_host(ModelFiles(cfg, inputs[0]), options).trained()
    layout = first.graph.dialect.layout

    def alike(weights: Path) -> Graph:
        graph = load_on_host(ModelFiles(cfg, weights), options).trained().graph
        if replace(graph.dialect.layout, version=layout.version) != layout:
            cause = f"this file is not laid out as {inputs[0]} is: another fork saved it"
            raise PydnError(cause, path=weights)
        return graph

    surgery.average(first.graph, map(alike, inputs[1:]))
    _save(first, out, first.network.seen)


def edit(model: Model, change: Callable[[Graph], Edits | None], name: str, out: Path) -> None:
    """A change that needs another cfg gets one beside its weights."""
    guard = _checked(out, model.options, *model.files.paths)
    if (edits := change(model.trained().graph)) is None:
        _save(model, out, model.network.seen)
        return
    cfg = guard.check(out.with_suffix(".cfg"))
    text = edited(model.graph, edits, f"as `pydn {name}` changed it")
    with replacing_together([out, cfg]):
        _save(model, out, model.network.seen)
        log.info("Saving their cfg to %s", cfg)
        with replacing(cfg) as file:
            file.write(text.encode())


def statistics(graph: Graph) -> Iterator[str]:
    for layer, projection in surgery.projections_of(graph):
        yield str(layer).capitalize()
        scales = [projection.norm.scale] if projection.norm else []
        for parameter in (*scales, projection.bias, projection.weights):
            values = parameter.value.astype(np.float64)
            root = np.sqrt(np.mean(values**2))  # which darknet calls MSE
            figures = f"MSE: {root:f}, Mean: {values.mean():f}, Variance: {values.var():f}"
            yield f"{parameter.name.capitalize()} {figures}"
        yield ""


def filter_lines(graph: Graph, index: int) -> Iterator[str]:
    layer = graph.layers[index]
    if not (projections := layer.projections(graph.dialect.layout)):
        raise layer.section.error(f"{layer} has no filters")
    for projection in projections:
        for values in projection.weights.value:
            yield "".join(f"{value:g} " for value in values.ravel().tolist())


def draw_filters(graph: Graph, folder: Path) -> Iterator[Path]:
    drawn: Counter[int] = Counter()
    for layer, projection in surgery.projections_of(graph):
        if projection.weights.value.ndim == 4:
            number = f"{layer.index}.{drawn[layer.index]}" if drawn[layer.index] else layer.index
            path = folder / f"Layer {number}.png"
            write_image(path, filter_sheet(projection.weights.value))
            yield path
            drawn[layer.index] += 1
    if not drawn:
        raise PydnError("this network has no convolutions", path=graph.path)


def _checked(out: Path, options: Options, *inputs: Path | None) -> Guard:
    if kind_of(out) not in (None, Kind.WEIGHTS):
        raise PydnError("the weights to write need another name", path=out, fix="End it with .weights.")
    (guard := Guard(*inputs, force=options.force)).check(out)
    return guard


def _save(model: Model, out: Path, seen: int, layers: int | None = None) -> None:
    log.info("Saving weights to %s", out)
    storage.save(model.graph, model.network.backend, seen, out, layers)
