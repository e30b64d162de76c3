"""Direct convolution in int8. Each block of the input is rounded on a scale of its own, as it is needed.

    x ≈ step·(q − zero),  w ≈ scale·r,  so  Σ x·w ≈ step·scale·Σ q·r − step·zero·Σ w

q and r are signed bytes. `zero` is a whole number, so the padding is exact.
"""

from pydn.backends.cpu.arguments import Int8, Pointer, Tensor
from pydn.backends.cpu.kernels.activations import ROUNDER
from pydn.backends.cpu.kernels.addresses import aligned, pixel_at, runs_of, stream_in
from pydn.backends.cpu.kernels.epilogue import finish_rectangle
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters, panels_of
from pydn.backends.cpu.kernels.products import Product, Rows, Walk, raw
from pydn.backends.cpu.kernels.simd import (
    Vector,
    call_with_record,
    counts_as_floats,
    load,
    load_first,
    splat,
    store,
)
from pydn.backends.cpu.kernels.simd_bytes import higher, highest, lower, magnitude, store_low_bytes
from pydn.backends.cpu.target import LANES, MIDDLE, PANEL

TINY = 1e-30  # the least range, so that a block of zeros has a step


@inline
def store_rounded(target: Pointer, value: Vector, zero: float) -> None:
    """The nearest whole numbers to value + zero, which must fit signed bytes."""
    store_low_bytes(target, value + (ROUNDER + MIDDLE + zero))


@function
def _scale(x: Tensor, row: int, top: int, bottom: int) -> tuple[float, float]:
    """The step and the zero for some lines. One step is left spare, for the rounding of the zero."""
    above, below = splat(TINY), splat(-TINY)
    first, (runs, length) = pixel_at(x, row, top, 0), runs_of(x, (bottom - top) * x.width)
    for run in range(runs):
        for i in range(0, length, LANES):
            value = stream_in(first + (run * x.stride + i), length - i)
            above, below = higher(above, value), lower(below, value)
    depth = highest(magnitude(below))
    step = (highest(above) + depth) / 254
    return step, (depth / step + 0.5 + 2.0**52) - 2.0**52 - 128


@inline
def _round_run(target: Pointer, source: Pointer, length: int, real: int, gain: Vector, zero: float) -> None:
    """Values past the `real` ones count as zeros. May write up to a vector's bytes too far."""
    for i in range(0, length, LANES):
        store_rounded(target + (i >> 2), gain * load_first(source + i, real - i), zero)


@function
def _round_strip(
    strip: Pointer, x: Tensor, row: int, top: int, left: int, height: int, width: int
) -> tuple[float, float]:
    """Like `copy_strip`, into bytes. Returns their step and zero."""
    step, zero = _scale(x, row, max(top, 0), min(top + height, x.height))
    gain, slots, before = splat(1 / step), x.channels >> 2, min(max(-left, 0), width)
    for y in range(top, top + height):
        inside = max(min(left + width, x.width) - max(left, 0), 0) if 0 <= y < x.height else 0
        source, (runs, length) = pixel_at(x, row, y, max(left, 0)), runs_of(x, inside)
        _round_run(strip, x.data, before * x.channels, 0, gain, zero)
        for run in range(runs):
            _round_run(strip + (before + run) * slots, source + run * x.stride, length, length, gain, zero)
        done = before + inside
        _round_run(strip + done * slots, x.data, (width - done) * x.channels, 0, gain, zero)
        strip += width * slots
    return step, zero


def direct_bytes(int8: Int8, item: int, strip: Pointer) -> None:
    """Any window. A block is some output lines. Scratch: their padded input, then [line][pixel][PANEL]."""
    job, rounding = int8
    packed, (down, across), slots, length = job.packed, job.window, job.packed.channels, job.grid.width
    row, number = divmod(item // job.parts, (job.grid.height + job.block - 1) // job.block)
    top = number * job.block
    lines = min(job.block, job.grid.height - top)
    height = (lines - 1) * down.stride + (down.size - 1) * down.dilation + 1
    span = (length - 1) * across.stride + (across.size - 1) * across.dilation + 1
    step, zero = _round_strip(
        strip, job.x, row, top * down.stride - down.before, -across.before, height, span
    )
    pitch = span * slots
    sums = strip + aligned(height * pitch)

    walk = Walk(down.size, down.dilation * pitch, across.size, across.dilation * slots, slots, 1)
    if across.dilation == 1:  # the taps of a line adjoin, so one longer loop covers them
        walk = Walk(down.size, walk.line_step, 1, 0, across.size * slots, 1)
    joined = lines if down.stride * span == across.stride * length else 1  # and so may the lines
    first_panel, last_panel = panels_of(job, item)
    for panel in range(first_panel, last_panel):
        (first, width), b = panel_filters(packed, panel), chunk_at(packed, panel, 0)
        start = Rows(rounding.starts + panel * PANEL, 0)
        for line in range(lines // joined):
            a = Rows(strip + line * down.stride * pitch, across.stride * slots)
            ahead = b + (lines + line) * slots * packed.taps // lines * PANEL  # a share of the next panel
            product = Product(a, walk, b, width, start, raw(sums + line * length * PANEL), ahead)
            call_with_record(job.tile, product, joined * length)
        for c in range(0, width, LANES):
            gain = step * load(rounding.scales + (first + c))
            bias = load(packed.bias + (first + c)) - step * zero * load(rounding.totals + (first + c))
            for at in range(c, lines * length * PANEL, PANEL):
                store(sums + at, gain * counts_as_floats(load(sums + at)) + bias)
        finish_rectangle(job.epilogue, sums, length, row, top, 0, lines, length, first, width)
