"""What a chain of reshapes, slices and concatenations does to whole channels.

Each value of the layers before the chain is given a number, and the chain is run on those numbers. However
it is written, its result then says where each value came from.
"""

import math
from collections.abc import Callable
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from pydn.backends.geometry import Array, Shape
from pydn.models.importers.imported import HostArray
from pydn.models.importers.onnx.blocks import Block, joined, with_filters
from pydn.models.importers.onnx.operators import MOVING
from pydn.models.importers.onnx.shapes import Allowance, unsupported
from pydn.models.importers.onnx.tracing import between, evaluate, sources
from pydn.network.export.expressions import Expression

_MIXES_PIXELS = "a reshaping that mixes pixels and channels"


class Origin(NamedTuple):
    """Where a channel comes from: a block's channel, from some pixel on."""

    block: Block
    channel: int
    row: int
    column: int


class Channels(NamedTuple):
    """The channels of a map, each of which takes every `step`-th row and column of its origin."""

    origins: tuple[Origin, ...]
    step: int


def moved_channels(moved: Expression, count: int, block_of: Callable[[Expression], Block]) -> Channels:
    """Trace an expression whose values, for each image of the batch, are `count` channels in order."""
    starts = sources([moved], MOVING)
    blocks = [block_of(start) for start in starts]
    firsts = [0, *accumulate(block.shape.size for block in blocks)]
    numbers = _moved_numbers(moved, starts, firsts).reshape(count, -1)

    origins = []
    for number in numbers[:, 0].tolist():
        place = int(np.searchsorted(firsts, number, "right")) - 1
        height, width, channels, _ = blocks[place].shape
        position = np.unravel_index(number - firsts[place], (channels, height, width))
        origins.append(Origin(blocks[place], *map(int, position)))

    height, width = origins[0].block.shape.sides
    step = max(int(numbers[0, 1] - numbers[0, 0]), 1) if numbers.shape[1] > 1 else max(height, width)
    pixels = np.arange(height * width).reshape(height, width)[::step, ::step].ravel()
    has_one_size = all(origin.block.shape.sides == (height, width) for origin in origins)
    starts_in_corner = all(max(origin.row, origin.column) < step for origin in origins)
    is_whole = len(pixels) == numbers.shape[1]
    if not (has_one_size and starts_in_corner and is_whole and (numbers - numbers[:, :1] == pixels).all()):
        raise unsupported(_MIXES_PIXELS)
    return Channels(tuple(origins), step)


def routed(channels: Channels, allowance: Allowance) -> Block:
    """A block that has these channels.

    A convolution whose filters are dealt out, as to the heads of an attention, is made anew from them.
    """
    if any(origin.row or origin.column for origin in channels.origins):
        raise unsupported(f"{_MIXES_PIXELS}, and no convolution after it")
    by_block = groupby(channels.origins, lambda origin: origin.block)
    whole = joined([_part(block, [one.channel for one in own], allowance) for block, own in by_block])
    if channels.step == 1:
        return whole
    height, width = (math.ceil(side / channels.step) for side in whole.shape.sides)
    shape = Shape(height, width, whole.shape.channels)
    return Block("maxpool", shape, {"size": 1, "stride": channels.step}, whole)


def spread_kernel(channels: Channels, kernel: HostArray, allowance: Allowance) -> tuple[Block, HostArray]:
    """For a convolution of blocks of pixels that were made channels, one of the map that they came from.

    YOLOX starts so. Its kernel is `step` times as large, as its stride and its padding must be.
    """
    source, step = channels.origins[0].block, channels.step
    filters, group_width, size, _ = kernel.shape
    if group_width != len(channels.origins) or any(one.block is not source for one in channels.origins):
        raise unsupported(_MIXES_PIXELS)
    shape = (filters, source.shape.channels, size * step, size * step)
    allowance.spend(shape)
    spread = np.zeros(shape, np.float32)
    for place, origin in enumerate(channels.origins):
        spread[:, origin.channel, origin.row :: step, origin.column :: step] += kernel[:, place]
    return source, spread


def _moved_numbers(moved: Expression, starts: list[Expression], firsts: list[int]) -> Array:
    """For one image, the number of each value. Every image of the batch must be moved alike."""
    for step in between([moved], starts.__contains__):
        if step.kind == "ScatterND" or (step.kind == "Concat" and len(step.inputs) < len(step.operands)):
            raise unsupported(f"a {step.kind} that puts constants among its channels")
    given = {}
    for start, first, end in zip(starts, firsts, firsts[1:], strict=False):
        own = np.arange(first, end, dtype=np.int32).reshape(start.shape[1:])
        given[start] = np.broadcast_to(own, start.shape)
    (numbers,) = evaluate([moved], given)
    if len(numbers) != starts[0].shape[0] or (numbers[1:] != numbers[0]).any():
        raise unsupported(_MIXES_PIXELS)
    return numbers[0]


def _part(block: Block, channels: list[int], allowance: Allowance) -> Block:
    count, total = len(channels), block.shape.channels
    group, remainder = divmod(channels[0], count)
    if total % count == remainder == 0 and channels == list(range(channels[0], channels[0] + count)):
        keys = {"groups": total // count, "group_id": group}
        route = Block("route", block.shape.with_channels(count), keys, references={"layers": [block]})
        return block if count == total else route
    if count > total and channels == list(range(total)) * (count // total):
        return joined([block] * (count // total))
    if not block.is_dense_convolution:
        raise unsupported("a shuffle or an uneven split of channels")
    allowance.spend((count, *block.arrays[1].shape[1:]))
    return with_filters(block, channels)
