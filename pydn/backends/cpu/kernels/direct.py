"""Direct convolution. The register tile is up to TILE_ROWS neighbouring pixels by one panel of filters."""

from pydn.backends.cpu.arguments import ConvolutionJob, Pointer
from pydn.backends.cpu.kernels.addresses import runs_of
from pydn.backends.cpu.kernels.epilogue import (
    finish,
    finish_rectangle,
    finished,
    fits_registers,
    output_pixel,
)
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters, panels_of
from pydn.backends.cpu.kernels.products import Product, Rows, Walk, multiply_with, raw, straight
from pydn.backends.cpu.kernels.strips import copy_as_pairs, load_block
from pydn.backends.cpu.target import PANEL


def pointwise(job: ConvolutionJob, item: int, sums: Pointer) -> None:
    """A 1x1 convolution reads its input in place. A block is a run of pixels.

    Scratch: [block][PANEL], and in bfloat16 the block's input as pairs.
    """
    x, packed, fused = job.x, job.packed, fits_registers(job.epilogue)
    pixel = item // job.parts * job.block
    pixels = min(job.block, x.rows * x.height * x.width - pixel)
    inputs = Rows(x.data + pixel * x.stride, x.stride)
    if job.tile:
        inputs = Rows(sums + job.block * PANEL, packed.channels)
        runs, length = runs_of(x, pixels)
        for p in range(runs):
            copy_as_pairs(inputs.data + p * inputs.step, x.data + (pixel + p) * x.stride, length)
    first_panel, last_panel = panels_of(job, item)
    for panel in range(first_panel, last_panel):
        first, width = panel_filters(packed, panel)
        seen = inputs.data + panel // packed.panels * packed.channels
        start, channel = Rows(packed.bias + panel * PANEL, 0), 0
        while channel < packed.channels:
            depth, b = min(packed.chunk, packed.channels - channel), chunk_at(packed, panel, channel)
            is_final = fused and channel + depth == packed.channels
            output = finished(job.epilogue, pixel, first) if is_final else raw(sums)
            a = Rows(seen + channel, inputs.step)
            product = Product(a, straight(depth), b, width, start, output, b + depth * PANEL)
            multiply_with(job.tile, product, pixels)
            start, channel = output.rows, channel + depth
        if not fused:
            finish(job.epilogue, sums, PANEL, pixel, pixels, first, width)


def windowed(job: ConvolutionJob, item: int, strip: Pointer) -> None:
    """Any window. A block is some output lines. Scratch: their padded input, then [line][pixel][PANEL]."""
    packed, (down, across), channels, length = job.packed, job.window, job.x.channels, job.grid.width
    block = item // job.parts
    row, top, lines, pitch, sums = load_block(job.x, job.window, job.grid, job.block, block, strip)
    if job.tile:
        copy_as_pairs(strip, strip, ((lines - 1) * down.stride + (down.size - 1) * down.dilation + 1) * pitch)
        channels, pitch = channels // 2, pitch // 2
    (first_panel, last_panel), fused = panels_of(job, item), fits_registers(job.epilogue)
    for panel in range(first_panel, last_panel):
        first, width = panel_filters(packed, panel)
        seen, channel = strip + panel // packed.panels * packed.channels, 0
        while channel < packed.channels:
            depth, b = min(packed.chunk, packed.channels - channel), chunk_at(packed, panel, channel)
            walk = Walk(down.size, down.dilation * pitch, across.size, across.dilation * channels, depth, 1)
            if depth == walk.tap_step:  # the taps of a line adjoin, so one longer loop covers them
                walk = Walk(down.size, walk.line_step, 1, 0, across.size * depth, 1)
            for line in range(lines):
                a = Rows(seen + (line * down.stride * pitch + channel), across.stride * channels)
                output = raw(sums + line * length * PANEL)
                start = output.rows if channel else Rows(packed.bias + panel * PANEL, 0)
                if fused and channel + depth == packed.channels:
                    output = finished(job.epilogue, output_pixel(job.epilogue, row, top + line, 0), first)
                ahead = b + (lines + line) * depth * packed.taps // lines * PANEL  # a share of the next chunk
                multiply_with(job.tile, Product(a, walk, b, width, start, output, ahead), length)
            channel += depth
        if not fused:
            finish_rectangle(job.epilogue, sums, length, row, top, 0, lines, length, first, width)
