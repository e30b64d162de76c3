"""3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), with a quarter of the multiplications.

    Y = Aᵀ [ Σ over channels of (G g Gᵀ) ⊙ (Bᵀ d B) ] A

Each 6x6 patch d of the input makes one 4x4 tile Y of the output. Each of the 36 points of the bracket is a
matrix product of tiles by filters. The filters g are transformed as they are needed, a chunk at a time: kept
transformed, they would take four times the memory, and streaming that costs more than the arithmetic.
"""

from pydn.backends.cpu.arguments import Convolution, Pointer
from pydn.backends.cpu.kernels.epilogue import finish_rectangle
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters, panels_of
from pydn.backends.cpu.kernels.products import multiply, straight
from pydn.backends.cpu.kernels.simd import load, prefetch, store
from pydn.backends.cpu.kernels.strips import aligned, clear
from pydn.backends.cpu.kernels.winograd_tiles import tile_count, tile_position, transform_patch
from pydn.backends.cpu.target import LANES, PANEL

__all__ = ["winograd"]


@inline
def _filter_transform(source: Pointer, step: int, target: Pointer, target_step: int) -> None:
    """G g, along one side."""
    g0, g1, g2 = load(source), load(source + step), load(source + 2 * step)
    near, far = (g0 + g2) * (-1 / 6), g0 * (1 / 24) + g2 * (1 / 6)
    store(target, g0 * (1 / 4))
    store(target + target_step, near - g1 * (1 / 6))
    store(target + 2 * target_step, near + g1 * (1 / 6))
    store(target + 3 * target_step, far + g1 * (1 / 12))
    store(target + 4 * target_step, far - g1 * (1 / 12))
    store(target + 5 * target_step, g2)


@inline
def _output_transform(source: Pointer, step: int, target: Pointer, target_step: int) -> None:
    """Aᵀ m, along one side."""
    m0, m1, m2 = load(source), load(source + step), load(source + 2 * step)
    m3, m4, m5 = load(source + 3 * step), load(source + 4 * step), load(source + 5 * step)
    store(target, m0 + (m1 + m2) + (m3 + m4))
    store(target + target_step, (m1 - m2) + 2 * (m3 - m4))
    store(target + 2 * target_step, (m1 + m2) + 4 * (m3 + m4))
    store(target + 3 * target_step, (m1 - m2) + 8 * (m3 - m4) + m5)


@function
def _transform_filters(filters: Pointer, depth: int, points: Pointer, plane: int, half: Pointer) -> None:
    """G g Gᵀ for one chunk of one panel, into points[36][plane]."""
    tap = depth * PANEL
    for k in range(0, tap, LANES):
        for i in range(3):
            _filter_transform(filters + (3 * i * tap + k), tap, half + i * LANES, 3 * LANES)
        for j in range(6):
            _filter_transform(half + j * 3 * LANES, LANES, points + (j * plane + k), 6 * plane)


@function
def _store_tile(
    job: Convolution, tile: int, panel: int, points: Pointer, plane: int, scratch: Pointer
) -> None:
    """Aᵀ m A for one panel, and on to the epilogue."""
    y, half, sums = job.grid, scratch, scratch + 36 * LANES
    first, width = panel_filters(job.packed, panel)
    for c in range(0, width, LANES):
        for i in range(6):
            _output_transform(points + (6 * i * plane + c), plane, half + i * LANES, 6 * LANES)
        for j in range(4):
            _output_transform(half + j * 6 * LANES, LANES, sums + (j * PANEL + c), 4 * PANEL)
    row, line, column = tile_position(y, tile)
    lines, columns = min(4, y.height - line), min(4, y.width - column)
    finish_rectangle(job.epilogue, sums, 4, row, line, column, lines, columns, first, width)


def winograd(job: Convolution, item: int, scratch: Pointer) -> None:
    """A block is a run of tiles, and the register tile is up to TILE_ROWS of them by one panel.

    Scratch: inputs[chunk][36][tile][channel], filters[36][channel][PANEL], sums[36][tile][PANEL], a panel of
    zeros, and room for one patch. Each of the 36 planes is a cache line longer than it needs to be, to keep
    the planes out of each other's cache sets.
    """
    packed, y, chunk = job.packed, job.grid, job.packed.chunk
    first_tile = item // job.parts * job.block
    tiles = min(job.block, tile_count(y) - first_tile)
    chunks = (packed.channels + chunk - 1) // chunk
    input_plane, filter_plane, sum_plane = (
        aligned(tiles * chunk),
        aligned(chunk * PANEL),
        aligned(tiles * PANEL),
    )
    inputs = scratch
    filters = inputs + chunks * 36 * input_plane
    sums = filters + 36 * filter_plane
    zeros = sums + 36 * sum_plane
    spare = zeros + PANEL

    clear(zeros, PANEL)
    for tile in range(tiles):
        transform_patch(
            job.x, y, job.window, first_tile + tile, chunk, inputs + tile * chunk, input_plane, spare
        )
    first_panel, last_panel = panels_of(job, item)
    for panel in range(first_panel, last_panel):
        width = panel_filters(packed, panel)[1]
        for k in range(chunks):
            depth, raw = min(chunk, packed.channels - k * chunk), chunk_at(packed, panel, k * chunk)
            _transform_filters(raw, depth, filters, filter_plane, spare)
            for point in range(36):
                for ahead in range(0, chunk * PANEL // 4, 16):  # a 36th of the next chunk
                    prefetch(raw + (9 * depth * PANEL + point * chunk * PANEL // 4 + ahead))
                a, b = inputs + (k * 36 + point) * input_plane, filters + point * filter_plane
                target = sums + point * sum_plane
                # Aᵀ·A carries point (1, 1) to all 16 outputs with weight 1, so the bias goes in there.
                origin = packed.bias + panel * PANEL if point == 7 else zeros
                start, start_step = (target, PANEL) if k else (origin, 0)
                multiply(a, tiles, chunk, straight(depth), b, width, start, start_step, target)
        for tile in range(tiles):
            _store_tile(job, first_tile + tile, panel, sums + tile * PANEL, sum_plane, spare)
