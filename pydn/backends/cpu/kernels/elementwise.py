"""Sums, products, activations, upsampling and copies, one vector of channels at a time."""

from pydn.backends.cpu.arguments import Elementwise, Pointer, Tensor, Transposition
from pydn.backends.cpu.kernels.activations import activate
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import load_first, store_first
from pydn.backends.cpu.kernels.strips import pixel_at
from pydn.backends.cpu.target import LANES

__all__ = ["elementwise", "transpose"]


@inline
def _stretched(x: Tensor, y: Tensor, line: int, column: int) -> Pointer:
    """The pixel of x that lies under a pixel of y."""
    if x.width == y.width and x.height == y.height:
        return x.data + (line * x.width + column) * x.stride
    return pixel_at(x, line // y.height, line % y.height * x.height // y.height, column * x.width // y.width)


def elementwise(job: Elementwise, item: int, scratch: Pointer) -> None:
    """An item is some output lines."""
    y = job.y
    for line in range(item * job.lines, min((item + 1) * job.lines, y.rows * y.height)):
        for column in range(y.width):
            a = _stretched(job.a, y, line, column)
            b = _stretched(job.b, y, line, column) if job.b.channels else a
            for c in range(0, y.channels, LANES):
                value = load_first(a + c, y.channels - c)
                if job.b.channels:
                    other = load_first(b + c, y.channels - c)
                    value = value * other if job.multiplies else value + other
                target = y.data + ((line * y.width + column) * y.stride + c)
                store_first(target, activate(value, job.activation), y.channels - c)


def transpose(job: Transposition, item: int, scratch: Pointer) -> None:
    """An item is a run of one row's pixels, short enough to stay in the L1 cache."""
    x, area = job.tensor, job.tensor.height * job.tensor.width
    row, run = divmod(item, (area + job.pixels - 1) // job.pixels)
    first = run * job.pixels
    for c in range(x.channels):
        plane, pixels = (
            job.planes + ((row * x.channels + c) * area + first),
            x.data + ((row * area + first) * x.stride + c),
        )
        for p in range(min(job.pixels, area - first)):
            if job.to_planes:
                plane[p] = pixels[p * x.stride]
            else:
                pixels[p * x.stride] = plane[p]
