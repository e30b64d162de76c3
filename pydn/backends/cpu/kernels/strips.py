"""Copying a part of an image with its zero padding, so that the arithmetic needs no bounds checks."""

from pydn.backends.cpu.arguments import Pointer, Tensor
from pydn.backends.cpu.kernels.addresses import aligned, clear, pixel_at, runs_of, stream_in
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.simd import store, store_first
from pydn.backends.cpu.kernels.simd_pairs import pair_neighbours
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Window


@inline
def copy(target: Pointer, source: Pointer, count: int) -> None:
    """May write up to a vector too far."""
    for i in range(0, count, LANES):
        store(target + i, stream_in(source + i, count - i))


@function
def copy_as_pairs(target: Pointer, source: Pointer, count: int) -> None:
    """Into half as many slots of bfloat16. The target may be the source."""
    for i in range(0, count, 2 * LANES):
        first, second = stream_in(source + i, count - i), stream_in(source + (i + LANES), count - i - LANES)
        store_first(target + (i >> 1), pair_neighbours(first, second), count - i >> 1)


@function
def copy_strip(strip: Pointer, x: Tensor, row: int, top: int, left: int, height: int, width: int) -> None:
    """strip[height][width][channels] = the rectangle of x at (top, left), with zeros outside the image."""
    before = min(max(-left, 0), width)
    inside = max(min(left + width, x.width) - max(left, 0), 0)
    runs, length = runs_of(x, inside)
    for y in range(top, top + height):
        if 0 <= y < x.height:
            source, target = pixel_at(x, row, y, max(left, 0)), strip + before * x.channels
            clear(strip, before * x.channels)
            for i in range(runs):
                copy(target + i * length, source + i * x.stride, length)
            clear(target + inside * x.channels, (width - before - inside) * x.channels)
        else:
            clear(strip, width * x.channels)
        strip += width * x.channels


@inline
def load_block(
    x: Tensor, window: Window, y: Tensor, size: int, block: int, strip: Pointer
) -> tuple[int, int, int, int, Pointer]:
    """Copy the padded input that one block of `size` output lines sees. A block lies in one row.

    Returns the block's row, first line and lines, the strip's step between lines, and the scratch left.
    """
    down, across = window
    row, number = divmod(block, (y.height + size - 1) // size)
    line = number * size
    lines = min(size, y.height - line)
    height = (lines - 1) * down.stride + (down.size - 1) * down.dilation + 1
    width = (y.width - 1) * across.stride + (across.size - 1) * across.dilation + 1
    copy_strip(strip, x, row, line * down.stride - down.before, -across.before, height, width)
    pitch = width * x.channels
    return row, line, lines, pitch, strip + aligned(height * pitch)
