"""3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016), with a quarter of the multiplications.

    Y = Aᵀ [ Σ over channels of (G g Gᵀ) ⊙ (Bᵀ d B) ] A

Each 6x6 patch d of the input makes one 4x4 tile Y of the output. Each of the 36 points of the bracket is a
matrix product of tiles by filters. The filters g are transformed as they are needed, a chunk at a time: kept
transformed, they would take four times the memory, and streaming that costs more than the arithmetic.
"""

from collections.abc import Callable

from pydn.backends.cpu.arguments import ACTIVATIONS, ConvolutionJob, KernelActivation, Pointer
from pydn.backends.cpu.kernels.activations import piecewise
from pydn.backends.cpu.kernels.addresses import clear
from pydn.backends.cpu.kernels.epilogue import finish_rectangle, finished, fits_registers, output_pixel
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters, panels_of
from pydn.backends.cpu.kernels.products import Product, Rows, multiply_with, raw, straight
from pydn.backends.cpu.kernels.simd import Vector, load, prefetch, store, store_first
from pydn.backends.cpu.kernels.winograd_tiles import (
    Six,
    store_six,
    tile_count,
    tile_position,
    transform_patch,
)
from pydn.backends.cpu.planes import (
    FAR,
    FAR_SCALE,
    FILTER_PLANE,
    INPUT_PLANE,
    NEAR,
    NEAR_SCALE,
    SUM_PLANE,
    WINOGRAD_CHUNK,
)
from pydn.backends.cpu.target import LANES, PANEL

_LINEAR = ACTIVATIONS["linear"]

# The next chunk of filters is fetched from memory all the while: so many ninths of it while this one is
# transformed, and a share of the rest with each point's product.
_EARLY_TAPS = 5
_LATE_SHARE = (9 - _EARLY_TAPS) * WINOGRAD_CHUNK * PANEL // 36 + 1


@inline
def filter_transform(g0: Vector, g1: Vector, g2: Vector) -> Six:
    """G g, along one side."""
    near, near_odd = NEAR_SCALE * g0 + NEAR_SCALE * NEAR**2 * g2, NEAR_SCALE * NEAR * g1
    far, far_odd = FAR_SCALE * g0 + FAR_SCALE * FAR**2 * g2, FAR_SCALE * FAR * g1
    return Six(g0, near + near_odd, near - near_odd, far + far_odd, far - far_odd, g2)


@inline
def prefetch_filters(filters: Pointer, tap: int, k: int) -> None:
    """The share of the next chunk that falls to the vector at `k` in each of this one's taps."""
    for ahead in range(0, _EARLY_TAPS * LANES, 16):
        prefetch(filters + (9 * tap + _EARLY_TAPS * k + ahead))


@inline
def filter_side(source: Pointer, step: int) -> Six:
    return filter_transform(load(source), load(source + step), load(source + 2 * step))


@inline
def _output_transform(source: Pointer, step: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Aᵀ m, along one side."""
    m0, m1, m2 = load(source), load(source + step), load(source + 2 * step)
    m3, m4, m5 = load(source + 3 * step), load(source + 4 * step), load(source + 5 * step)
    near, far, near_odd, far_odd = m1 + m2, m3 + m4, m1 - m2, m3 - m4
    return (
        m0 + near + far,
        NEAR * near_odd + FAR * far_odd,
        NEAR**2 * near + FAR**2 * far,
        m5 + NEAR**3 * near_odd + FAR**3 * far_odd,
    )


@function
def _transform_filters(filters: Pointer, depth: int, width: int, points: Pointer, half: Pointer) -> None:
    """G g Gᵀ for one chunk of one panel, into points[36][FILTER_PLANE]."""
    tap = depth * PANEL
    for channel in range(0, tap, PANEL):
        for k in range(channel, channel + width, LANES):
            prefetch_filters(filters, tap, k)
            for i in range(3):
                store_six(half + i * LANES, 3 * LANES, filter_side(filters + (3 * i * tap + k), tap))
            for j in range(6):
                six = filter_side(half + j * 3 * LANES, LANES)
                store_six(points + (j * FILTER_PLANE + k), 6 * FILTER_PLANE, six)


@function
def _transform_sums(
    points: Pointer,
    biases: Pointer,
    width: int,
    activation: KernelActivation,
    tile: Rows,
    line_step: int,
    half: Pointer,
) -> None:
    """Aᵀ m A + bias for one panel, and a piecewise activation. `tile` is its first line of pixels."""
    for c in range(0, width, LANES):
        bias = load(biases + c)
        for j in range(6):
            y0, y1, y2, y3 = _output_transform(points + (j * SUM_PLANE + c), 6 * SUM_PLANE)
            store(half + j * LANES, y0)
            store(half + (6 + j) * LANES, y1)
            store(half + (12 + j) * LANES, y2)
            store(half + (18 + j) * LANES, y3)
        for i in range(4):
            target = tile.data + (i * line_step + c)
            for ahead in range(8, 12):  # the tile after next
                prefetch(target + ahead * tile.step)
            y0, y1, y2, y3 = _output_transform(half + 6 * i * LANES, LANES)
            store_first(target, piecewise(y0 + bias, activation), width - c)
            store_first(target + tile.step, piecewise(y1 + bias, activation), width - c)
            store_first(target + 2 * tile.step, piecewise(y2 + bias, activation), width - c)
            store_first(target + 3 * tile.step, piecewise(y3 + bias, activation), width - c)


@inline
def _store_tile(job: ConvolutionJob, tile: int, panel: int, points: Pointer, half: Pointer) -> None:
    """A whole tile goes straight to the output, unless the epilogue has more to do."""
    epilogue, y, sums = job.epilogue, job.epilogue.y, half + 36 * LANES
    (first, width), biases = panel_filters(job.packed, panel), job.packed.bias + panel * PANEL
    row, line, column = tile_position(job.grid, tile)
    lines, columns = min(4, job.grid.height - line), min(4, job.grid.width - column)
    if lines == columns == 4 and fits_registers(epilogue) and not epilogue.residual.channels:
        target = finished(epilogue, output_pixel(epilogue, row, line, column), first).rows
        line_step = epilogue.line_spacing * y.width * y.stride
        _transform_sums(points, biases, width, epilogue.activation, target, line_step, half)
    else:
        _transform_sums(points, biases, width, _LINEAR, raw(sums).rows, 4 * PANEL, half)
        finish_rectangle(epilogue, sums, 4, row, line, column, lines, columns, first, width)


def winograd_with(
    patch_points: Callable[..., None], filter_points: Callable[..., None]
) -> Callable[[ConvolutionJob, int, Pointer], None]:
    """The kernel, for the transforms of floats or of pairs."""

    def winograd(job: ConvolutionJob, item: int, inputs: Pointer) -> None:
        """A block is a run of tiles, and the register tile is up to TILE_ROWS of them by one panel.

        Scratch: inputs[chunk][36][tile][channel], filters[36][channel][PANEL], sums[36][tile][PANEL],
        a panel of zeros, and room for one patch.
        """
        packed, chunk = job.packed, WINOGRAD_CHUNK
        first_tile = item // job.parts * job.block
        tiles = min(job.block, tile_count(job.grid) - first_tile)
        chunks = (packed.channels + chunk - 1) // chunk
        filters = inputs + chunks * 36 * INPUT_PLANE
        sums = filters + 36 * FILTER_PLANE
        zeros = sums + 36 * SUM_PLANE
        spare = zeros + PANEL

        clear(zeros, PANEL)
        for tile in range(tiles):
            patch_points(job.x, job.grid, job.window, first_tile + tile, inputs + tile * chunk, spare)
        first_panel, last_panel = panels_of(job, item)
        for panel in range(first_panel, last_panel):
            _, width = panel_filters(packed, panel)
            for k in range(chunks):
                depth, weights = min(chunk, packed.channels - k * chunk), chunk_at(packed, panel, k * chunk)
                filter_points(weights, depth, width, filters, spare)
                for point in range(36):
                    for ahead in range(0, _LATE_SHARE, 16):
                        prefetch(weights + ((9 + _EARLY_TAPS) * depth * PANEL + point * _LATE_SHARE + ahead))
                    a = Rows(inputs + (k * 36 + point) * INPUT_PLANE, chunk)
                    b = filters + point * FILTER_PLANE
                    output = raw(sums + point * SUM_PLANE)
                    start = output.rows if k else Rows(zeros, 0)
                    product = Product(a, straight(depth), b, width, start, output, a.data + INPUT_PLANE)
                    multiply_with(job.tile, product, tiles)
            for tile in range(tiles):
                _store_tile(job, first_tile + tile, panel, sums + tile * PANEL, spare)

    return winograd


winograd = winograd_with(transform_patch, _transform_filters)
