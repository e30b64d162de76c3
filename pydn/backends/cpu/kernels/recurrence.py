"""An LSTM or a GRU through all of its time steps. Streams are independent, so an item is a few of them."""

import math

from pydn.backends.cpu.arguments import GruLoop, Loop, LstmLoop, Packed, Pointer
from pydn.backends.cpu.kernels.activations import logistic, tanh
from pydn.backends.cpu.kernels.addresses import clear
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.packing import chunk_at, panel_filters
from pydn.backends.cpu.kernels.products import WITH_ADDEND, Output, Product, Rows, multiply_with, straight
from pydn.backends.cpu.kernels.simd import load_first, splat, store_first
from pydn.backends.cpu.kernels.strips import copy_as_pairs
from pydn.backends.cpu.target import LANES, PANEL


@inline
def _streams_of(loop: Loop, item: int) -> int:
    return min(loop.block, loop.streams - item * loop.block)


@function
def _add_product(loop: Loop, target: Rows, x: Rows, rows: int, packed: Packed, pairs: Pointer) -> None:
    """target += x·Wᵀ + bias. In bfloat16, x is first rounded into `pairs`."""
    depth = packed.channels
    if loop.tile:
        for row in range(rows):
            copy_as_pairs(pairs + row * depth, x.data + row * x.step, 2 * depth)
        x = Rows(pairs, depth)
    for panel in range(packed.panels):
        first, width = panel_filters(packed, panel)
        place = Rows(target.data + first, target.step)
        bias = Rows(packed.bias + panel * PANEL, 0)
        weights = chunk_at(packed, panel, 0)
        output = Output(WITH_ADDEND, place, 1.0, math.inf, place)
        product = Product(x, straight(depth), weights, width, bias, output, weights + depth * PANEL)
        multiply_with(loop.tile, product, rows)


def lstm(job: LstmLoop, item: int, pairs: Pointer) -> None:
    """The drives in `gates` become the gates. `h` and `c` are filled in from their first step on."""
    loop = job.loop
    n, streams, later = loop.units, _streams_of(loop, item), loop.streams * loop.units
    for step in range(loop.steps):
        first = step * loop.streams + item * loop.block
        sums, old_h = Rows(loop.gates + first * 4 * n, 4 * n), Rows(loop.h + first * n, n)
        _add_product(loop, sums, old_h, streams, job.packed, pairs)
        for row in range(first, first + streams):
            for unit in range(0, n, LANES):
                gates, at, count = loop.gates + (row * 4 * n + unit), row * n + unit, n - unit
                f = logistic(load_first(gates, count))
                i = logistic(load_first(gates + n, count))
                g = tanh(load_first(gates + 2 * n, count))
                o = logistic(load_first(gates + 3 * n, count))
                c = f * load_first(job.c + at, count) + i * g
                store_first(job.c + (at + later), c, count)
                store_first(loop.h + (at + later), o * tanh(c), count)
                store_first(gates, f, count)
                store_first(gates + n, i, count)
                store_first(gates + 2 * n, g, count)
                store_first(gates + 3 * n, o, count)


def lstm_gradient(job: LstmLoop, item: int, scratch: Pointer) -> None:
    """The gates become the gradients of their sums. W is transposed.

    Scratch: the gradients that h and c get from later steps, each as [stream][unit], and then the pairs.
    """
    loop = job.loop
    n, streams, later = loop.units, _streams_of(loop, item), loop.streams * loop.units
    d_hs, d_cs, pairs = scratch, scratch + streams * n, scratch + 2 * streams * n
    clear(scratch, 2 * streams * n)
    for step in range(loop.steps - 1, -1, -1):
        first = step * loop.streams + item * loop.block
        for row in range(first, first + streams):
            for unit in range(0, n, LANES):
                gates, at, count = loop.gates + (row * 4 * n + unit), row * n + unit, n - unit
                own = at - first * n
                f, i = load_first(gates, count), load_first(gates + n, count)
                g, o = load_first(gates + 2 * n, count), load_first(gates + 3 * n, count)
                squashed = tanh(load_first(job.c + (at + later), count))
                dh = load_first(d_hs + own, count) + load_first(loop.dy + at, count)
                dc = load_first(d_cs + own, count) + dh * o * (1 - squashed * squashed)
                store_first(d_hs + own, splat(0), count)
                store_first(d_cs + own, dc * f, count)
                store_first(gates, dc * load_first(job.c + at, count) * f * (1 - f), count)
                store_first(gates + n, dc * g * i * (1 - i), count)
                store_first(gates + 2 * n, dc * i * (1 - g * g), count)
                store_first(gates + 3 * n, dh * squashed * o * (1 - o), count)
        d_sums = Rows(loop.gates + first * 4 * n, 4 * n)
        _add_product(loop, Rows(d_hs, n), d_sums, streams, job.packed, pairs)


def gru(job: GruLoop, item: int, pairs: Pointer) -> None:
    """The drives in `gates` become z, r and h̃. `h` is filled in from its first step on, and `reset` whole."""
    loop = job.loop
    n, streams, later = loop.units, _streams_of(loop, item), loop.streams * loop.units
    for step in range(loop.steps):
        first = step * loop.streams + item * loop.block
        sums, old_h = Rows(loop.gates + first * 3 * n, 3 * n), Rows(loop.h + first * n, n)
        _add_product(loop, sums, old_h, streams, job.for_gates, pairs)
        for row in range(first, first + streams):
            for unit in range(0, n, LANES):
                gates, at, count = loop.gates + (row * 3 * n + unit), row * n + unit, n - unit
                r = logistic(load_first(gates + n, count))
                store_first(gates + n, r, count)
                store_first(job.reset + at, r * load_first(loop.h + at, count), count)

        sums, reset = Rows(sums.data + 2 * n, 3 * n), Rows(job.reset + first * n, n)
        _add_product(loop, sums, reset, streams, job.for_candidate, pairs)
        for row in range(first, first + streams):
            for unit in range(0, n, LANES):
                gates, at, count = loop.gates + (row * 3 * n + unit), row * n + unit, n - unit
                z = logistic(load_first(gates, count))
                total = load_first(gates + 2 * n, count)
                candidate = tanh(total) if job.tanh else logistic(total)
                h = z * load_first(loop.h + at, count) + (1 - z) * candidate
                store_first(loop.h + (at + later), h, count)
                store_first(gates, z, count)
                store_first(gates + 2 * n, candidate, count)


def gru_gradient(job: GruLoop, item: int, scratch: Pointer) -> None:
    """z, r and h̃ become the gradients of their sums. Both matrices are transposed.

    Scratch: the gradients of h, from later steps, and of r·h, each as [stream][unit], and then the pairs.
    """
    loop = job.loop
    n, streams = loop.units, _streams_of(loop, item)
    d_hs, d_resets, pairs = scratch, scratch + streams * n, scratch + 2 * streams * n
    clear(d_hs, streams * n)
    for step in range(loop.steps - 1, -1, -1):
        first = step * loop.streams + item * loop.block
        for row in range(first, first + streams):
            for unit in range(0, n, LANES):
                gates, at, count = loop.gates + (row * 3 * n + unit), row * n + unit, n - unit
                own = at - first * n
                z, candidate = load_first(gates, count), load_first(gates + 2 * n, count)
                slope = 1 - candidate * candidate if job.tanh else candidate * (1 - candidate)
                dh = load_first(d_hs + own, count) + load_first(loop.dy + at, count)
                store_first(d_hs + own, dh * z, count)
                store_first(gates, dh * (load_first(loop.h + at, count) - candidate) * z * (1 - z), count)
                store_first(gates + 2 * n, dh * (1 - z) * slope, count)

        d_sums = Rows(loop.gates + first * 3 * n, 3 * n)
        d_candidate = Rows(d_sums.data + 2 * n, 3 * n)
        clear(d_resets, streams * n)
        _add_product(loop, Rows(d_resets, n), d_candidate, streams, job.for_candidate, pairs)
        for row in range(first, first + streams):
            for unit in range(0, n, LANES):
                gates, at, count = loop.gates + (row * 3 * n + unit), row * n + unit, n - unit
                own = at - first * n
                r, d_reset = load_first(gates + n, count), load_first(d_resets + own, count)
                store_first(d_hs + own, load_first(d_hs + own, count) + d_reset * r, count)
                store_first(gates + n, d_reset * load_first(loop.h + at, count) * r * (1 - r), count)
        _add_product(loop, Rows(d_hs, n), d_sums, streams, job.for_gates, pairs)
