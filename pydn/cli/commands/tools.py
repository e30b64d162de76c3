"""darknet's commands that edit or show a weights file. Their arguments come in darknet's order."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import Command, command, option
from pydn.cli.support.loading import loading_flags
from pydn.errors import PydnError
from pydn.models.choice import cfg_named
from pydn.models.files import ModelFiles
from pydn.models.finding import find_weights
from pydn.network import surgery
from pydn.network.cfg_edits import Edits
from pydn.network.graph import Graph
from pydn.tasks import weights
from pydn.tasks.model import Options, graph_in
from pydn.wording import counted


@command("partial", loading_flags)
def partial(words: Sequence[str], options: Options) -> None:
    """CFG WEIGHTS OUT N

    Keep the first N layers, as a backbone to train from.
    """
    _expect(words, "CFG WEIGHTS OUT N")
    cfg = cfg_named(words[0])
    layers = _layer_number(words[3], 1, len(graph_in(cfg, options).layers))
    weights.cut(cfg, find_weights(words[1]), layers, Path(words[2]), options)


@command("average", loading_flags)
def average(words: Sequence[str], options: Options) -> None:
    """CFG OUT WEIGHTS WEIGHTS...

    Average several checkpoints of one network.
    """
    if len(words) < 4:
        raise PydnError("this command takes CFG, then OUT, then at least two weights files")
    weights.average(cfg_named(words[0]), list(map(find_weights, words[2:])), Path(words[1]), options)


def _editing(name: str, change: Callable[[Graph], Edits | None], description: str) -> Command:
    """Make a command that changes a model's weights."""

    def run(words: Sequence[str], options: Options) -> None:
        _expect(words, "CFG WEIGHTS OUT")
        model = weights.load_on_host(ModelFiles(cfg_named(words[0]), find_weights(words[1])), options)
        weights.edit(model, change, name, Path(words[2]))

    run.__doc__ = f"CFG WEIGHTS OUT\n\n{description}"
    return command(name, loading_flags)(run)


denormalize = _editing(
    "denormalize", surgery.remove_norms, "Fold batch norm away, and write a cfg without it."
)
normalize = _editing(
    "normalize", surgery.add_norms, "Add batch norm that does nothing yet, and write its cfg."
)
reset = _editing(
    "reset", surgery.reset_norms, "Fold batch norm away, but keep its place: the cfg still fits."
)
rgbgr = _editing("rgbgr", surgery.swap_red_and_blue, "Swap the red and blue of a network's input.")
rescale = _editing(
    "rescale", surgery.rescale, "Make a network for pixels from -1 to 1 take them from 0 to 1."
)


@command("statistics", loading_flags)
def statistics(words: Sequence[str], options: Options) -> None:
    """MODEL [WEIGHTS]

    Print the mean and spread of each layer's weights.
    """
    for layer, projection in surgery.projections_of(_named(words, options)):
        console.result(str(layer).capitalize())
        scales = [projection.norm.scale] if projection.norm else []
        for parameter in (*scales, projection.bias, projection.weights):
            values = parameter.value.astype(np.float64)
            root = np.sqrt(np.mean(values**2))  # which darknet calls MSE
            figures = f"MSE: {root:f}, Mean: {values.mean():f}, Variance: {values.var():f}"
            console.result(f"{parameter.name.capitalize()} {figures}")
        console.result("")


@command("print", loading_flags)
def print_(words: Sequence[str], options: Options) -> None:
    """MODEL [WEIGHTS] N

    Print layer N's weights, a filter on each line.
    """
    if len(words) < 2:
        raise PydnError("this command takes a model, then the number of a layer")
    graph = _named(words[:-1], options)
    layer = graph.layers[_layer_number(words[-1], 0, len(graph.layers) - 1)]
    projections = layer.projections(graph.dialect.layout)
    if not projections:
        raise layer.section.error(f"{layer} has no filters")
    for projection in projections:
        for values in projection.weights.value:
            console.result("".join(f"{value:g} " for value in values.ravel().tolist()))


@command("visualize", option("-prefix DIR", Path, "Write into this folder.", Path()), loading_flags)
def visualize(words: Sequence[str], options: Options, prefix: Path) -> None:
    """MODEL [WEIGHTS]

    Draw the filters of each convolution, as `Layer 0.png` and so on.
    """
    console.results(map(str, weights.draw_filters(_named(words, options), prefix)))


def _expect(words: Sequence[str], usage: str) -> None:
    if len(words) != len(usage.split()):
        raise PydnError(f"this command takes {usage}, but it has {counted(len(words), 'argument')}")


def _named(words: Sequence[str], options: Options) -> Graph:
    return weights.load_on_host(Arguments.alone(words).files(), options).trained().graph


def _layer_number(word: str, least: int, most: int) -> int:
    if not (word.isdecimal() and least <= int(word) <= most):
        fix = "`pydn ops CFG` lists the layers."
        raise PydnError(f"N must be from {least} to {most}, not {word}", fix=fix)
    return int(word)
