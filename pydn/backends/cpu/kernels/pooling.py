"""Max pooling, one vector of channels at a time."""

import math

from pydn.backends.cpu.arguments import Pointer, Pooling
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import if_greater, load_first, splat, store_first
from pydn.backends.cpu.kernels.strips import pixel_at
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Axis

__all__ = ["max_pool"]


@inline
def _inside(axis: Axis, position: int, length: int) -> tuple[int, int]:
    """Where a window starts in the image, and how many of its cells are in it."""
    start = position * axis.stride - axis.before
    return max(start, 0), min(start + axis.size, length) - max(start, 0)


def max_pool(job: Pooling, item: int, scratch: Pointer) -> None:
    """An item is some output lines."""
    x, y = job.x, job.y
    for line in range(item * job.lines, min((item + 1) * job.lines, y.rows * y.height)):
        top, height = _inside(job.window.y, line % y.height, x.height)
        for column in range(y.width):
            left, width = _inside(job.window.x, column, x.width)
            corner = pixel_at(x, line // y.height, top, left)
            for c in range(0, x.channels, LANES):
                best = splat(-math.inf)
                for i in range(height):
                    for j in range(width):
                        value = load_first(corner + ((i * x.width + j) * x.stride + c), x.channels - c)
                        best = if_greater(best, value, best, value)
                store_first(y.data + ((line * y.width + column) * y.stride + c), best, x.channels - c)
