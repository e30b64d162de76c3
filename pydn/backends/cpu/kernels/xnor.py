"""Convolution of signs with signs, 32 channels to a word (Rastegari et al., 2016).

Over K pairs of ±1, the sum of products is K − 2·(pairs that differ): an XOR and a population count. A set
bit is +1. The words travel in float32 slots, so that strips can copy them, and their zero padding is −1.
"""

from pydn.backends.cpu.arguments import Narrowing, Pointer, Xnor
from pydn.backends.cpu.kernels.epilogue import finish_rectangle
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters, panels_of
from pydn.backends.cpu.kernels.simd import (
    Vector,
    count_differences,
    counts_as_floats,
    load,
    load_first,
    sign_bits,
    splat,
    store,
    store_word,
)
from pydn.backends.cpu.kernels.strips import load_block
from pydn.backends.cpu.target import LANES, PANEL


def pack_signs(job: Narrowing, line: int, scratch: Pointer) -> None:
    """An item is a line. Channels past the last are 0, as they are in the weights, so they never differ."""
    x, words = job.x, job.words
    for pixel in range(line * x.width, (line + 1) * x.width):
        for word in range(words.channels):
            bits = 0
            for c in range(32 * word, min(32 * word + 32, x.channels), LANES):
                bits |= sign_bits(load_first(x.data + (pixel * x.stride + c), x.channels - c)) << c % 32
            store_word(words.data + (pixel * words.stride + word), bits)


@inline
def _border_terms(job: Xnor, line: int, column: int, terms: Pointer) -> Vector:
    """What the taps outside the image add if the padding counts as something other than −1."""
    x, (down, across) = job.convolution.x, job.convolution.window
    top, left = line * down.stride - down.before, column * across.stride - across.before
    total = splat(0)
    for i in range(down.size):
        for j in range(across.size):
            if not (0 <= top + i * down.dilation < x.height and 0 <= left + j * across.dilation < x.width):
                total += load(terms + (i * across.size + j) * PANEL)
    return total


def xnor(job: Xnor, item: int, strip: Pointer) -> None:
    """A block is some output lines. Scratch: their padded words, then [pixel][PANEL].

    The register tile is one pixel by one vector of filters: counting bits takes far longer than loading them.
    """
    conv = job.convolution
    packed, (down, across), y, words = conv.packed, conv.window, conv.grid, conv.x.channels
    row, top, lines, pitch, sums = load_block(conv.x, conv.window, y, conv.block, item // conv.parts, strip)
    first_panel, last_panel = panels_of(conv, item)
    for panel in range(first_panel, last_panel):
        first, width = panel_filters(packed, panel)
        for p in range(lines * y.width):
            line, column = divmod(p, y.width)
            corner = strip + (line * down.stride * pitch + column * across.stride * words)
            for c in range(0, width, LANES):
                counts, weights = splat(0), chunk_at(packed, panel, 0) + c
                for i in range(down.size):
                    for j in range(across.size):
                        seen = corner + (i * down.dilation * pitch + j * across.dilation * words)
                        for word in range(words):
                            counts = count_differences(counts, seen + word, load(weights))
                            weights += PANEL
                filters = panel * PANEL + c
                total = load(packed.bias + filters) + load(job.scale + filters) * counts_as_floats(counts)
                if job.has_border:
                    terms = job.border + (panel * packed.taps * PANEL + c)
                    total += _border_terms(job, top + line, column, terms)
                store(sums + (p * PANEL + c), total)
        finish_rectangle(conv.epilogue, sums, y.width, row, top, 0, lines, y.width, first, width)
