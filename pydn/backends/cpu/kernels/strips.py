"""Copying a part of an image with its zero padding, so that the arithmetic needs no bounds checks."""

from pydn.backends.cpu.arguments import Pointer, Tensor
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.simd import load_first, store
from pydn.backends.cpu.target import LANES


@inline
def pixel_at(x: Tensor, row: int, y: int, column: int) -> Pointer:
    return x.data + ((row * x.height + y) * x.width + column) * x.stride


@inline
def aligned(count: int) -> int:
    """Room for `count` values and a stray vector, in whole cache lines."""
    return (count + 31) // 16 * 16


@inline
def clear(target: Pointer, count: int) -> None:
    """May write up to a vector too far."""
    for i in range(0, count, LANES):
        store(target + i, 0)


@inline
def copy(target: Pointer, source: Pointer, count: int) -> None:
    """May write up to a vector too far."""
    for i in range(0, count, LANES):
        store(target + i, load_first(source + i, count - i))


@function
def copy_strip(strip: Pointer, x: Tensor, row: int, top: int, left: int, height: int, width: int) -> None:
    """strip[height][width][channels] = the rectangle of x at (top, left), with zeros outside the image."""
    before = min(max(-left, 0), width)
    inside = max(min(left + width, x.width) - max(left, 0), 0)
    for y in range(top, top + height):
        if 0 <= y < x.height:
            source, target = pixel_at(x, row, y, max(left, 0)), strip + before * x.channels
            clear(strip, before * x.channels)
            if x.stride == x.channels:
                copy(target, source, inside * x.channels)
            else:
                for i in range(inside):
                    copy(target + i * x.channels, source + i * x.stride, x.channels)
            clear(target + inside * x.channels, (width - before - inside) * x.channels)
        else:
            clear(strip, width * x.channels)
        strip += width * x.channels
