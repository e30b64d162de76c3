"""The weight gradient of a 3x3 convolution, by differentiating Winograd's formula (see `winograd`).

    dg = Gᵀ [ Σ over tiles of (A dY Aᵀ) ⊙ (Bᵀ d B) ] G

Each of the 36 points of the bracket is a matrix product of channels by filters.
"""

from pydn.backends.cpu.arguments import PART_CHANNELS, PART_FILTERS, Pointer, Tensor, WeightGradient
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.products import Walk, multiply
from pydn.backends.cpu.kernels.simd import load, store
from pydn.backends.cpu.kernels.strips import aligned, clear
from pydn.backends.cpu.kernels.winograd_tiles import square_at, tile_count, tile_position, transform_patch
from pydn.backends.cpu.target import LANES, PANEL

__all__ = ["winograd_gradient"]


@inline
def _spread(source: Pointer, step: int, target: Pointer, target_step: int) -> None:
    """A dY, along one side."""
    d0, d1, d2, d3 = load(source), load(source + step), load(source + 2 * step), load(source + 3 * step)
    store(target, d0)
    store(target + target_step, (d0 + d2) + (d1 + d3))
    store(target + 2 * target_step, (d0 + d2) - (d1 + d3))
    store(target + 3 * target_step, (d0 + 4 * d2) + 2 * (d1 + 4 * d3))
    store(target + 4 * target_step, (d0 + 4 * d2) - 2 * (d1 + 4 * d3))
    store(target + 5 * target_step, d3)


@inline
def _collect(source: Pointer, step: int, target: Pointer, target_step: int) -> None:
    """Gᵀ m, along one side."""
    m1, m2, m3, m4 = (
        load(source + step),
        load(source + 2 * step),
        load(source + 3 * step),
        load(source + 4 * step),
    )
    store(target, load(source) * (1 / 4) - (m1 + m2) * (1 / 6) + (m3 + m4) * (1 / 24))
    store(target + target_step, (m2 - m1) * (1 / 6) + (m3 - m4) * (1 / 12))
    store(target + 2 * target_step, (m3 + m4 - m1 - m2) * (1 / 6) + load(source + 5 * step))


@inline
def _channels(x: Tensor, first: int, most: int) -> Tensor:
    return Tensor(x.data + first, x.rows, x.height, x.width, min(most, x.channels - first), x.stride)


@function
def _spread_tile(dy: Tensor, tile: int, points: Pointer, plane: int, half: Pointer) -> None:
    """A dY Aᵀ for one panel's filters, into points[36][plane]."""
    row, line, column = tile_position(dy, tile)
    square, line_step, step = square_at(dy, row, line, column, 4, half + 36 * LANES)
    for c in range(0, dy.channels, LANES):
        for i in range(4):
            _spread(square + (i * line_step + c), step, half + i * LANES, 4 * LANES)
        for j in range(6):
            _spread(half + j * 4 * LANES, LANES, points + (j * plane + c), 6 * plane)


def winograd_gradient(job: WeightGradient, item: int, inputs: Pointer) -> None:
    """A part is PART_CHANNELS by PART_FILTERS of the weights. The register tile is channels by one panel.

    Scratch: inputs[36][tile][channel] and gradients[36][tile][PANEL] for one block of tiles,
    sums[panel][36][channel][PANEL], and room for one patch.
    """
    share, part = divmod(item, job.parts)
    filter_part, channel_part = divmod(part, (job.x.channels + PART_CHANNELS - 1) // PART_CHANNELS)
    x = _channels(job.x, channel_part * PART_CHANNELS, PART_CHANNELS)
    dy = _channels(job.dy, filter_part * PART_FILTERS, PART_FILTERS)
    panels = (dy.channels + PANEL - 1) // PANEL
    input_plane, gradient_plane = aligned(job.block * PART_CHANNELS), aligned(job.block * PANEL)
    sum_plane = aligned(PART_CHANNELS * PANEL)
    gradients = inputs + 36 * input_plane
    sums = gradients + 36 * gradient_plane
    spare = sums + panels * 36 * sum_plane

    clear(sums, panels * 36 * sum_plane)
    first, stop = share * tile_count(dy) // job.shares, (share + 1) * tile_count(dy) // job.shares
    while first < stop:
        tiles = min(job.block, stop - first)
        for t in range(tiles):
            transform_patch(
                x, dy, job.window, first + t, PART_CHANNELS, inputs + t * PART_CHANNELS, input_plane, spare
            )
        walk = Walk(1, 0, 1, 0, tiles, PART_CHANNELS)
        for panel in range(panels):
            narrow = _channels(dy, panel * PANEL, PANEL)
            for t in range(tiles):
                _spread_tile(narrow, first + t, gradients + t * PANEL, gradient_plane, spare)
            for point in range(36):
                a, b = inputs + point * input_plane, gradients + point * gradient_plane
                target = sums + (panel * 36 + point) * sum_plane
                multiply(a, x.channels, 1, walk, b, narrow.channels, target, PANEL, target)
        first += tiles

    tap = job.x.channels * PANEL
    first_panel = share * ((job.dy.channels + PANEL - 1) // PANEL) + filter_part * (PART_FILTERS // PANEL)
    for panel in range(panels):
        points = sums + panel * 36 * sum_plane
        target = job.sums + ((first_panel + panel) * 9 * tap + channel_part * PART_CHANNELS * PANEL)
        for k in range(0, x.channels * PANEL, LANES):
            for i in range(6):
                _collect(points + (6 * i * sum_plane + k), sum_plane, spare + i * LANES, 6 * LANES)
            for j in range(3):
                _collect(spare + j * 6 * LANES, LANES, target + (j * tap + k), 3 * tap)
