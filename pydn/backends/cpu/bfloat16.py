"""Planning a convolution in bfloat16, on pairs of channels."""

from pydn.backends.cpu import convolution
from pydn.backends.cpu.arguments import Epilogue, Packed, Tensor
from pydn.backends.cpu.layout import View
from pydn.backends.cpu.library import kernel_address
from pydn.backends.cpu.program import Launch
from pydn.backends.geometry import Array, Window


def suits(weights: View, window: Window, channels: int) -> bool:
    """Winograd's method saves more than bfloat16 does, so it must not be lost by halving the channels."""
    count, depth, _, _ = weights.shape
    whole, halved = (convolution.is_winograd_filter(window, 1, n, count) for n in (channels, channels // 2))
    return depth == channels and channels % 2 == 0 and whole == halved


def pack(
    weights: View,
    window: Window,
    channels: int,
    scale: Array = None,
    bias: Array = None,
    *,
    lasting: bool = True,
) -> tuple[Packed, Launch]:
    """As `convolution.pack` would pack the even channels, each with the next one in its slot."""
    (filters, _, *sides), (by_filter, by_channel, *steps) = weights.shape, weights.steps
    even = View(weights.data, (filters, channels // 2, *sides), (by_filter, 2 * by_channel, *steps))
    packed, packing = convolution.pack(even, window, channels // 2, scale, bias, lasting=lasting)
    return packed, packing._replace(kernel="bfloat16.pack_filter_pairs")


def convolve(x: Tensor, window: Window, packed: Packed, epilogue: Epilogue, threads: int) -> Launch:
    """The kernels round each block of x as they need it."""
    tile = kernel_address("tile.multiply_pairs")
    job = convolution.job_for(x, window, packed, epilogue)._replace(tile=tile)
    if convolution.suits_winograd(window, 1, packed.channels, job.grid):
        return convolution.winograd(job, threads)._replace(kernel="bfloat16.winograd_pairs")
    return convolution.direct(job, threads)
