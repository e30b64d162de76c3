"""A convolution's weight gradient: dW[tap][channel][filter] = Σ over pixels of x[pixel + tap]·dy[pixel]."""

from pydn.backends.cpu.arguments import Pointer, Unpacking, WeightGradient
from pydn.backends.cpu.kernels.addresses import pixel_at
from pydn.backends.cpu.kernels.bfloat16 import fold
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters
from pydn.backends.cpu.kernels.products import Product, Rows, Walk, multiply_transposed_with, raw
from pydn.backends.cpu.kernels.simd import load, load_first, scatter, splat, store
from pydn.backends.cpu.kernels.strips import copy, load_block
from pydn.backends.cpu.target import LANES, PANEL


def dense_gradient(job: WeightGradient, item: int, strip: Pointer) -> None:
    """The register tile is up to TILE_ROWS channels by one panel of filters, summed over a block of lines.

    Scratch: the block's padded input, then its dy for one panel as [pixel][PANEL].
    """
    x, dy, (down, across) = job.x, job.dy, job.window
    channels, filters = x.channels // job.groups, dy.channels // job.groups
    panels, blocks = (filters + PANEL - 1) // PANEL, dy.rows * ((dy.height + job.block - 1) // job.block)
    share, part = divmod(item, job.parts)
    # Where the taps of a line adjoin, they count as so many more channels.
    joined = across.size if job.groups == 1 and across.dilation == 1 else 1

    for block in range(share * blocks // job.shares, (share + 1) * blocks // job.shares):
        row, top, lines, pitch, b = load_block(x, job.window, dy, job.block, block, strip)
        kept, line_step = (lines + 1) // 2 if job.tile else lines, down.stride * pitch
        if job.tile:
            reach = ((down.size - 1) * down.dilation + 1) * pitch
            fold(strip, (kept - 1) * line_step + reach, kept * line_step, (lines - 1) * line_step + reach)
        walk = Walk(kept, line_step, 1, 0, dy.width, across.stride * x.channels)
        for panel in range(
            part * job.groups * panels // job.parts, (part + 1) * job.groups * panels // job.parts
        ):
            group, first = panel // panels, panel % panels * PANEL
            width = min(PANEL, filters - first)
            for p in range(lines * dy.width):
                copy(b + p * PANEL, pixel_at(dy, row, top, p) + (group * filters + first), width)
            if job.tile:
                fold(b, kept * dy.width * PANEL, kept * dy.width * PANEL, lines * dy.width * PANEL)
            sums = (
                job.sums + (share * job.groups * panels + panel) * down.size * across.size * channels * PANEL
            )
            for i in range(down.size):
                for j in range(across.size // joined):
                    a = strip + (
                        i * down.dilation * pitch + j * across.dilation * x.channels + group * channels
                    )
                    output, ahead = raw(sums), sums + joined * channels * PANEL
                    product = Product(Rows(a, 1), walk, b, width, output.rows, output, ahead)
                    multiply_transposed_with(job.tile, product, joined * channels)
                    sums += joined * channels * PANEL


def depthwise_gradient(job: WeightGradient, share: int, strip: Pointer) -> None:
    """The register tile is 3 taps of a line by one vector of channels. Scratch: a block's padded input.

    A line's last tile runs on past its taps, into scratch whose sums are never stored.
    """
    x, dy, (down, across) = job.x, job.dy, job.window
    blocks, panels = dy.rows * ((dy.height + job.block - 1) // job.block), (x.channels + PANEL - 1) // PANEL
    tap_step, taps = across.dilation * x.channels, down.size * across.size
    for block in range(share * blocks // job.shares, (share + 1) * blocks // job.shares):
        row, top, lines, pitch, _ = load_block(x, job.window, dy, job.block, block, strip)
        for line in range(lines):
            for c in range(0, x.channels, LANES):
                gradients = pixel_at(dy, row, top + line, 0) + c
                sums = job.sums + ((share * panels + c // PANEL) * taps * PANEL + c % PANEL)
                for i in range(down.size):
                    for j in range(0, across.size, 3):
                        seen = strip + ((line * down.stride + i * down.dilation) * pitch + j * tap_step + c)
                        s0 = s1 = s2 = splat(0)
                        for p in range(dy.width):
                            d = load_first(gradients + p * dy.stride, x.channels - c)
                            s0 += d * load(seen)
                            s1 += d * load(seen + tap_step)
                            s2 += d * load(seen + 2 * tap_step)
                            seen += across.stride * x.channels
                        for tap in range(j, min(j + 3, across.size)):
                            target = sums + (i * across.size + tap) * PANEL
                            store(target, load(target) + s0)
                            s0, s1 = s1, s2


def unpack(job: Unpacking, panel: int, scratch: Pointer) -> None:
    """An item is a panel. Its shares are added up in order, so that a run can be repeated exactly."""
    packed = job.packed
    (first, width), size = panel_filters(packed, panel), packed.channels * packed.taps
    for i in range(0, width, LANES):
        for c in range(packed.channels):
            for tap in range(packed.taps):
                total, place = splat(0), (tap * packed.channels + c) * PANEL + i
                for share in range(job.shares):
                    total += load(chunk_at(packed, share * packed.groups * packed.panels + panel, 0) + place)
                scatter(job.target + ((first + i) * size + c * packed.taps + tap), size, total, width - i)
