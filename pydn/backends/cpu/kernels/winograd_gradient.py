"""The weight gradient of a 3x3 convolution, by differentiating Winograd's formula (see `winograd`).

    dg = Gᵀ [ Σ over tiles of (A dY Aᵀ) ⊙ (Bᵀ d B) ] G

Each of the 36 points of the bracket is a matrix product of channels by filters.
"""

from collections.abc import Callable

from pydn.backends.cpu.arguments import Pointer, Tensor, WeightGradient
from pydn.backends.cpu.kernels.addresses import clear, pixel_at
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.products import Product, Rows, Walk, multiply_transposed_with, raw
from pydn.backends.cpu.kernels.simd import load, prefetch, store
from pydn.backends.cpu.kernels.winograd_tiles import (
    Six,
    input_transform,
    paired,
    square_at,
    store_six,
    tile_count,
    tile_position,
)
from pydn.backends.cpu.planes import (
    FAR,
    FAR_SCALE,
    NEAR,
    NEAR_SCALE,
    PART_CHANNELS,
    PART_FILTERS,
    PART_PLANE,
    PART_SUM_PLANE,
)
from pydn.backends.cpu.target import LANES, PANEL

_HALF = 36 * PART_CHANNELS  # room for a square, or for its points


@inline
def _spread(source: Pointer, step: int) -> Six:
    """A dY, along one side."""
    d0, d1, d2, d3 = load(source), load(source + step), load(source + 2 * step), load(source + 3 * step)
    near, near_odd = d0 + NEAR**2 * d2, d1 + NEAR**2 * d3
    far, far_odd = d0 + FAR**2 * d2, d1 + FAR**2 * d3
    return Six(
        d0, near + NEAR * near_odd, near - NEAR * near_odd, far + FAR * far_odd, far - FAR * far_odd, d3
    )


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


def _transform_with(along: Callable[[Pointer, int], Six], side: int) -> Callable[..., None]:
    """The transform of one operand, from that along a side of its squares: 6 of x, or 4 of dy."""
    is_padded = side == 6

    @inline
    def corner(job: WeightGradient, tile: int) -> tuple[int, int, int]:
        row, top, left = tile_position(job.dy, tile)
        return row, top - is_padded * job.window.y.before, left - is_padded * job.window.x.before

    @function
    def transform_lines(job: WeightGradient, x: Tensor, tile: int, half: Pointer) -> None:
        """Into half[vector of channels][column][line], which is followed by room for the square."""
        row, top, left = corner(job, tile)
        square, line_step, step = square_at(x, row, top, left, side, half + _HALF)
        ahead = pixel_at(x, *corner(job, tile + 2))
        for c in range(0, x.channels, LANES):
            for i in range(side):
                for j in range(side - 4, side):  # neighbours share the other columns
                    prefetch(ahead + ((i * x.width + j) * x.stride + c))
                store_six(half + (36 * c + i * LANES), 6 * LANES, along(square + (i * line_step + c), step))

    @function
    def transform(job: WeightGradient, x: Tensor, first: int, stop: int, points: Rows, even: Pointer) -> None:
        """A run of tiles, into points[36][tile][channel]. In bfloat16 two tiles share a slot."""
        odd, target = even + _HALF, points.data
        while first < stop:
            transform_lines(job, x, first, even)
            if job.tile and first + 1 < stop:
                transform_lines(job, x, first + 1, odd)
            elif job.tile:
                clear(odd, _HALF)
            for c in range(0, x.channels, LANES):
                for j in range(6):
                    at = 36 * c + 6 * j * LANES
                    six = along(even + at, LANES)
                    if job.tile:
                        six = paired(six, along(odd + at, LANES))
                    store_six(target + (j * PART_PLANE + c), 6 * PART_PLANE, six)
            first, target = first + (2 if job.tile else 1), target + points.step

    return transform


_transform_inputs, _transform_gradients = _transform_with(input_transform, 6), _transform_with(_spread, 4)


@inline
def _collect_panel(sums: Pointer, channels: int, target: Pointer, tap: int, half: Pointer) -> None:
    """Gᵀ m G, from sums[36][channel][PANEL] into target[tap][channel][PANEL]."""
    for k in range(0, channels * PANEL, LANES):
        for i in range(6):
            _collect(sums + (6 * i * PART_SUM_PLANE + k), PART_SUM_PLANE, half + i * LANES, 6 * LANES)
        for j in range(3):
            _collect(half + j * 6 * LANES, LANES, target + (j * tap + k), 3 * tap)


def winograd_gradient(job: WeightGradient, item: int, inputs: Pointer) -> None:
    """A part is PART_CHANNELS by PART_FILTERS. The register tile is channels by one panel.

    Scratch: inputs[36][tile][channel] and gradients[36][tile][PANEL] for one block of tiles,
    sums[panel][36][channel][PANEL], a panel of zeros, and room for three squares.
    """
    share, part = divmod(item, job.parts)
    filter_part, channel_part = divmod(part, (job.x.channels + PART_CHANNELS - 1) // PART_CHANNELS)
    x = _channels(job.x, channel_part * PART_CHANNELS, PART_CHANNELS)
    dy = _channels(job.dy, filter_part * PART_FILTERS, PART_FILTERS)
    panels = (dy.channels + PANEL - 1) // PANEL
    gradients = inputs + 36 * PART_PLANE
    sums = gradients + 36 * PART_PLANE
    zeros = sums + panels * 36 * PART_SUM_PLANE
    spare = zeros + PANEL

    clear(zeros, PANEL)
    first = begin = share * tile_count(dy) // job.shares
    end = (share + 1) * tile_count(dy) // job.shares
    while first < end:
        stop = min(first + job.block, end)
        _transform_inputs(job, x, first, stop, Rows(inputs, PART_CHANNELS), spare)
        walk = Walk(1, 0, 1, 0, (stop - first + 1) // 2 if job.tile else stop - first, PART_CHANNELS)
        for panel in range(panels):
            narrow = _channels(dy, panel * PANEL, PANEL)
            _transform_gradients(job, narrow, first, stop, Rows(gradients, PANEL), spare)
            for point in range(36):
                a, b = Rows(inputs + point * PART_PLANE, 1), gradients + point * PART_PLANE
                output = raw(sums + (panel * 36 + point) * PART_SUM_PLANE)
                start = output.rows if first > begin else Rows(zeros, 0)
                product = Product(a, walk, b, narrow.channels, start, output, a.data + PART_PLANE)
                multiply_transposed_with(job.tile, product, x.channels)
        first = stop

    tap = job.x.channels * PANEL
    first_panel = share * ((job.dy.channels + PANEL - 1) // PANEL) + filter_part * (PART_FILTERS // PANEL)
    for panel in range(panels):
        target = job.sums + ((first_panel + panel) * 9 * tap + channel_part * PART_CHANNELS * PANEL)
        _collect_panel(sums + panel * 36 * PART_SUM_PLANE, x.channels, target, tap, spare)
