"""Planning a convolution: which kernel, how its weights are packed, and how its work is cut up.

Every choice follows from the shapes. The sizes below assume 32 KB of L1 and 512 KB of L2 cache for each core.
"""

from functools import cache
from itertools import product
from math import ceil

import numpy as np

from pydn.backends.cpu.arguments import ConvolutionJob, Epilogue, Packed, Packing, Tensor
from pydn.backends.cpu.layout import WORKSPACE, View, aligned_empty
from pydn.backends.cpu.planes import FILTER_PLANE, INPUT_PLANE, SUM_PLANE, WINOGRAD_CHUNK, WINOGRAD_TILES
from pydn.backends.cpu.program import Launch
from pydn.backends.cpu.target import LANES, PANEL, TILE_ROWS
from pydn.backends.geometry import Array, Window

_CHUNK_VALUES = 4608  # of one panel's weights: half of the L1 cache
_BLOCK_VALUES = 32_768  # of a block's input: a quarter of the L2 cache
_BLOCK_PIXELS = 96  # enough to pay for fetching a chunk of weights
_ITEM_WORK = 150_000  # multiply-adds that are worth claiming as an item: a few microseconds
_ITEMS_PER_THREAD = 4  # so that threads finish a step at about the same time
_INPUT_TRANSFORM, _FILTER_TRANSFORM = 18, 7  # of Winograd's, as measured, in products of a tile by a filter
_ITEM_LINES = 0.25  # about what it costs to start an item of a depthwise chain, in lines
_ONE_PIXEL = Window.square(1)
_SLIDING_WINDOWS = (Window.square(3, 1, 1), Window.square(3, 2, 1))


def pack(
    weights: View,
    window: Window,
    channels: int,
    scale: Array = None,
    bias: Array = None,
    *,
    lasting: bool = True,
) -> tuple[Packed, Launch]:
    """Room for the packed weights of a convolution of `channels`, and the launch that fills it.

    Unless they are to be `lasting`, the room is the workspace. Any view of weights is read in place.
    """
    filters, depth, height, width = weights.shape
    # Depthwise filters lie side by side in a panel, as if one group of them read a single channel.
    groups = 1 if depth == 1 and filters == channels else channels // depth
    taps, panels = height * width, ceil(filters // groups / PANEL)
    # A few channels, such as an image's, stay together: the taps of a line then make one longer loop.
    chunk = depth if depth <= LANES else min(depth, max(_CHUNK_VALUES // (taps * PANEL), 1))
    chunk -= chunk % LANES if LANES < chunk < depth else 0
    if is_winograd_filter(window, groups, depth, filters):
        chunk = WINOGRAD_CHUNK

    biases = np.zeros((groups, panels * PANEL), np.float32)
    if bias is not None:
        biases[:, : filters // groups] = bias.reshape(groups, -1)
    scale = np.ones(filters, np.float32) if scale is None else scale
    size = groups * panels * PANEL * depth * taps
    room = aligned_empty(size) if lasting else WORKSPACE
    packed = Packed(room, biases, groups, filters // groups, panels, depth, chunk, taps)
    by_filter, by_channel, down, across = weights.steps
    job = Packing(weights.data, by_filter, by_channel, down, across, height, width, scale, packed)
    return packed, Launch("packing.pack", job, groups * panels, workspace=0 if lasting else size)


def job_for(x: Tensor, window: Window, packed: Packed, epilogue: Epilogue) -> ConvolutionJob:
    """Not yet cut up."""
    sides = window.y.positions(x.height), window.x.positions(x.width)
    grid = Tensor(None, x.rows, *sides, epilogue.y.channels, 0)
    return ConvolutionJob(x, window, packed, grid, epilogue, 0, 1)


def convolve(x: Tensor, window: Window, packed: Packed, epilogue: Epilogue, threads: int) -> Launch:
    job = job_for(x, window, packed, epilogue)
    if packed.channels * packed.groups < x.channels:
        return _depthwise(job, threads)
    if suits_winograd(window, packed.groups, packed.channels, job.grid):
        return winograd(job, threads)
    return direct(job, threads)


def direct(job: ConvolutionJob, threads: int) -> Launch:
    if job.window == _ONE_PIXEL and not (job.epilogue.pooled or job.epilogue.is_spaced):
        return _pointwise(job, items_for(_work(job), threads))
    return Launch("direct.windowed", *in_lines(job, threads))


def _work(job: ConvolutionJob) -> int:
    """In multiply-adds. Fewer pixels than a tile's take as long, since the weights must still be fetched."""
    return max(job.grid.pixels, TILE_ROWS) * job.grid.channels * job.packed.channels * job.packed.taps


def items_for(work: int, threads: int) -> int:
    """How many items to aim for."""
    return max(min(work // _ITEM_WORK, threads * _ITEMS_PER_THREAD), 1)


def _parts(packed: Packed, blocks: int, items: int) -> int:
    """Where there are too few blocks to go round, each is shared out by panels."""
    return min(ceil(items / blocks), packed.groups * packed.panels)


def even(total: int, most: int) -> int:
    """The size of the fewest equal blocks of at most `most` that make up `total`."""
    return ceil(total / ceil(total / max(most, 1)))


def pays_for_its_weights(pixels: int, packed: Packed) -> bool:
    """Whether a pointwise item of so many pixels can afford to read all the weights."""
    return pixels >= (TILE_ROWS if packed.channels * packed.filters < _BLOCK_VALUES else _BLOCK_PIXELS)


def _pointwise(job: ConvolutionJob, items: int) -> Launch:
    pixels = job.x.pixels
    # Small weights stay in the cache anyway, and then threads do best to keep to their own pixels.
    most = pixels // items if job.packed.channels * job.packed.filters < _BLOCK_VALUES else pixels
    most = min(most, max(_BLOCK_PIXELS, _CHUNK_VALUES // job.packed.channels))
    block = ceil(even(pixels, most) / TILE_ROWS) * TILE_ROWS
    blocks = ceil(pixels / block)
    parts = _parts(job.packed, blocks, items)
    job = job._replace(block=block, parts=parts)
    return Launch("direct.pointwise", job, blocks * parts, pointwise_scratch(job))


def pointwise_scratch(job: ConvolutionJob) -> int:
    return job.block * (PANEL + (job.packed.channels if job.tile else 0))


def in_lines(job: ConvolutionJob, threads: int) -> tuple[ConvolutionJob, int, int]:
    """The job in blocks of lines, its items and its scratch."""
    y = job.grid
    lines = even(y.height, ceil(_BLOCK_PIXELS / y.width))
    lines += lines % 2 * job.epilogue.pooled
    blocks = y.rows * ceil(y.height / lines)
    parts = _parts(job.packed, blocks, items_for(_work(job), threads))
    scratch = strip_size(job.x, job.window, y, lines) + lines * y.width * PANEL
    return job._replace(block=lines, parts=parts), blocks * parts, scratch


def _depthwise(job: ConvolutionJob, threads: int) -> Launch:
    y, across = job.grid, job.window.x
    lines = depthwise_cut(y.rows * y.height, items_for(4 * _work(job), threads), threads)
    if job.window in _SLIDING_WINDOWS and not job.epilogue.is_spaced:
        items = ceil(y.rows * y.height / lines)
        return Launch("depthwise.depthwise_3x3", job._replace(block=lines), items, scratch=y.width * LANES)
    in_cache = _BLOCK_VALUES // (job.x.width * job.x.channels * job.window.y.stride)
    lines = even(y.height, min(in_cache, lines))
    overrun = 5 * (across.stride * job.x.channels + LANES)
    scratch = strip_size(job.x, job.window, y, lines) + y.width * LANES + overrun
    return Launch("depthwise.depthwise", job._replace(block=lines), y.rows * ceil(y.height / lines), scratch)


def depthwise_cut(total: int, items: int, threads: int) -> int:
    """The lines in each of at least so many items, with which the last thread is done soonest."""

    def time(lines: int) -> float:
        rounds = ceil(ceil(total / lines) / threads)
        return min(rounds * lines, total) + rounds * _ITEM_LINES

    return min(range(1, ceil(total / items) + 1), key=time)


def strip_size(x: Tensor, window: Window, y: Tensor, lines: int) -> int:
    """Scratch for the padded input of so many output lines."""
    height = (lines - 1) * window.y.stride + window.y.span
    width = (y.width - 1) * window.x.stride + window.x.span
    return height * width * x.channels + 32


def tile_count(y: Tensor) -> int:
    return y.rows * ceil(y.height / 4) * ceil(y.width / 4)


def suits_winograd(window: Window, groups: int, channels: int, y: Tensor) -> bool:
    """The transforms only pay with enough channels and tiles to share them, and need whole vectors."""
    is_large = min(y.height, y.width) >= 3 and tile_count(y) >= 4
    return is_large and is_winograd_filter(window, groups, channels, y.channels)


def is_winograd_filter(window: Window, groups: int, channels: int, filters: int) -> bool:
    is_3x3 = all((axis.size, axis.stride, axis.dilation) == (3, 1, 1) for axis in window)
    return is_3x3 and groups == 1 and channels % LANES == 0 and channels >= 16 and filters >= 8


def winograd(job: ConvolutionJob, threads: int) -> Launch:
    packed, tiles = job.packed, tile_count(job.grid)
    block, parts = winograd_cut(tiles, packed.panels, min(threads, items_for(_work(job), threads)))
    planes = ceil(packed.channels / packed.chunk) * INPUT_PLANE + FILTER_PLANE + SUM_PLANE
    scratch = 36 * (planes + 2 * LANES + max(job.x.channels, PANEL)) + 2 * PANEL
    items = ceil(tiles / block) * parts
    return Launch("winograd.winograd", job._replace(block=block, parts=parts), items, scratch)


@cache
def winograd_cut(tiles: int, panels: int, threads: int) -> tuple[int, int]:
    """The tiles in a block, and the parts of the panels, with which the last thread is done soonest.

    Each part transforms the input again, and each block the filters.
    """

    def time(cut: tuple[int, int]) -> int:
        block, parts = cut
        item = block * _INPUT_TRANSFORM + ceil(panels / parts) * PANEL * (block + _FILTER_TRANSFORM)
        return ceil(ceil(tiles / block) * parts / threads) * item

    fewest = ceil(tiles / WINOGRAD_TILES)
    blocks = (ceil(tiles / count) for count in range(fewest, fewest + threads))
    return min(product(blocks, range(1, min(panels, threads) + 1)), key=time)
