"""A connected layer that skips the zeros of its input. For one-hot text, a product becomes a look-up."""

from pydn.backends.cpu.arguments import ConvolutionJob, Pointer, WeightGradient
from pydn.backends.cpu.kernels.addresses import stream_in, stream_out
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import any_nonzero, load, load_first, store, store_first
from pydn.backends.cpu.target import LANES, PANEL


@inline
def _weights_at(panels: Pointer, channels: int, channel: int, first: int) -> Pointer:
    """In panels[panel][channel][PANEL], the vector of filters that starts at `first`."""
    return panels + ((first // PANEL * channels + channel) * PANEL + first % PANEL)


@inline
def _next_nonzero(values: Pointer, start: int, count: int) -> int:
    """The first place from `start` on whose value is not 0, or else `count`. It skips a vector at a time."""
    while start < count and not any_nonzero(load_first(values + start, count - start)):
        start += LANES
    while start < count and values[start] == 0:
        start += 1
    return min(start, count)


def sparse_product(job: ConvolutionJob, item: int, scratch: Pointer) -> None:
    """A block is a run of rows. There is no activation."""
    x, y, packed = job.x, job.epilogue.y, job.packed
    for row in range(item * job.block, min((item + 1) * job.block, x.rows)):
        values, sums = x.data + row * x.stride, y.data + row * y.stride
        for f in range(0, y.channels, LANES):
            stream_out(sums + f, load(packed.bias + f), y.channels - f)
        c = _next_nonzero(values, 0, x.channels)
        while c < x.channels:
            for f in range(0, y.channels, LANES):
                term = values[c] * load(_weights_at(packed.weights, x.channels, c, f))
                store_first(sums + f, load_first(sums + f, y.channels - f) + term, y.channels - f)
            c = _next_nonzero(values, c + 1, x.channels)


def sparse_gradient(job: WeightGradient, part: int, scratch: Pointer) -> None:
    """A part is some panels of the filters."""
    x, dy = job.x, job.dy
    panels = (dy.channels + PANEL - 1) // PANEL
    first = part * panels // job.parts * PANEL
    stop = min((part + 1) * panels // job.parts * PANEL, dy.channels)
    for row in range(x.rows):
        values, gradients = x.data + row * x.stride, dy.data + row * dy.stride
        c = _next_nonzero(values, 0, x.channels)
        while c < x.channels:
            for f in range(first, stop, LANES):
                sums = _weights_at(job.sums, x.channels, c, f)
                store(sums, load(sums) + values[c] * stream_in(gradients + f, dy.channels - f))
            c = _next_nonzero(values, c + 1, x.channels)
