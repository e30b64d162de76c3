"""Convolution that is Winograd's down the image, and direct across it. `winograd_lines` has the method."""

from pydn.backends.cpu.arguments import ConvolutionJob, Pointer
from pydn.backends.cpu.kernels.epilogue import finish_rectangle
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.packing import chunk_at
from pydn.backends.cpu.kernels.products import Product, Rows, Walk, multiply, raw
from pydn.backends.cpu.kernels.simd import load, store
from pydn.backends.cpu.kernels.strips import copy_strip
from pydn.backends.cpu.kernels.winograd_tiles import input_transform, store_six
from pydn.backends.cpu.planes import FAR, NEAR
from pydn.backends.cpu.target import LANES, PANEL


@inline
def _output_transform(sums: Pointer, step: int, lines: int) -> None:
    """Aᵀ m in place, from six points to four lines or five. The point at ∞ belongs to the last."""
    m1, m2, m3, m4 = load(sums + step), load(sums + 2 * step), load(sums + 3 * step), load(sums + 4 * step)
    near, far, near_odd, far_odd = m1 + m2, m3 + m4, m1 - m2, m3 - m4
    store(sums, load(sums) + near + far)
    store(sums + step, NEAR * near_odd + FAR * far_odd)
    store(sums + 2 * step, NEAR**2 * near + FAR**2 * far)
    store(sums + 3 * step, NEAR**3 * near_odd + FAR**3 * far_odd)
    store(sums + 4 * step, NEAR**4 * near + FAR**4 * far)
    last = sums + (lines - 1) * step
    store(last, load(last) + load(sums + 5 * step))


@inline
def _multiply_point(
    job: ConvolutionJob, point: int, panel: int, strip: Rows, sums: Pointer, pixels: int, width: int
) -> None:
    """A direct convolution of one point's lines, of which there is one for each phase."""
    packed, (down, across), channels = job.packed, job.window, job.x.channels
    # A phase with fewer taps than the first has nothing at ∞.
    phases = down.stride if point < 5 else (down.size - 1) % down.stride + 1
    panel += point * packed.panels
    output, start, channel = raw(sums), Rows(packed.bias + panel * PANEL, 0), 0
    while channel < channels:
        depth, b = min(packed.chunk, channels - channel), chunk_at(packed, panel, channel)
        walk = Walk(phases, strip.step, across.size, channels, depth, 1)
        if depth == channels:  # the taps of a line adjoin
            walk = Walk(phases, strip.step, 1, 0, across.size * depth, 1)
        a = Rows(strip.data + (point * down.stride * strip.step + channel), across.stride * channels)
        multiply(Product(a, walk, b, width, start, output, b + depth * packed.taps * PANEL), pixels)
        start, channel = output.rows, channel + depth


def winograd_lines(job: ConvolutionJob, item: int, strip: Pointer) -> None:
    """A block is a run of pixels in four or five lines.

    Scratch: its padded input, which becomes [point][phase][pixel][channel], then [point][pixel][PANEL].
    """
    packed, (down, across), y = job.packed, job.window, job.grid
    lines = 6 - (down.size - 1) // down.stride
    block, part = divmod(item, job.parts)
    band, run = divmod(block, (y.width + job.block - 1) // job.block)
    row, band = divmod(band, (y.height + lines - 1) // lines)
    top, left = band * lines, run * job.block
    pixels = min(job.block, y.width - left)

    columns = (pixels - 1) * across.stride + across.size
    while columns * job.x.channels % LANES:  # so that no vector lies in two lines
        columns += 1
    pitch = columns * job.x.channels
    x_top, x_left = top * down.stride - down.before, left * across.stride - across.before
    copy_strip(strip, job.x, row, x_top, x_left, 6 * down.stride, columns)
    step = down.stride * pitch
    for i in range(0, step, LANES):
        store_six(strip + i, step, input_transform(strip + i, step))

    sums, plane = strip + 6 * step, pixels * PANEL
    for panel in range(part * packed.panels // job.parts, (part + 1) * packed.panels // job.parts):
        width = min(PANEL, packed.filters - panel * PANEL)
        for point in range(6):
            _multiply_point(job, point, panel, Rows(strip, pitch), sums + point * plane, pixels, width)
        for pixel in range(0, plane, PANEL):
            for c in range(pixel, pixel + width, LANES):
                _output_transform(sums + c, plane, lines)
        height = min(lines, y.height - top)
        finish_rectangle(job.epilogue, sums, pixels, row, top, left, height, pixels, panel * PANEL, width)
