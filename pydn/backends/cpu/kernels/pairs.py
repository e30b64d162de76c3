"""Rounding a convolution's operands to bfloat16, two channels to a float's slot. Sums stay float32."""

from pydn.backends.cpu.arguments import FILTER_PLANE, INPUT_PLANE, WINOGRAD_CHUNK, Narrowing, Pointer, Tensor
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.simd import load_first, pair, pair_neighbours, store_first
from pydn.backends.cpu.kernels.winograd import filter_transform, transform_filter_lines, winograd_with
from pydn.backends.cpu.kernels.winograd_tiles import (
    Six,
    input_transform,
    square_at,
    store_six,
    tile_position,
    transform_lines,
)
from pydn.backends.cpu.target import LANES, PANEL
from pydn.backends.geometry import Window


def pack_pairs(job: Narrowing, line: int, scratch: Pointer) -> None:
    """For the direct kernels, which then see half the channels. An item is a line."""
    x, words = job.x, job.words
    for pixel in range(line * x.width, (line + 1) * x.width):
        source, target = x.data + pixel * x.stride, words.data + pixel * words.stride
        for c in range(0, x.channels, 2 * LANES):
            first = load_first(source + c, x.channels - c)
            second = load_first(source + (c + LANES), x.channels - c - LANES)
            store_first(target + c // 2, pair_neighbours(first, second), words.channels - c // 2)


# Winograd's points are rounded as they are stored. Channel c pairs with c + LANES, which takes no shuffle.


@inline
def _paired(a: Six, b: Six) -> Six:
    return Six(
        pair(a.p0, b.p0),
        pair(a.p1, b.p1),
        pair(a.p2, b.p2),
        pair(a.p3, b.p3),
        pair(a.p4, b.p4),
        pair(a.p5, b.p5),
    )


@function
def _patch_pairs(x: Tensor, y: Tensor, window: Window, tile: int, points: Pointer, low: Pointer) -> None:
    """Like `transform_patch`. `low` holds 72 vectors and a patch."""
    row, line, column = tile_position(y, tile)
    top, left, high = line - window.y.before, column - window.x.before, low + 36 * LANES
    patch, line_step, step = square_at(x, row, top, left, 6, high + 36 * LANES)
    for c in range(0, x.channels, 2 * LANES):
        target = points + (c // WINOGRAD_CHUNK * 36 * INPUT_PLANE + c % WINOGRAD_CHUNK // 2)
        transform_lines(patch + c, line_step, step, low)
        transform_lines(patch + (c + LANES), line_step, step, high)
        for j in range(6):
            at = j * 6 * LANES
            six = _paired(input_transform(low + at, LANES), input_transform(high + at, LANES))
            store_six(target + j * INPUT_PLANE, 6 * INPUT_PLANE, six)


@function
def _filter_pairs(filters: Pointer, depth: int, width: int, points: Pointer, low: Pointer) -> None:
    high = low + 18 * LANES
    for slot in range(depth // 2):
        channel = slot // LANES * 2 * LANES + slot % LANES
        for i in range(0, width, LANES):
            transform_filter_lines(filters, depth * PANEL, channel * PANEL + i, low)
            transform_filter_lines(filters, depth * PANEL, (channel + LANES) * PANEL + i, high)
            for j in range(6):
                at = j * 3 * LANES
                six = _paired(filter_transform(low + at, LANES), filter_transform(high + at, LANES))
                store_six(points + (j * FILTER_PLANE + slot * PANEL + i), 6 * FILTER_PLANE, six)


winograd_pairs = winograd_with(_patch_pairs, _filter_pairs, 2)
