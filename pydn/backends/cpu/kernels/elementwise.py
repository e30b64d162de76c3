"""Sums, products, activations, upsampling and copies, one vector of channels at a time."""

from pydn.backends.cpu.arguments import Blending, Elementwise, Pointer, Tensor, Transposition
from pydn.backends.cpu.kernels.activations import activate, exp
from pydn.backends.cpu.kernels.addresses import pixel_at, stream_in, stream_out
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import gather, load, load_first, scatter, store_first
from pydn.backends.cpu.kernels.simd_shuffles import store_triples, transpose_square
from pydn.backends.cpu.target import LANES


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
                value = stream_in(a + c, y.channels - c)
                if job.b.channels:
                    other = stream_in(b + c, y.channels - c)
                    value = value * other if job.multiplies else value + other
                target = y.data + ((line * y.width + column) * y.stride + c)
                stream_out(target, activate(value, job.activation), y.channels - c)


def blend(job: Blending, item: int, scratch: Pointer) -> None:
    """An item is some output lines."""
    x, y, count = job.x, job.y, job.x.channels
    for pixel in range(item * job.lines * x.width, min((item + 1) * job.lines, x.rows * x.height) * x.width):
        for c in range(0, count, LANES):
            value, terms = load_first(x.data + (pixel * x.stride + c), count - c), job.terms + c
            a, b = load_first(terms, count - c), load_first(terms + count, count - c)
            e = exp(value)
            result = a * (e / (e + 1)) + b * value + load_first(terms + 2 * count, count - c)
            store_first(y.data + (pixel * y.stride + c), result, count - c)


@inline
def _transpose_squares(job: Transposition, planes: Pointer, pixels: Pointer, count: int) -> None:
    """The last square of a pixel's channels overlaps the one before it."""
    x, area = job.tensor, job.tensor.height * job.tensor.width
    for start in range(0, x.channels, LANES):
        c = min(start, x.channels - LANES)
        for p in range(0, count, LANES):
            in_planes, in_pixels = planes + (c * area + p), pixels + (p * x.stride + c)
            if job.to_planes:
                transpose_square(in_pixels, x.stride, in_planes, area)
            else:
                transpose_square(in_planes, area, in_pixels, x.stride)


def transpose(job: Transposition, item: int, scratch: Pointer) -> None:
    """An item is a run of one row's pixels. What does not make whole vectors moves a value at a time."""
    x, area = job.tensor, job.tensor.height * job.tensor.width
    row, run = divmod(item, (area + job.pixels - 1) // job.pixels)
    first = run * job.pixels
    planes, pixels = job.planes + (row * x.channels * area + first), x.data + (row * area + first) * x.stride
    count = min(job.pixels, area - first)
    done = count - count % LANES
    if x.channels >= LANES:
        _transpose_squares(job, planes, pixels, done)
    elif x.channels == x.stride == 3 and not job.to_planes:
        for p in range(0, done, LANES):
            red = planes + p
            store_triples(pixels + 3 * p, load(red), load(red + area), load(red + 2 * area))
    else:
        done = 0
    for c in range(x.channels):
        for p in range(done, count, LANES):
            in_planes, in_pixels = planes + (c * area + p), pixels + (p * x.stride + c)
            if job.to_planes:
                store_first(in_planes, gather(in_pixels, x.stride, count - p), count - p)
            else:
                scatter(in_pixels, x.stride, load_first(in_planes, count - p), count - p)
