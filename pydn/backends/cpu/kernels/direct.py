"""Direct convolution. The register tile is up to TILE_ROWS neighbouring pixels by one panel of filters."""

from pydn.backends.cpu.arguments import Convolution, Pointer
from pydn.backends.cpu.kernels.epilogue import finish, finish_rectangle
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters, panels_of
from pydn.backends.cpu.kernels.products import Walk, multiply, straight
from pydn.backends.cpu.kernels.simd import load, store
from pydn.backends.cpu.kernels.strips import load_block
from pydn.backends.cpu.target import LANES, PANEL

__all__ = ["depthwise", "pointwise", "windowed"]


def pointwise(job: Convolution, item: int, sums: Pointer) -> None:
    """A 1x1 convolution reads its input in place. A block is a run of pixels. Scratch: [block][PANEL]."""
    x, packed = job.x, job.packed
    pixel = item // job.parts * job.block
    pixels = min(job.block, x.rows * x.height * x.width - pixel)
    first_panel, last_panel = panels_of(job, item)
    for panel in range(first_panel, last_panel):
        first, width = panel_filters(packed, panel)
        start, start_step, channel = packed.bias + panel * PANEL, 0, 0
        while channel < packed.channels:
            a = x.data + (pixel * x.stride + panel // packed.panels * packed.channels + channel)
            walk = straight(min(packed.chunk, packed.channels - channel))
            multiply(
                a, pixels, x.stride, walk, chunk_at(packed, panel, channel), width, start, start_step, sums
            )
            start, start_step, channel = sums, PANEL, channel + packed.chunk
        finish(job.epilogue, sums, PANEL, pixel, pixels, first, width)


def windowed(job: Convolution, item: int, strip: Pointer) -> None:
    """Any window. A block is some output lines. Scratch: their padded input, then [line][pixel][PANEL]."""
    packed, (down, across), channels, length = job.packed, job.window, job.x.channels, job.grid.width
    row, top, lines, pitch, sums = load_block(
        job.x, job.window, job.grid, job.block, item // job.parts, strip
    )
    first_panel, last_panel = panels_of(job, item)
    for panel in range(first_panel, last_panel):
        first, width = panel_filters(packed, panel)
        channel = 0
        while channel < packed.channels:
            depth, b = min(packed.chunk, packed.channels - channel), chunk_at(packed, panel, channel)
            walk = Walk(down.size, down.dilation * pitch, across.size, across.dilation * channels, depth, 1)
            if depth == walk.tap_step:  # the taps of a line adjoin, so one longer loop covers them
                walk = Walk(down.size, walk.line_step, 1, 0, across.size * depth, 1)
            for line in range(lines):
                a = strip + (line * down.stride * pitch + panel // packed.panels * packed.channels + channel)
                target = sums + line * length * PANEL
                start, start_step = (target, PANEL) if channel else (packed.bias + panel * PANEL, 0)
                multiply(a, length, across.stride * channels, walk, b, width, start, start_step, target)
            channel += packed.chunk
        finish_rectangle(job.epilogue, sums, length, row, top, 0, lines, length, first, width)


def depthwise(job: Convolution, item: int, strip: Pointer) -> None:
    """One filter for each channel. The register tile is 5 pixels by one vector of channels.

    A block is some output lines. Scratch: their padded input, then [pixel][LANES] for one line. A line's last
    tile runs on past its end, into scratch whose sums are never stored.
    """
    packed, (down, across), channels, length = job.packed, job.window, job.x.channels, job.grid.width
    row, top, lines, pitch, sums = load_block(
        job.x, job.window, job.grid, job.block, item // job.parts, strip
    )
    step = across.stride * channels
    for line in range(lines):
        pixel = (
            row * job.epilogue.y.height + (top + line) * job.epilogue.line_spacing
        ) * job.epilogue.y.width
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
