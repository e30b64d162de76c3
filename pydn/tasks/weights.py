"""darknet's tools for a weights file: cutting, averaging, editing and showing it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydn.errors import PydnError, argument
from pydn.files.writing import Guard, replacing, replacing_together
from pydn.models.files import ModelFiles
from pydn.models.foreign import check_weights_name
from pydn.models.origin import cfg_of
from pydn.network import storage, surgery
from pydn.network.cfg_edits import Edits, edited
from pydn.network.graph import Graph
from pydn.tasks.model import Model, Options, graph_in, load_model
from pydn.vision.filter_sheets import filter_sheet
from pydn.vision.images import write_image
from pydn.wording import counted

log = logging.getLogger(__name__)


def load_on_host(files: ModelFiles, options: Options, *, fine_tune: bool = False) -> Model:
    """Load a model for work that computes nothing, and so needs no kernels."""
    hardware = replace(options.hardware, device="numpy")
    return load_model(files, replace(options, hardware=hardware), seed=0, fine_tune=fine_tune)


def cut(cfg: Path, weights: Path, layers: int, out: Path, options: Options) -> None:
    """Write the first `layers` layers. Past those, the weights may be for other classes or other layers."""
    _checked(out, options, cfg, weights)
    try:
        model = load_on_host(ModelFiles(cfg, weights), options, fine_tune=True)
    except PydnError:
        # Only its size says whether a file fits a cfg, so the weights' own cfg must vouch for the layers.
        own_cfg = cfg_of(weights)
        if own_cfg is None or _shapes(own_cfg, layers, options) != _shapes(cfg, layers, options):
            raise
        log.info("The weights are read with %s, whose first layers are the same.", own_cfg)
        model = load_on_host(ModelFiles(own_cfg, weights), options, fine_tune=True)
    fitting = min(model.network.fresh_layers, default=layers)
    if fitting < layers:
        cause = f"this file holds only the first {counted(fitting, 'layer')} of {cfg}"
        raise PydnError(cause, path=weights, fix=f"Keep at most {fitting}.")
    _save(model, out, seen=0, layers=layers)


def average(cfg: Path, inputs: Sequence[Path], out: Path, options: Options) -> None:
    """Write the mean of several weights files of one network."""
    fix = f"The file to write comes before the files to average. Add {argument('force')} to replace it."
    _checked(out, options, cfg, *inputs).check(out, must_be_new=fix)
    first = load_on_host(ModelFiles(cfg, inputs[0]), options).trained()
    layout = first.graph.dialect.layout

    def load_alike(weights: Path) -> Graph:
        graph = load_on_host(ModelFiles(cfg, weights), options).trained().graph
        if replace(graph.dialect.layout, version=layout.version) != layout:
            cause = f"this file is not laid out as {inputs[0]} is: another fork saved it"
            raise PydnError(cause, path=weights)
        return graph

    surgery.average(first.graph, map(load_alike, inputs[1:]))
    _save(first, out, first.network.seen)


def edit(model: Model, change: Callable[[Graph], Edits | None], name: str, out: Path) -> None:
    """Change a model and write its weights. A change that needs another cfg gets one beside them."""
    guard = _checked(out, model.options, *model.files.paths)
    edits = change(model.trained().graph)
    if edits is None:
        _save(model, out, model.network.seen)
        return
    cfg = guard.check(out.with_suffix(".cfg"))
    text = edited(model.graph, edits, f"as `pydn {name}` changed it")
    with replacing_together([out, cfg]):
        _save(model, out, model.network.seen)
        log.info("Saving their cfg to %s", cfg)
        with replacing(cfg) as file:
            file.write(text.encode())


def draw_filters(graph: Graph, folder: Path) -> Iterator[Path]:
    """Write a sheet of each convolution's filters, and give its path."""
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


def _shapes(cfg: Path, layers: int, options: Options) -> list[tuple[int, ...]]:
    """The shape of each array that the first layers of a cfg store."""
    first_layers = graph_in(cfg, options).layers[:layers]
    return [parameter.shape for layer in first_layers for parameter in layer.parameters]


def _checked(out: Path, options: Options, *inputs: Path | None) -> Guard:
    check_weights_name(out)
    guard = Guard(*inputs, force=options.force)
    guard.check(out)
    return guard


def _save(model: Model, out: Path, seen: int, layers: int | None = None) -> None:
    log.info("Saving weights to %s", out)
    storage.save(model.graph, model.network.backend, seen, out, layers)
