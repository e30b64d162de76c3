"""Rounding a convolution's operands to bfloat16, two channels to a float's slot. Sums stay float32."""

from pydn.backends.cpu.arguments import Packing, Pointer, Tensor
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.packing import pack_with, scaled
from pydn.backends.cpu.kernels.simd import Vector, load, load_first, store
from pydn.backends.cpu.kernels.simd_pairs import high, low, pair
from pydn.backends.cpu.kernels.winograd import filter_side, filter_transform, prefetch_filters, winograd_with
from pydn.backends.cpu.kernels.winograd_tiles import (
    input_transform,
    paired,
    paired_neighbours,
    square_at,
    store_six,
    tile_position,
    transform_lines,
)
from pydn.backends.cpu.planes import FILTER_PLANE, INPUT_PLANE, WINOGRAD_CHUNK
from pydn.backends.cpu.target import LANES, PANEL
from pydn.backends.geometry import Window


@inline
def _scaled_pair(job: Packing, place: Pointer, scale: Vector, count: int) -> Vector:
    """The job has the even channels, so each odd one lies half a step on."""
    return pair(scaled(job, place, scale, count), scaled(job, place + job.channel_step // 2, scale, count))


pack_filter_pairs = pack_with(_scaled_pair)


@inline
def fold(values: Pointer, kept: int, offset: int, total: int) -> None:
    """Pair each of the first `kept` values with the one `offset` further on, which is 0 past `total`.

    A weight gradient sums over pixels, so folding both of its operands halves the length of the sum.
    """
    for i in range(0, kept, LANES):
        store(values + i, pair(load(values + i), load_first(values + (i + offset), total - offset - i)))


# Winograd's transforms work in float32, and their points are rounded as they are stored.


@function
def _patch_pairs(x: Tensor, y: Tensor, window: Window, tile: int, points: Pointer, first: Pointer) -> None:
    """Like `transform_patch`. `first` holds 72 vectors and a patch."""
    row, line, column = tile_position(y, tile)
    top, left, second = line - window.y.before, column - window.x.before, first + 36 * LANES
    patch, line_step, step = square_at(x, row, top, left, 6, second + 36 * LANES)
    for slot in range(0, x.channels // 2, LANES):
        target = points + (slot // WINOGRAD_CHUNK * 36 * INPUT_PLANE + slot % WINOGRAD_CHUNK)
        transform_lines(patch + 2 * slot, line_step, step, first)
        transform_lines(patch + (2 * slot + LANES), line_step, step, second)
        for j in range(6):
            at = j * 6 * LANES
            six = paired_neighbours(input_transform(first + at, LANES), input_transform(second + at, LANES))
            store_six(target + j * INPUT_PLANE, 6 * INPUT_PLANE, six)


@function
def _filter_pairs(filters: Pointer, depth: int, width: int, points: Pointer, lows: Pointer) -> None:
    tap, highs = depth * PANEL, lows + 18 * LANES
    for slot in range(0, tap, PANEL):
        for k in range(slot, slot + width, LANES):
            prefetch_filters(filters, tap, k)
            for i in range(3):
                line = filters + (3 * i * tap + k)
                g0, g1, g2 = load(line), load(line + tap), load(line + 2 * tap)
                store_six(lows + i * LANES, 3 * LANES, filter_transform(low(g0), low(g1), low(g2)))
                store_six(highs + i * LANES, 3 * LANES, filter_transform(high(g0), high(g1), high(g2)))
            for j in range(6):
                at = j * 3 * LANES
                six = paired(filter_side(lows + at, LANES), filter_side(highs + at, LANES))
                store_six(points + (j * FILTER_PLANE + k), 6 * FILTER_PLANE, six)


winograd_pairs = winograd_with(_patch_pairs, _filter_pairs)
