"""3x3 convolution in int8 by Winograd's F(2x2, 3x3), with 16 products in place of 36 (see `winograd`).

As in LoWino (Li et al., 2021), the transforms work in floats, and it is their points that are rounded. Each
point of each tile has a scale of its own. F(4x4, 3x3) would magnify that rounding three times as much.
"""

from typing import NamedTuple

from pydn.backends.cpu.arguments import ConvolutionJob, Int8, Pointer, Tensor
from pydn.backends.cpu.kernels.addresses import aligned
from pydn.backends.cpu.kernels.epilogue import finish_rectangle
from pydn.backends.cpu.kernels.int8 import TINY, store_rounded
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters, panels_of
from pydn.backends.cpu.kernels.products import Product, Rows, raw, straight
from pydn.backends.cpu.kernels.simd import Vector, call_with_record, counts_as_floats, load, splat, store
from pydn.backends.cpu.kernels.simd_bytes import higher, higher_neighbours, magnitude
from pydn.backends.cpu.kernels.winograd_tiles import square_at
from pydn.backends.cpu.planes import SUM_PLANE, WINOGRAD_TILES
from pydn.backends.cpu.target import LANES, PANEL


@inline
def _tile_position(y: Tensor, tile: int) -> tuple[int, int, int]:
    """The row, line and column of a tile's first output."""
    down, across = (y.height + 1) // 2, (y.width + 1) // 2
    return tile // (down * across), tile // across % down * 2, tile % across * 2


@inline
def _kept(target: Pointer, value: Vector, reach: Vector) -> Vector:
    store(target, value)
    return higher(reach, magnitude(value))


@function
def _transform_patch(job: ConvolutionJob, tile: int, reaches: Pointer, points: Pointer) -> None:
    """Bᵀ d B into points[16][channel], which has room for a patch too, and their magnitudes into `reaches`.

    Along a side, Bᵀ d = (d₀ − d₂, d₁ + d₂, d₂ − d₁, d₁ − d₃).
    """
    (row, line, column), count = _tile_position(job.grid, tile), job.x.channels
    top, left = line - job.window.y.before, column - job.window.x.before
    patch, down, across = square_at(job.x, row, top, left, 4, points + 16 * count)
    for i in range(4):
        u, v = patch + (i if i < 3 else 1) * down, patch + (2 if i < 2 else 2 * i - 3) * down
        sign = splat(1 if i == 1 else -1)
        r0 = r1 = r2 = r3 = splat(TINY)
        for c in range(0, count, LANES):
            d0 = load(u + c) + sign * load(v + c)
            d1 = load(u + (c + across)) + sign * load(v + (c + across))
            d2 = load(u + (c + 2 * across)) + sign * load(v + (c + 2 * across))
            d3 = load(u + (c + 3 * across)) + sign * load(v + (c + 3 * across))
            at = points + (4 * i * count + c)
            r0, r1 = _kept(at, d0 - d2, r0), _kept(at + count, d1 + d2, r1)
            r2, r3 = _kept(at + 2 * count, d2 - d1, r2), _kept(at + 3 * count, d1 - d3, r3)
        store(reaches + i * LANES, higher_neighbours(higher_neighbours(r0, r1), higher_neighbours(r2, r3)))


@function
def _round_points(reaches: Pointer, points: Pointer, channels: int, target: Pointer, steps: Pointer) -> None:
    """Into target[16][channel] and steps[16]. A point's reach is the highest of LANES / 4 values."""
    count = 4 * LANES
    while count > 16:
        count //= 2
        for i in range(0, count, LANES):
            store(reaches + i, higher_neighbours(load(reaches + 2 * i), load(reaches + (2 * i + LANES))))
    for i in range(0, 16, LANES):
        store(steps + i, load(reaches + i) * (1 / 127))
        store(reaches + i, 127 / load(reaches + i))
    for point in range(16):
        for c in range(point * channels, (point + 1) * channels, LANES):
            store_rounded(target + (c >> 2), reaches[point] * load(points + c), 0)


class Points(NamedTuple):
    """A tile's 16 sums for one vector of filters, and what scales them."""

    sums: Pointer
    steps: Pointer
    scales: Pointer


@inline
def _point(points: Points, i: int) -> Vector:
    whole = counts_as_floats(load(points.sums + i * SUM_PLANE))
    return whole * load(points.scales + i * PANEL) * points.steps[i]


@inline
def _side(points: Points, line: int) -> tuple[Vector, Vector]:
    """Aᵀ m = (m₀ + m₁ + m₂, m₁ − m₂ − m₃)."""
    m1, m2 = _point(points, 4 * line + 1), _point(points, 4 * line + 2)
    return _point(points, 4 * line) + (m1 + m2), (m1 - m2) - _point(points, 4 * line + 3)


@inline
def _transform_sums(points: Points, bias: Vector, upper: Pointer, lower: Pointer) -> None:
    (a0, b0), (a1, b1), (a2, b2), (a3, b3) = (
        _side(points, 0),
        _side(points, 1),
        _side(points, 2),
        _side(points, 3),
    )
    a1, b1 = a1 + bias, b1 + bias
    store(upper, a0 + a1 + a2)
    store(upper + PANEL, b0 + b1 + b2)
    store(lower, a1 - a2 - a3)
    store(lower + PANEL, b1 - b2 - b3)


@function
def _store_tiles(int8: Int8, first_tile: int, tiles: int, panel: int, sums: Pointer, steps: Pointer) -> None:
    """The tiles that lie side by side are finished together."""
    (job, rounding), y, outputs = int8, int8.convolution.grid, sums + 16 * SUM_PLANE
    (first, width), scales, done = panel_filters(job.packed, panel), rounding.scales + 16 * panel * PANEL, 0
    while done < tiles:
        row, line, column = _tile_position(y, first_tile + done)
        run = min(tiles - done, (y.width - column + 1) // 2)
        for tile in range(done, done + run):
            upper = outputs + 2 * (tile - done) * PANEL
            for c in range(0, width, LANES):
                points = Points(sums + (tile * PANEL + c), steps + 16 * tile, scales + c)
                bias = load(job.packed.bias + (first + c))
                _transform_sums(points, bias, upper + c, upper + (c + 2 * run * PANEL))
        lines, columns = min(2, y.height - line), min(2 * run, y.width - column)
        finish_rectangle(job.epilogue, outputs, 2 * run, row, line, column, lines, columns, first, width)
        done += run


def winograd_bytes(int8: Int8, item: int, steps: Pointer) -> None:
    """A block is a run of tiles.

    Scratch: steps[tile][16], inputs[tile][16][channel], sums[16][tile][PANEL], and room for the transforms.
    """
    job, rounding = int8
    packed, y, slots = job.packed, job.grid, job.packed.channels
    first_tile = item // job.parts * job.block
    tiles = min(job.block, y.rows * ((y.height + 1) // 2) * ((y.width + 1) // 2) - first_tile)
    inputs, pitch = steps + 16 * WINOGRAD_TILES, aligned(16 * slots)
    sums = inputs + tiles * pitch
    for tile in range(tiles):
        _transform_patch(job, first_tile + tile, sums, sums + 4 * LANES)
        _round_points(sums, sums + 4 * LANES, job.x.channels, inputs + tile * pitch, steps + 16 * tile)
    first_panel, last_panel = panels_of(job, item)
    for panel in range(first_panel, last_panel):
        _, width = panel_filters(packed, panel)
        for point in range(16):
            a, b = Rows(inputs + point * slots, pitch), chunk_at(packed, panel, 0) + point * slots * PANEL
            start, output = (
                Rows(rounding.starts + (16 * panel + point) * PANEL, 0),
                raw(sums + point * SUM_PLANE),
            )
            call_with_record(
                job.tile, Product(a, straight(slots), b, width, start, output, b + slots * PANEL), tiles
            )
        _store_tiles(int8, first_tile, tiles, panel, sums, steps)
