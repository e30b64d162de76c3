"""Planning a convolution whose weights change at every step, and its two gradients."""

from collections.abc import Iterator
from itertools import product
from math import ceil, gcd
from typing import NamedTuple

import numpy as np

from pydn.backends.cpu import bfloat16, convolution
from pydn.backends.cpu.arguments import Epilogue, Packed, Tensor, Unpacking, WeightGradient
from pydn.backends.cpu.convolution import even, items_for, strip_size, suits_winograd, tile_count
from pydn.backends.cpu.elementwise import elementwise
from pydn.backends.cpu.layout import WORKSPACE, View
from pydn.backends.cpu.library import kernel_address
from pydn.backends.cpu.planes import PART_CHANNELS, PART_FILTERS, PART_PLANE, PART_SUM_PLANE, PART_TILES
from pydn.backends.cpu.program import Launch
from pydn.backends.cpu.target import PANEL
from pydn.backends.geometry import Axis, Window

_BLOCK_PIXELS = 128
_LEAST_PAIRED = 16  # channels, and filters, of a layer that trains in bfloat16


def forward(threads: int, half: bool, window: Window, x: View, weights: View, y: View) -> list[Launch]:
    return _pack_and_convolve(Tensor.of(x), weights, window, Epilogue(Tensor.of(y)), threads, half)


def _pack_and_convolve(
    x: Tensor, weights: View, window: Window, epilogue: Epilogue, threads: int, half: bool
) -> list[Launch]:
    is_wide = min(weights.shape[:2]) >= _LEAST_PAIRED
    planner = bfloat16 if half and is_wide and bfloat16.suits(weights, window, x.channels) else convolution
    packed, packing = planner.pack(weights, window, x.channels, lasting=False)
    return [packing, planner.convolve(x, window, packed, epilogue, threads)]


class Phase(NamedTuple):
    """Along one axis, the input positions that the same taps reach. Their gradient is a plain convolution."""

    start: int  # and every stride from there
    taps: slice  # in reverse
    axis: Axis  # of that convolution, over dy


def phases(axis: Axis, length: int) -> Iterator[Phase]:
    """As many as the stride, less those that no tap reaches. Only an axis of stride 1 may be dilated."""
    outputs = axis.positions(length)
    for start in range(min(axis.stride, length)):
        shift, first_tap = divmod(start + axis.before, axis.stride)
        if taps := len(range(first_tap, axis.size, axis.stride)):
            span, count = (taps - 1) * axis.dilation + 1, len(range(start, length, axis.stride))
            before = span - 1 - shift
            backwards = Axis(taps, 1, before, count + span - 1 - outputs - before, axis.dilation)
            last_tap = first_tap + (taps - 1) * axis.stride
            yield Phase(start, slice(last_tap, None, -axis.stride), backwards)


def input_gradient(
    threads: int, half: bool, window: Window, dy: View, turned: View, dx: View
) -> list[Launch]:
    """A convolution for each phase of the stride. `turned` has the channels and the filters exchanged."""
    whole, everything = Tensor.of(dx), slice(None)
    pairs = list(product(*map(phases, window, dx.shape[1:3])))
    launches = [] if len(pairs) == window.y.stride * window.x.stride else [_zeros(whole)]
    for y, x in pairs:
        target = whole._replace(data=dx.part(everything, slice(y.start, None), slice(x.start, None)).data)
        epilogue = Epilogue(target, line_spacing=window.y.stride, column_spacing=window.x.stride)
        taps = turned.part(everything, everything, y.taps, x.taps)
        phase = Window(y.axis, x.axis)
        launches += _pack_and_convolve(Tensor.of(dy), taps, phase, epilogue, threads, half)
    return launches


def _zeros(y: Tensor) -> Launch:
    return elementwise(y._replace(data=np.zeros(y.channels, np.float32), stride=0), y)


def weight_gradient(
    threads: int, half: bool, window: Window, groups: int, inputs: View, deltas: View, result: View
) -> list[Launch]:
    x, dy = Tensor.of(inputs), Tensor.of(deltas)
    if window == Window.square(1):
        x, dy = _in_long_lines(x), _in_long_lines(dy)
    filters, channels = dy.channels, x.channels // groups
    items = items_for(dy.pixels * filters * channels * window.area, threads)
    job = WeightGradient(x, dy, window, WORKSPACE, groups, block=1, shares=1, parts=1)
    if channels == 1 and filters == groups:
        return _depthwise(job, items, result)
    if half and min(channels, filters // groups) >= _LEAST_PAIRED:
        job = job._replace(tile=kernel_address("tile.multiply_transposed_pairs"))
    if suits_winograd(window, groups, channels, dy):
        return _winograd(job, min(items, threads), result)
    return _dense(job, min(items, threads), result)


def summed(kernel: str, job: WeightGradient, scratch: int, result: View) -> list[Launch]:
    """Clear the shares' sums, run the kernel, and add them up into `result`."""
    (filters, channels), taps = result.shape[:2], job.window.area
    panels = ceil(filters // job.groups / PANEL)
    sums = Tensor(WORKSPACE, job.shares, job.groups * panels * taps, channels, PANEL, PANEL)
    packed = Packed(WORKSPACE, None, job.groups, filters // job.groups, panels, channels, channels, taps)
    return [
        _zeros(sums),
        Launch(kernel, job, job.shares * job.parts, scratch, workspace=sums.pixels * PANEL),
        Launch("weight_gradient.unpack", Unpacking(packed, job.shares, result.data), job.groups * panels),
    ]


def _in_long_lines(x: Tensor) -> Tensor:
    """The same pixels as one image, whose lines are as near to a block as divides them."""
    width = next(width for width in range(_BLOCK_PIXELS, 0, -1) if x.pixels % width == 0)
    return x._replace(rows=1, height=x.pixels // width, width=width)


def _lines(dy: Tensor, together: int = 1) -> tuple[int, int]:
    """Lines in a block, of which so many are multiplied together, and the number of blocks."""
    lines = together * even(ceil(dy.height / together), ceil(_BLOCK_PIXELS / dy.width))
    return lines, dy.rows * ceil(dy.height / lines)


def _dense(job: WeightGradient, items: int, result: View) -> list[Launch]:
    """A part copies all of the input again, and a share has sums of its own: split whichever costs less."""
    x, dy = job.x, job.dy
    lines, blocks = _lines(dy, 2 if job.tile else 1)
    panels = job.groups * ceil(dy.channels // job.groups / PANEL)
    weights_are_larger = job.window.area * dy.channels > 0.1 * x.pixels
    parts = min(items, panels) if weights_are_larger else 1
    job = job._replace(block=lines, shares=min(ceil(items / parts), blocks), parts=parts)
    scratch = strip_size(x, job.window, dy, lines) + (lines * dy.width + 1) * PANEL
    return summed("weight_gradient.dense_gradient", job, scratch, result)


def _depthwise(job: WeightGradient, items: int, result: View) -> list[Launch]:
    # With fewer than 4 lines, those above and below would be most of each strip.
    lines = max(_lines(job.dy)[0], even(job.dy.height, 4))
    blocks = job.dy.rows * ceil(job.dy.height / lines)
    scratch = strip_size(job.x, job.window, job.dy, lines) + 2 * job.window.x.dilation * job.x.channels
    job = job._replace(groups=1, block=lines, shares=min(items, blocks))
    return summed("weight_gradient.depthwise_gradient", job, scratch, result)


def _winograd(job: WeightGradient, items: int, result: View) -> list[Launch]:
    """There are as few shares as keep the threads evenly busy, since each has sums of its own."""
    parts = ceil(job.x.channels / PART_CHANNELS) * ceil(job.dy.channels / PART_FILTERS)
    tiles = tile_count(job.dy)
    shares = min(items // gcd(parts, items), ceil(4 * items / parts), tiles)
    block = even(ceil(tiles / shares), 2 * PART_TILES if job.tile else PART_TILES)
    scratch = 36 * (2 * PART_PLANE + PART_FILTERS // PANEL * PART_SUM_PLANE + 3 * PART_CHANNELS) + 2 * PANEL
    job = job._replace(block=block, shares=shares, parts=parts)
    _, *launches = summed("winograd_gradient.winograd_gradient", job, scratch, result)  # it sets every sum
    return launches
