"""The softmax of attention, over each pixel's channels."""

from pydn.backends.cpu.arguments import Pointer, Softmax
from pydn.backends.cpu.kernels.activations import exp
from pydn.backends.cpu.kernels.simd import load, load_first, maximum, splat, store, store_first
from pydn.backends.cpu.target import LANES


def softmax(job: Softmax, item: int, lanes: Pointer) -> None:
    """In place. An item is a run of pixels. Scratch: one vector, so that its lanes can be read."""
    x = job.x
    whole = x.channels - x.channels % LANES
    for pixel in range(item * job.pixels, min((item + 1) * job.pixels, x.rows * x.height * x.width)):
        values = x.data + pixel * x.stride

        peaks = splat(values[0])
        for c in range(0, whole, LANES):
            peaks = maximum(peaks, load(values + c))
        store(lanes, peaks)
        peak = lanes[0]
        for lane in range(LANES):
            peak = max(peak, lanes[lane])
        for c in range(whole, x.channels):
            peak = max(peak, values[c])

        totals = splat(0)
        for c in range(0, whole, LANES):
            powers = exp(load(values + c) - peak)
            store(values + c, powers)
            totals += powers
        rest = x.channels - whole
        store_first(values + whole, exp(load_first(values + whole, rest) - peak), rest)
        store(lanes, totals + load_first(values + whole, rest))
        total = lanes[0]
        for lane in range(1, LANES):
            total += lanes[lane]

        share = splat(1 / total)
        for c in range(0, x.channels, LANES):
            store_first(values + c, share * load_first(values + c, x.channels - c), x.channels - c)
