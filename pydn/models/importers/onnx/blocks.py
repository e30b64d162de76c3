"""Layers that know their inputs but not yet their places, and the order that makes a cfg of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pydn.backends.geometry import Shape
from pydn.models.importers.imported import CfgLayer, HostArray
from pydn.network.plan import in_order

_ACTIVATING = ("convolutional", "deconvolutional", "connected", "shortcut")


@dataclass(eq=False)
class Block:
    """A section of a cfg, with the layers that it takes. The image is a block that takes none."""

    section: str
    shape: Shape
    keys: Mapping[str, object] = field(default_factory=dict)
    previous: "Block | None" = None  # which must come just before it
    references: Mapping[str, Sequence["Block"]] = field(default_factory=dict)  # by the key that names them
    arrays: Sequence[HostArray] = ()  # the biases, then the weights

    def __post_init__(self) -> None:
        self.depth: int = 1 + max((block.depth for block in self.inputs), default=0)

    @property
    def inputs(self) -> list["Block"]:
        named = [block for blocks in self.references.values() for block in blocks]
        return [*named, self.previous] if self.previous else named

    @property
    def is_linear(self) -> bool:
        """Whether an activation could still become part of it."""
        return self.section in _ACTIVATING and self.keys["activation"] == "linear"

    @property
    def is_dense_convolution(self) -> bool:
        return self.section == "convolutional" and "groups" not in self.keys


def convolution(x: Block, shape: Shape, kernel: HostArray, bias: HostArray, **keys: object) -> Block:
    """A linear convolution. Without further keys it has a stride of 1 and no padding."""
    filters, group_width, size, _ = kernel.shape
    groups = x.shape.channels // group_width
    own = {"filters": filters, **({"groups": groups} if groups > 1 else {}), "size": size, "stride": 1}
    return Block("convolutional", shape, {**own, **keys, "activation": "linear"}, x, arrays=[bias, kernel])


def activated(x: Block, activation: str) -> Block:
    if activation == "linear":
        return x
    if x.is_linear:
        return replace(x, keys={**x.keys, "activation": activation})
    return Block("activation", x.shape, {"activation": activation}, x)


def scaled(x: Block, scale: HostArray, shift: HostArray) -> Block:
    """x·scale + shift, for each channel. It becomes part of a linear layer, or else a frozen layer."""
    if x.is_linear and x.section in ("convolutional", "connected"):
        bias, weights = x.arrays
        by_filter = scale.reshape(-1, *[1] * (weights.ndim - 1))
        return replace(x, arrays=[bias * scale + shift, weights * by_filter])
    return convolution(x, x.shape, scale.reshape(-1, 1, 1, 1), shift, dont_update=1)


def joined(parts: Sequence[Block]) -> Block:
    """The channels of several blocks, one after another."""
    if len(parts) == 1:
        return parts[0]
    channels = sum(part.shape.channels for part in parts)
    return Block("route", parts[0].shape.with_channels(channels), references={"layers": parts})


def with_filters(x: Block, filters: Sequence[int]) -> Block:
    """A dense convolution with only some of its filters."""
    keys = {**x.keys, "filters": len(filters)}
    arrays = [np.take(array, filters, axis=0) for array in x.arrays]
    return replace(x, shape=x.shape.with_channels(len(filters)), keys=keys, arrays=arrays)


def cfg_layers(results: Sequence[Block]) -> list[CfgLayer]:
    """All that the results need, in a cfg's order. A route fetches an input that is not the last layer."""
    image, *blocks = in_order(results)
    layers: list[CfgLayer] = []
    if any(image in block.inputs for block in blocks[1:]) or blocks[0].references:
        layers.append(CfgLayer("activation", {"activation": "linear"}))  # no key can name the image itself
    numbers = {image: len(layers) - 1}

    def relative(targets: Sequence[Block]) -> str:
        return ",".join(str(numbers[target] - len(layers)) for target in targets)

    for block in blocks:
        if block.previous and numbers[block.previous] != len(layers) - 1:
            layers.append(CfgLayer("route", {"layers": relative([block.previous])}))
        references = {key: relative(targets) for key, targets in block.references.items()}
        numbers[block] = len(layers)
        layers.append(CfgLayer(block.section, {**references, **block.keys}, block.arrays))
    return layers
