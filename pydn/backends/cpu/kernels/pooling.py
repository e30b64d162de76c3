"""Max pooling, one vector of channels at a time."""

import math

from pydn.backends.cpu.arguments import Pointer, Pooling, PoolingGradient
from pydn.backends.cpu.kernels.addresses import aligned, pixel_at, stream_in, stream_out
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import if_greater, load, load_first, maximum, splat, store
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Axis


@inline
def _inside(axis: Axis, position: int, length: int) -> tuple[int, int]:
    """Where a window starts in the image, and how many of its cells are in it."""
    start = position * axis.stride - axis.before
    return max(start, 0), min(start + axis.size, length) - max(start, 0)


def max_pool(job: Pooling, item: int, columns: Pointer) -> None:
    """An item is some output lines. Scratch: the maximum of each column of their windows, as [x][channel]."""
    x, y, pitch = job.x, job.y, aligned(job.x.channels)
    for line in range(item * job.lines, min((item + 1) * job.lines, y.rows * y.height)):
        top, height = _inside(job.window.y, line % y.height, x.height)
        for column in range(x.width):
            first = pixel_at(x, line // y.height, top, column)
            for c in range(0, x.channels, LANES):
                best = splat(-math.inf)
                for i in range(height):
                    best = maximum(best, stream_in(first + (i * x.width * x.stride + c), x.channels - c))
                store(columns + (column * pitch + c), best)
        for column in range(y.width):
            left, width = _inside(job.window.x, column, x.width)
            for c in range(0, x.channels, LANES):
                best = splat(-math.inf)
                for j in range(left, left + width):
                    best = maximum(best, load(columns + (j * pitch + c)))
                stream_out(y.data + ((line * y.width + column) * y.stride + c), best, x.channels - c)


def max_pool_gradient(job: PoolingGradient, row: int, scratch: Pointer) -> None:
    """An item is a row, since windows overlap. The first maximum of a window takes its gradient."""
    x, y, dx = job.x, job.y, job.dx
    image = pixel_at(dx, row, 0, 0)
    for i in range(x.height * x.width * x.channels):
        image[i] = 0
    for line in range(y.height):
        top, height = _inside(job.window.y, line, x.height)
        for column in range(y.width):
            left, width = _inside(job.window.x, column, x.width)
            corner, d_corner = pixel_at(x, row, top, left), pixel_at(dx, row, top, left)
            for c in range(0, x.channels, LANES):
                count = x.channels - c
                best = stream_in(pixel_at(y, row, line, column) + c, count)
                unclaimed = stream_in(pixel_at(job.dy, row, line, column) + c, count)
                for i in range(height):
                    for j in range(width):
                        value = stream_in(corner + ((i * x.width + j) * x.stride + c), count)
                        share = if_greater(best, value, 0, unclaimed)
                        target = d_corner + ((i * x.width + j) * dx.stride + c)
                        stream_out(target, load_first(target, count) + share, count)
                        unclaimed -= share
