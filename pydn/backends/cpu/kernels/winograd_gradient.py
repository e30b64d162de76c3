"""The weight gradient of a 3x3 convolution, by differentiating Winograd's formula (see `winograd`).

    dg = Gᵀ [ Σ over tiles of (A dY Aᵀ) ⊙ (Bᵀ d B) ] G

Each of the 36 points of the bracket is a matrix product of channels by filters.
"""

from pydn.backends.cpu.arguments import Pointer, Tensor, WeightGradient
from pydn.backends.cpu.kernels.addresses import clear
from pydn.backends.cpu.kernels.bfloat16 import fold
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.products import Product, Rows, Walk, multiply_transposed_for, raw
from pydn.backends.cpu.kernels.simd import load, store
from pydn.backends.cpu.kernels.winograd_tiles import (
    FAR,
    FAR_SCALE,
    NEAR,
    NEAR_SCALE,
    square_at,
    tile_count,
    tile_position,
    transform_patch,
)
from pydn.backends.cpu.planes import FILTER_PLANE, INPUT_PLANE, PART_FILTERS, SUM_PLANE, WINOGRAD_CHUNK
from pydn.backends.cpu.target import LANES, PANEL


@inline
def _spread(source: Pointer, step: int, target: Pointer, target_step: int) -> None:
    """A dY, along one side."""
    d0, d1, d2, d3 = load(source), load(source + step), load(source + 2 * step), load(source + 3 * step)
    near, near_odd = d0 + NEAR**2 * d2, d1 + NEAR**2 * d3
    far, far_odd = d0 + FAR**2 * d2, d1 + FAR**2 * d3
    store(target, d0)
    store(target + target_step, near + NEAR * near_odd)
    store(target + 2 * target_step, near - NEAR * near_odd)
    store(target + 3 * target_step, far + FAR * far_odd)
    store(target + 4 * target_step, far - FAR * far_odd)
    store(target + 5 * target_step, d3)


@inline
def _collect(source: Pointer, step: int, target: Pointer, target_step: int) -> None:
    """Gᵀ m, along one side."""
    m1, m2 = NEAR_SCALE * load(source + step), NEAR_SCALE * load(source + 2 * step)
    m3, m4 = FAR_SCALE * load(source + 3 * step), FAR_SCALE * load(source + 4 * step)
    store(target, load(source) + (m1 + m2) + (m3 + m4))
    store(target + target_step, NEAR * (m1 - m2) + FAR * (m3 - m4))
    store(target + 2 * target_step, NEAR**2 * (m1 + m2) + FAR**2 * (m3 + m4) + load(source + 5 * step))


@inline
def _channels(x: Tensor, first: int, most: int) -> Tensor:
    return Tensor(x.data + first, x.rows, x.height, x.width, min(most, x.channels - first), x.stride)


@function
def _spread_tile(dy: Tensor, tile: int, points: Pointer, half: Pointer) -> None:
    """A dY Aᵀ for one panel's filters, into points[36][SUM_PLANE]."""
    row, line, column = tile_position(dy, tile)
    square, line_step, step = square_at(dy, row, line, column, 4, half + 36 * LANES)
    for c in range(0, dy.channels, LANES):
        for i in range(4):
            _spread(square + (i * line_step + c), step, half + i * LANES, 4 * LANES)
        for j in range(6):
            _spread(half + j * 4 * LANES, LANES, points + (j * SUM_PLANE + c), 6 * SUM_PLANE)


@inline
def _row(job: WeightGradient, tile: int) -> int:
    """Where a tile's points go in their planes. In bfloat16 an odd tile only stays until it is joined."""
    return (tile + 1) // 2 if job.tile else tile


@inline
def _join(job: WeightGradient, tile: int, tiles: int, points: Pointer, width: int, plane: int) -> None:
    """In bfloat16, pair an odd tile with the one before it, or the last of an odd number with nothing."""
    if job.tile and (tile % 2 or tile == tiles - 1):
        for point in range(36):
            fold(points + (point * plane + tile // 2 * width), width, width, (1 + tile % 2) * width)


def winograd_gradient(job: WeightGradient, item: int, inputs: Pointer) -> None:
    """A part is a chunk of channels by PART_FILTERS. The register tile is channels by one panel.

    Scratch: inputs[36][tile][channel] and gradients[36][tile][PANEL] for one block of tiles,
    sums[panel][36][channel][PANEL], and room for one patch.
    """
    share, part = divmod(item, job.parts)
    filter_part, channel_part = divmod(part, (job.x.channels + WINOGRAD_CHUNK - 1) // WINOGRAD_CHUNK)
    x = _channels(job.x, channel_part * WINOGRAD_CHUNK, WINOGRAD_CHUNK)
    dy = _channels(job.dy, filter_part * PART_FILTERS, PART_FILTERS)
    panels = (dy.channels + PANEL - 1) // PANEL
    gradients = inputs + 36 * INPUT_PLANE
    sums = gradients + 36 * SUM_PLANE
    spare = sums + panels * 36 * FILTER_PLANE

    clear(sums, panels * 36 * FILTER_PLANE)
    first, stop = share * tile_count(dy) // job.shares, (share + 1) * tile_count(dy) // job.shares
    while first < stop:
        tiles = min(job.block, stop - first)
        for t in range(tiles):
            transform_patch(x, dy, job.window, first + t, inputs + _row(job, t) * WINOGRAD_CHUNK, spare)
            _join(job, t, tiles, inputs, WINOGRAD_CHUNK, INPUT_PLANE)
        walk = Walk(1, 0, 1, 0, _row(job, tiles), WINOGRAD_CHUNK)
        for panel in range(panels):
            narrow = _channels(dy, panel * PANEL, PANEL)
            for t in range(tiles):
                _spread_tile(narrow, first + t, gradients + _row(job, t) * PANEL, spare)
                _join(job, t, tiles, gradients, PANEL, SUM_PLANE)
            for point in range(36):
                a, b = inputs + point * INPUT_PLANE, gradients + point * SUM_PLANE
                output = raw(sums + (panel * 36 + point) * FILTER_PLANE)
                product = Product(Rows(a, 1), walk, b, narrow.channels, output.rows, output, a + INPUT_PLANE)
                multiply_transposed_for(job, product, x.channels)
        first += tiles

    tap = job.x.channels * PANEL
    first_panel = share * ((job.dy.channels + PANEL - 1) // PANEL) + filter_part * (PART_FILTERS // PANEL)
    for panel in range(panels):
        points = sums + panel * 36 * FILTER_PLANE
        target = job.sums + ((first_panel + panel) * 9 * tap + channel_part * WINOGRAD_CHUNK * PANEL)
        for k in range(0, x.channels * PANEL, LANES):
            for i in range(6):
                _collect(points + (6 * i * FILTER_PLANE + k), FILTER_PLANE, spare + i * LANES, 6 * LANES)
            for j in range(3):
                _collect(spare + j * 6 * LANES, LANES, target + (j * tap + k), 3 * tap)
