"""From a cfg's sections to connected layers with known shapes. Nothing here allocates an array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydn.backends.geometry import Shape
from pydn.errors import PydnError
from pydn.formats.cfg import Section, read_cfg
from pydn.formats.dialect import Dialect, Fork
from pydn.formats.stray_keys import review_keys
from pydn.layers.base import INPUT, Layer, ShapeError
from pydn.layers.heads.base import Head
from pydn.layers.heads.box_head import BoxHead
from pydn.layers.parameters import Parameter
from pydn.layers.recurrent.base import Recurrent
from pydn.layers.registry import layer_class
from pydn.network.settings import Settings

Size = tuple[int, int]
"""Width and height."""

_MAX_VALUES = 2**60  # in one tensor; past this, sizes would not even fit the arithmetic that checks them

# Before [net] existed, the first layer had these keys of its own.
_EARLIEST_KEYS = {"input": "inputs"} | {
    key: key for key in ("width", "height", "channels", "batch", "learning_rate", "momentum", "decay")
}


def size_of(width: int | None, height: int | None) -> Size | None:
    """One side alone makes a square."""
    side = width or height
    return (width or side, height or side) if side else None


@dataclass(frozen=True)
class Blueprint:
    """A cfg whose sections and keys are known. It can be built in either dialect, at any size."""

    path: Path
    net: Section
    layers: list[tuple[Section, type[Layer]]]
    notices: list[str]  # about stray keys


def read_blueprint(path: Path) -> Blueprint:
    first, *rest = read_cfg(path)
    if first.name in ("net", "network"):
        net = first
    else:
        layer_class(first)
        options = {new: first.options.pop(old) for old, new in _EARLIEST_KEYS.items() if old in first.options}
        if not options.keys() & {"inputs", "width"}:
            raise first.error(f"the first section must be [net], not [{first.name}]")
        net, rest = Section("net", path, first.line, options), [first, *rest]
    if not rest:
        raise net.error("this network has no layers")
    layers = [(section, layer_class(section)) for section in rest]
    return Blueprint(path, net, layers, review_keys([(net, Settings), *layers]))


class Graph:
    """A cfg's layers in one dialect, connected, and their shapes at one input size."""

    def __init__(self, blueprint: Blueprint, dialect: Dialect, size: Size | None = None) -> None:
        self.path = blueprint.path
        self.dialect = dialect
        self.settings = Settings(blueprint.net, dialect)
        self.input_shape = self.settings.input_shape(size)
        self.layers: list[Layer] = []
        self.shapes = {INPUT: self.input_shape}  # of each layer's output
        for index, (section, cls) in enumerate(blueprint.layers):
            layer = cls(section, dialect, index)
            inputs = self._checked_inputs(layer, self.shapes)
            layer.build(inputs, self.layers)
            self.shapes[index] = _checked_output(layer, inputs)
            self.layers.append(layer)

    def shapes_for(self, input_shape: Shape, layers: Sequence[Layer] = ()) -> dict[int, Shape]:
        """The output shapes of `layers`, or of all, for another input. One that misfits is a `ShapeError`."""
        shapes = {INPUT: input_shape._replace(is_image=self.input_shape.is_image)}
        if not layers and shapes[INPUT] == self.shapes[INPUT]:
            return dict(self.shapes)
        for layer in layers or self.layers:
            inputs = self._checked_inputs(layer, shapes)
            if layer.fixed_size and inputs != (built := self.inputs_of(layer)):
                raise layer.mismatch(f"has a fixed size: its weights are for {built[0]}, not {inputs[0]}")
            shapes[layer.index] = _checked_output(layer, inputs)
        return shapes

    def inputs_of(self, layer: Layer) -> list[Shape]:
        return [self.shapes[source] for source in layer.sources]

    def last_frozen(self, iteration: float = math.inf) -> int:
        """The last layer that `stopbackward` freezes in this iteration, or else for good. -1 if none."""
        stops = (layer for layer in self.layers if layer.stopbackward == 1 or layer.stopbackward > iteration)
        return max((layer.index for layer in stops), default=-1)

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for layer in self.layers for parameter in layer.parameters]

    @property
    def heads(self) -> list[Head]:
        return [layer for layer in self.layers if isinstance(layer, Head)]

    @property
    def detectors(self) -> list[BoxHead]:
        return [layer for layer in self.layers if isinstance(layer, BoxHead)]

    @property
    def is_recurrent(self) -> bool:
        return any(isinstance(layer, Recurrent) for layer in self.layers)

    @property
    def outputs(self) -> Sequence[Layer]:
        """The layers whose outputs are the network's."""
        return self.detectors or self.layers[-1:]

    @property
    def training_faults(self) -> list[PydnError]:
        return [fault for keyed in (self.settings, *self.layers) for fault in keyed.training_faults]

    def check_loss(self) -> None:
        if not any(head.has_loss for head in self.heads):
            fix = "End it with [cost], [softmax] or a detection head."
            raise PydnError("this network has no loss to train on", path=self.path, fix=fix)

    @property
    def notices(self) -> list[str]:
        return [notice for layer in self.layers for notice in layer.notices]

    def fork_evidence(self) -> dict[Fork, str]:
        """For each fork, the first thing in the cfg that only it has."""
        evidence: dict[Fork, str] = {}
        for keyed in (self.settings, *self.layers):
            for fork, feature in keyed.fork_evidence():
                evidence.setdefault(fork, feature)
        return evidence

    def _checked_inputs(self, layer: Layer, shapes: dict[int, Shape]) -> list[Shape]:
        for source in layer.sources:
            if layer.needs_image and not shapes[source].is_image:
                raise self._no_image(layer, source, shapes)
        return [shapes[source] for source in layer.sources]

    def _no_image(self, layer: Layer, source: int, shapes: dict[int, Shape]) -> ShapeError:
        if source == INPUT:
            return layer.mismatch("needs an image", "Set width, height and channels in [net].")
        culprit = self.layers[source]
        joined = [shapes[index] for index in culprit.sources]
        if len({shape.sides for shape in joined}) > 1:
            return culprit.mismatch(f"cannot join {' and '.join(map(str, joined))} into an image")
        return layer.mismatch(f"needs an image, but {culprit} gives a flat list of values")


def _checked_output(layer: Layer, inputs: Sequence[Shape]) -> Shape:
    shape = layer.output_shape(*inputs)
    if min(shape.sides) < 1:
        raise layer.mismatch(f"leaves nothing of its input of {inputs[0]}")
    if shape.size > _MAX_VALUES:
        raise layer.section.error(f"{layer} gives {shape}, which is more than any memory holds")
    return shape


def build_graph(blueprint: Blueprint, dialect: Dialect, size: Size | None = None) -> Graph:
    """A graph, or an error that names the nearest input sizes that would fit, if there are any."""
    try:
        return Graph(blueprint, dialect, size)
    except ShapeError as error:
        shape = Settings(blueprint.net, dialect).input_shape(size)
        if shape.is_image and (nearest := _nearest_sizes(blueprint, dialect, (shape.width, shape.height))):
            given = f"{shape.width}x{shape.height}"
            error.cause = f"the input size {given} does not fit this network: {error.cause}"
            error.fix = f"Use {' or '.join(f'{width}x{height}' for width, height in nearest)}."
        raise


def _nearest_sizes(blueprint: Blueprint, dialect: Dialect, size: Size) -> list[Size]:
    """The size rounded down and up to the least power of two at which both fit."""
    width, height = size
    for step in (2**power for power in range(1, 9)):
        down = (width - width % step, height - height % step)
        up = (width + -width % step, height + -height % step)
        candidates = [candidate for candidate in (down, up) if min(candidate) > 0]
        if all(_fits(blueprint, dialect, candidate) for candidate in candidates):
            return candidates
    return []


def _fits(blueprint: Blueprint, dialect: Dialect, size: Size) -> bool:
    try:
        Graph(blueprint, dialect, size)
    except PydnError:
        return False
    return True
