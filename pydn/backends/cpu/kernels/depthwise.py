"""Convolution with one filter for each channel, one vector of channels at a time."""

from typing import NamedTuple

from pydn.backends.cpu.arguments import ACTIVATIONS, ConvolutionJob, Pointer, Tensor
from pydn.backends.cpu.kernels.activations import piecewise
from pydn.backends.cpu.kernels.addresses import pixel_at
from pydn.backends.cpu.kernels.epilogue import finish, fits_registers, output_pixel
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.packing import chunk_at
from pydn.backends.cpu.kernels.simd import Vector, load, load_first, splat, store, store_first
from pydn.backends.cpu.kernels.strips import load_block
from pydn.backends.cpu.target import LANES, PANEL

_LINEAR = ACTIVATIONS["linear"]


def depthwise(job: ConvolutionJob, item: int, strip: Pointer) -> None:
    """Any window. The register tile is 5 pixels by one vector of channels.

    A block is some output lines. Scratch: their padded input, then [pixel][LANES] for one line. A line's last
    tile runs on past its end, into scratch whose sums are never stored.
    """
    packed, (down, across), channels, length = job.packed, job.window, job.x.channels, job.grid.width
    block = item // job.parts
    row, top, lines, pitch, sums = load_block(job.x, job.window, job.grid, job.block, block, strip)
    step = across.stride * channels
    for line in range(lines):
        pixel = output_pixel(job.epilogue, row, top + line, 0)
        for c in range(0, channels, LANES):
            for column in range(0, length, 5):
                s0 = s1 = s2 = s3 = s4 = load(packed.bias + c)
                weights = chunk_at(packed, c // PANEL, 0) + c % PANEL
                for i in range(down.size):
                    x = strip + ((line * down.stride + i * down.dilation) * pitch + column * step + c)
                    for _ in range(across.size):
                        w = load(weights)
                        s0 += w * load(x)
                        s1 += w * load(x + step)
                        s2 += w * load(x + 2 * step)
                        s3 += w * load(x + 3 * step)
                        s4 += w * load(x + 4 * step)
                        x, weights = x + across.dilation * channels, weights + PANEL
                tile = sums + column * LANES
                store(tile, s0)
                store(tile + LANES, s1)
                store(tile + 2 * LANES, s2)
                store(tile + 3 * LANES, s3)
                store(tile + 4 * LANES, s4)
            finish(job.epilogue, sums, LANES, pixel, length, c, min(LANES, channels - c))


class Column(NamedTuple):
    """A column of a 3x3 filter, or of what it sees."""

    upper: Vector
    middle: Vector
    lower: Vector


@inline
def _filter_column(weights: Pointer, x: Tensor, line: int) -> Column:
    """For a window centred on `line`. A tap that would lie outside the image counts for nothing."""
    upper = load(weights) if line > 0 else splat(0)
    lower = load(weights + 6 * PANEL) if line + 1 < x.height else splat(0)
    return Column(upper, load(weights + 3 * PANEL), lower)


@inline
def _seen(centre: Pointer, up: int, down: int, count: int) -> Column:
    return Column(load_first(centre + up, count), load_first(centre, count), load_first(centre + down, count))


@inline
def _dot(total: Vector, w: Column, x: Column) -> Vector:
    return total + w.upper * x.upper + w.middle * x.middle + w.lower * x.lower


def depthwise_3x3(job: ConvolutionJob, item: int, sums: Pointer) -> None:
    """A stride of 1 or 2, and a border of 1. An item is some output lines.

    The filter stays in registers while it slides along a line. Each column of the input is loaded once, in
    place, and added to the sums of the outputs that see it. Scratch: a line's sums as [pixel][LANES], for an
    epilogue that needs the registers too.
    """
    x, y, packed, stride = job.x, job.epilogue.y, job.packed, job.window.x.stride
    fused = fits_registers(job.epilogue) and not job.epilogue.residual.channels
    activation = job.epilogue.activation if fused else _LINEAR
    step, y_step = x.stride, y.stride if fused else LANES
    for line in range(item * job.block, min((item + 1) * job.block, y.rows * y.height)):
        row, centre = line // y.height, line % y.height * stride
        up, down = -x.width * step * (centre > 0), x.width * step * (centre + 1 < x.height)
        for c in range(0, x.channels, LANES):
            weights, count = chunk_at(packed, c // PANEL, 0) + c % PANEL, x.channels - c
            left, middle = _filter_column(weights, x, centre), _filter_column(weights + PANEL, x, centre)
            right, bias = _filter_column(weights + 2 * PANEL, x, centre), load(packed.bias + c)
            source = pixel_at(x, row, centre, 0) + c
            target = y.data + (line * y.width * y.stride + c) if fused else sums
            if stride == 1:
                seen = _seen(source, up, down, count)
                this, following = _dot(bias, middle, seen), _dot(bias, left, seen)
                for _ in range(x.width - 1):
                    source += step
                    seen = _seen(source, up, down, count)
                    store_first(target, piecewise(_dot(this, right, seen), activation), count)
                    this, following = _dot(following, middle, seen), _dot(bias, left, seen)
                    target += y_step
                store_first(target, piecewise(this, activation), count)
            else:
                this = bias
                for _ in range(x.width // 2):
                    this = _dot(this, middle, _seen(source, up, down, count))
                    seen = _seen(source + step, up, down, count)
                    store_first(target, piecewise(_dot(this, right, seen), activation), count)
                    this, source, target = _dot(bias, left, seen), source + 2 * step, target + y_step
                if x.width % 2:
                    this = _dot(this, middle, _seen(source, up, down, count))
                    store_first(target, piecewise(this, activation), count)
            if not fused:
                finish(job.epilogue, sums, LANES, line * y.width, y.width, c, min(LANES, count))
