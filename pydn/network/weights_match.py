"""Whether a weights file belongs to a network. It has no names or shapes, so its size must tell."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from pydn.errors import PydnError, argument
from pydn.formats.dialect import Dialect
from pydn.formats.weights import WeightsFile
from pydn.layers.base import INPUT, Layer
from pydn.layers.heads.detection import DetectionHead
from pydn.layers.heads.gridded import Gridded
from pydn.network.classes import class_layer
from pydn.network.graph import Graph
from pydn.network.storage import Reading
from pydn.wording import counted

log = logging.getLogger(__name__)

Build = Callable[[Dialect], Graph]


class WeightsMatch(NamedTuple):
    """The reading that explains a file's size."""

    reading: Reading
    layers: int  # how many the file covers

    def fills(self, layer: Layer) -> bool:
        return layer.index < self.layers and layer.index not in self.reading.replaced


def readings(file: WeightsFile, build: Build, dialect: Dialect, *, insist: bool) -> Iterator[Reading]:
    """The file's possible layouts, likeliest first. `insist` ranks the dialect over the header."""
    own = dialect.layout if insist and file.header.fork not in (None, dialect.name) else file.header.layout
    layouts = [own, replace(own, batchnorm_bias=not own.batchnorm_bias)]
    layouts += [replace(layout, rnn_hidden=not own.rnn_hidden) for layout in layouts]
    for padding, layout in product(file.paddings, layouts):
        # [batchnorm] has the same parameters whether or not its bias is stored, so one graph serves both.
        graph = build(replace(dialect, layout=replace(layout, batchnorm_bias=own.batchnorm_bias)))
        yield Reading(graph, layout, padding)
        yield Reading(graph, layout, padding, abridged=False)
        if graph.settings.adam:
            yield Reading(graph, replace(layout, adam_moments=True), padding)


def match_file(
    file: WeightsFile, candidates: Sequence[Reading], *, force: bool, fine_tune: bool
) -> WeightsMatch:
    """The first reading that explains the file's size: as a whole network, else as its leading layers."""

    def sizes(reading: Reading) -> list[int]:
        return [file.size_with(end) for end in reading.ends()]

    usual = candidates[0]
    needed, total = sizes(usual)[-1], len(usual.graph.layers)

    for reading in candidates:
        if sizes(reading)[-1] == file.size:
            return WeightsMatch(reading, total)

    for reading in candidates:
        if file.size > file.size_with(reading.padding) and file.size in (ends := sizes(reading)):
            layers = bisect_right(ends, file.size)
            message = "%s: kept layers 0 to %d, all that it holds. The other %d start afresh."
            log.warning(message, file.path, layers - 1, total - layers)
            return WeightsMatch(reading, layers)

    if other := _for_other_classes(usual, (file.size - needed) / 4):
        reading, classes = other
        fix = f"Its size is that of this network with classes={classes}."
        if fine_tune:
            message = "%s is for %s: kept all layers but %s, which start afresh."
            log.warning(message, file.path, counted(classes, "class"), ", ".join(map(str, reading.replaced)))
            return WeightsMatch(reading, total)
    elif file.size < needed:
        fix = "It was cut short, or belongs to another cfg."
    else:
        fix = "It belongs to another cfg."

    cause = f"this file has {file.size:,} bytes, but {usual.graph.path} needs {needed:,}"
    if file.size < needed:
        raise PydnError(cause, path=file.path, fix=fix)
    if not force:
        fix += f" If you are sure that it fits, add {argument('force')}."
        raise PydnError(cause, path=file.path, fix=fix)
    log.warning("%s: the last %d bytes are not used.", file.path, file.size - needed)
    return WeightsMatch(usual, total)


def _for_other_classes(reading: Reading, surplus: float) -> tuple[Reading, int] | None:
    """The reading and the number of classes, if that number alone explains `surplus` values too many."""
    graph = reading.graph
    classes, outputs_per_class = _class_layers(graph)
    sizes = {i: reading.extent(graph.layers[i]) for i in outputs_per_class}
    per_class = {i: sizes[i] // graph.shapes[i].channels * outputs_per_class[i] for i in sizes}
    if not per_class or not all(per_class.values()):
        return None
    more, remainder = divmod(surplus, sum(per_class.values()))
    if remainder or classes + more < 1:
        return None
    replaced = {i: sizes[i] + int(more) * per_class[i] for i in sizes}
    return replace(reading, replaced=replaced), classes + int(more)


def _class_layers(graph: Graph) -> tuple[int, dict[int, int]]:
    """The number of classes, and for each layer whose width follows from it, its outputs for one class."""
    outputs: dict[int, int] = {}
    for head in graph.detectors:
        if (source := head.sources[0]) == INPUT:
            continue
        if isinstance(head, Gridded):
            predictor = class_layer(graph, head)
            index = predictor.layer.index if predictor else source
            outputs[index] = graph.shapes[source].channels // head.depth
        elif isinstance(head, DetectionHead):
            outputs[source] = head.side**2
    if graph.detectors:
        return graph.detectors[-1].classes, outputs
    last = max((layer.index for layer in graph.layers if layer.parameters), default=None)
    is_classifier = graph.input_shape.is_image and graph.shapes[len(graph.layers) - 1].sides == (1, 1)
    return (graph.shapes[last].channels, {last: 1}) if last is not None and is_classifier else (0, {})
