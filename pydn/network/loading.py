"""Loading a network: which dialect a cfg and its weights are in, and whether they belong together."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydn.backends.memory import require_memory
from pydn.backends.reference import Backend
from pydn.errors import PydnError, argument
from pydn.formats.dialect import ALEXEYAB, DIALECTS, PJREDDIE, Dialect, Fork, Layout
from pydn.formats.weights import open_weights
from pydn.network import storage
from pydn.network.graph import Blueprint, Graph, Size, build_graph, read_blueprint
from pydn.network.network import Network
from pydn.network.weights_match import Build, match_file, readings

log = logging.getLogger(__name__)


def load_graph(
    cfg: Path, *, size: Size | None = None, dialect: Dialect | None = None, quiet: bool = False
) -> Graph:
    """A network's structure alone, without values. `quiet` leaves its notices to a later loading."""
    blueprint = read_blueprint(cfg)
    _give([] if quiet else blueprint.notices)
    build = _builder(blueprint, size)
    graph = build(dialect or _choose_dialect(_evidence(build), None)[0])
    _give([] if quiet else graph.notices)
    return graph


def load_network(
    cfg: Path,
    weights: Path | None,
    backend: Backend | Callable[[Graph], Backend],
    *,
    size: Size | None = None,
    dialect: Dialect | None = None,
    seed: int | None = None,
    force: bool = False,
    fine_tune: bool = False,
    quiet: bool = False,
) -> Network:
    """`force` accepts weights that are longer than the cfg needs, and `fine_tune` those for other classes.

    The backend may be a function that chooses one for the graph. `quiet` does not say the dialect.
    """
    blueprint = read_blueprint(cfg)
    _give(blueprint.notices)
    file = open_weights(weights) if weights else None
    build = _builder(blueprint, size)
    evidence = _evidence(build)

    def choose(header: Fork | None) -> tuple[Dialect, str]:
        return (dialect, "as asked") if dialect else _choose_dialect(evidence, header)

    chosen, reason = choose(file.header.fork if file else None)
    graph, match = build(chosen), None
    backend = backend if isinstance(backend, Backend) else backend(graph)
    _require_room(graph, backend)
    if file:
        if size and any(layer.fixed_size for layer in graph.layers):
            # The weights are for the cfg's own size, and this names the layer that cannot take another.
            Graph(blueprint, chosen).shapes_for(graph.input_shape)
        candidates = list(readings(file, build, chosen, insist=dialect is not None))
        match = match_file(file, candidates, force=force, fine_tune=fine_tune)
        layout = replace(match.reading.layout, adam_moments=False)
        if not all(map(match.fills, graph.layers)) or match.reading.padding:
            # A backbone or a port's file says how it is stored, not how the model should train and be saved.
            chosen, reason = choose(None)
            layout = _with_room_for(layout, chosen.layout)
        elif file.header.fork not in (None, chosen.name) and not dialect:
            message = "%s was last saved by %s's darknet, but %s. If results look wrong, try %s."
            log.warning(message, file.path, file.header.fork, reason, argument("dialect", file.header.fork))
        graph = build(replace(chosen, layout=layout))

    if not quiet:
        log.info("Dialect: %s (%s).", chosen.name, reason)
    _give(graph.notices)
    for fault in graph.training_faults:
        log.warning("%s Only training needs it.", fault)
    values = replace(match.reading, graph=graph).read(file, match.layers) if file and match else {}
    storage.assign(graph, values, backend, seed)
    unread = [layer for layer in graph.layers if not (match and match.fills(layer))]
    fresh = [layer.index for layer in unread if any(p.given is None for p in layer.parameters)]
    seen = file.header.seen if file and not fresh else 0  # a backbone's count is that of another training
    return Network(graph, backend, seen, seed, fresh)


def _builder(blueprint: Blueprint, size: Size | None) -> Build:
    return cache(lambda dialect: build_graph(blueprint, dialect, size))


def _evidence(build: Build) -> dict[Fork, str]:
    """Some cfgs only build in pjreddie's dialect. One that builds in neither gets the default's error."""
    try:
        return build(ALEXEYAB).fork_evidence()
    except PydnError as error:
        try:
            return build(PJREDDIE).fork_evidence()
        except PydnError:
            raise error from None


def _choose_dialect(evidence: dict[Fork, str], header: Fork | None) -> tuple[Dialect, str]:
    """The cfg outranks the header, which names the last program to save the file and not its trainer."""
    if len(evidence) == 1:
        ((fork, feature),) = evidence.items()
        return DIALECTS[fork], f"the cfg uses {feature}"
    if header:
        return DIALECTS[header], "by the weights' header"
    if evidence:
        return ALEXEYAB, f"the default; the cfg mixes {' and '.join(evidence.values())}"
    return ALEXEYAB, "the default"


def _with_room_for(backbone: Layout, own: Layout) -> Layout:
    """The layout `own`, changed only so that it holds every array of a backbone, in the same shape."""
    return replace(
        own,
        rnn_hidden=backbone.rnn_hidden,
        xnor_groups=backbone.xnor_groups,
        batchnorm_bias=own.batchnorm_bias or backbone.batchnorm_bias,
    )


def _give(notices: Iterable[str]) -> None:
    for notice in notices:
        log.warning("%s", notice)


def _require_room(graph: Graph, backend: Backend) -> None:
    """The weights are held twice, as stored and as packed for the kernels."""
    weights = sum(parameter.size for parameter in graph.parameters)
    sizes = {index: shape.size for index, shape in graph.shapes.items()}
    tensors = max(sum(sizes[i] for i in (*layer.sources, layer.index)) for layer in graph.layers)
    needed = (2 * weights + tensors) * backend.dtype.itemsize
    fix = "Check its width and height." if tensors > weights else "Check its filters and outputs."
    require_memory(needed, backend.memory(), f"this network, at {graph.input_shape},", fix, graph.path)
