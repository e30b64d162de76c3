"""Loading a network: which dialect a cfg and its weights are in, and whether they belong together."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydn.backends.memory import require_memory
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.formats.dialect import ALEXEYAB, DIALECTS, PJREDDIE, Dialect, Fork
from pydn.formats.weights import WeightsFile, open_weights
from pydn.network import storage
from pydn.network.graph import Blueprint, Graph, Size, build_graph, read_blueprint
from pydn.network.network import Network
from pydn.network.storage import Reading

log = logging.getLogger(__name__)

Build = Callable[[Dialect], Graph]


class _Match(NamedTuple):
    reading: Reading
    layers: int  # how many the file covers
    shortfall: PydnError | None = None  # set for a file of the leading layers only


def load_graph(cfg: Path, *, size: Size | None = None, dialect: Dialect | None = None) -> Graph:
    """A network's structure alone, without values."""
    build = _builder(read_blueprint(cfg), size)
    return build(dialect or _choose_dialect(_evidence(build), None)[0])


def load_network(
    cfg: Path,
    weights: Path | None,
    backend: Backend,
    *,
    size: Size | None = None,
    dialect: Dialect | None = None,
    seed: int | None = None,
    force: bool = False,
) -> Network:
    """`force` accepts a weights file that is longer than the cfg needs."""
    blueprint = read_blueprint(cfg)
    file = open_weights(weights) if weights else None
    build = _builder(blueprint, size)
    evidence = _evidence(build)

    def choose(header: Fork | None) -> tuple[Dialect, str]:
        return (dialect, "as asked") if dialect else _choose_dialect(evidence, header)

    chosen, reason = choose(file.header.fork if file else None)
    graph, match = build(chosen), None
    _require_room(graph, backend)
    if file:
        if size and any(layer.fixed_size for layer in graph.layers):
            Graph(blueprint, chosen).shapes_for(graph.input_shape)
        match = _match(file, list(_readings(file, build, chosen, forced=dialect is not None)), force)
        layout = replace(match.reading.layout, adam_moments=False)
        if match.shortfall:
            # A backbone says how it is stored, not how the model built on it should train and be saved.
            chosen, reason = choose(None)
            layout = replace(chosen.layout, rnn_hidden=layout.rnn_hidden, xnor_groups=layout.xnor_groups)
            log.warning(
                "%s holds only the first %d of %d layers.", file.path, match.layers, len(graph.layers)
            )
        elif file.header.fork not in (None, chosen.name) and not dialect:
            message = "%s was last saved by %s's darknet, but %s. If results look wrong, try -dialect %s."
            log.warning(message, file.path, file.header.fork, reason, file.header.fork)
        graph = build(replace(chosen, layout=layout))

    log.info("Dialect: %s (%s).", chosen.name, reason)
    for fault in graph.training_faults:
        log.warning("%s Only training needs it.", fault)
    values = replace(match.reading, graph=graph).read(file, match.layers) if file and match else {}
    storage.assign(graph, values, backend, seed)
    return Network(graph, backend, file.header.seen if file else 0, seed, match.shortfall if match else None)


def _builder(blueprint: Blueprint, size: Size | None) -> Build:
    return cache(lambda dialect: build_graph(blueprint, dialect, size))


def _evidence(build: Build) -> dict[Fork, str]:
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


def _readings(file: WeightsFile, build: Build, dialect: Dialect, *, forced: bool) -> Iterator[Reading]:
    """The ways that the file might be laid out, likeliest first. Its size will decide."""
    own = dialect.layout if forced and file.header.fork not in (None, dialect.name) else file.header.layout
    layouts = [own, replace(own, batchnorm_bias=not own.batchnorm_bias)]
    layouts += [replace(layout, rnn_hidden=not own.rnn_hidden) for layout in layouts]
    for layout in layouts:
        graph = build(replace(dialect, layout=replace(layout, batchnorm_bias=own.batchnorm_bias)))
        yield Reading(graph, layout)
        yield Reading(graph, layout, abridged=False)
        if graph.settings.adam:
            yield Reading(graph, replace(layout, adam_moments=True))


def _match(file: WeightsFile, readings: list[Reading], force: bool) -> _Match:
    def sizes(reading: Reading) -> list[int]:
        return [file.size_with(end) for end in reading.ends()]

    graph = readings[0].graph
    for reading in readings:
        if sizes(reading)[-1] == file.size:
            return _Match(reading, len(graph.layers))

    needed = sizes(readings[0])[-1]
    cause = f"this file has {file.size:,} bytes, but {graph.path} needs {needed:,}"
    if file.size > needed:
        if force:
            log.warning("%s: the last %d bytes are not used.", file.path, file.size - needed)
            return _Match(readings[0], len(graph.layers))
        fix = (
            "It belongs to another cfg, or to another number of classes. If you are sure it fits, add -force."
        )
        raise PydnError(cause, path=file.path, fix=fix)

    for reading in readings:
        if file.size > file.header.size and file.size in (ends := sizes(reading)):
            layers = len(ends) - ends[::-1].index(file.size)
            fix = f"It holds the first {layers} layers only: a backbone to train from, not a finished model."
            return _Match(reading, layers, PydnError(cause, path=file.path, fix=fix))
    raise PydnError(cause, path=file.path, fix="It was cut short, or belongs to another cfg.")


def _require_room(graph: Graph, backend: Backend) -> None:
    """The weights are held twice, as stored and as packed for the kernels."""
    weights = sum(parameter.size for parameter in graph.parameters)
    tensors = max(
        sum(s.size for s in graph.inputs_of(layer)) + graph.shapes[layer.index].size for layer in graph.layers
    )
    needed = (2 * weights + tensors) * backend.dtype.itemsize
    fix = "Check its width and height." if tensors > weights else "Check its filters and outputs."
    require_memory(needed, backend.memory(), f"this network, at {graph.input_shape},", fix, graph.path)
