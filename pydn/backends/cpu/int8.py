"""Planning a convolution in int8. Weights are rounded here, once, and inputs by the kernels as they run."""

from math import ceil
from typing import NamedTuple

import numpy as np

from pydn.backends.cpu import convolution
from pydn.backends.cpu.arguments import Epilogue, Int8, Packed, Rounding, Tensor
from pydn.backends.cpu.layout import in_panels
from pydn.backends.cpu.library import kernel_address
from pydn.backends.cpu.planes import SUM_PLANE, WINOGRAD_TILES
from pydn.backends.cpu.program import Launch
from pydn.backends.cpu.target import LARGEST_WEIGHT, MIDDLE, PANEL
from pydn.backends.geometry import Window
from pydn.backends.ops import Filters

_LEAST_SIDE = 32  # channels, and filters: with fewer, rounding the input costs what the products save
_MOST_TERMS = 1 << 17  # whose sum is sure to fit 32 bits

_G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)  # of F(2x2, 3x3)


class Rounded(NamedTuple):
    packed: Packed
    rounding: Rounding


def suits(filters: Filters, window: Window, channels: int) -> bool:
    count, depth, _, _ = filters.weights.shape
    is_dense = depth == channels and channels % 4 == 0
    return is_dense and min(channels, count) >= _LEAST_SIDE and window.area * channels <= _MOST_TERMS


def pack(filters: Filters, window: Window) -> Rounded:
    """Each filter gets a scale of its own, and so does each of its points in Winograd's method."""
    count, channels, _, _ = filters.weights.shape
    panels, weights = ceil(count / PANEL), filters.weights.reshape(count, channels, -1).swapaxes(1, 2)
    if convolution.is_winograd_filter(window, 1, channels, count):
        points = np.kron(_G, _G) @ weights
    else:
        points = weights.reshape(count, 1, -1)
    steps = np.maximum(points.max(-1), -points.min(-1)).clip(1e-30) / LARGEST_WEIGHT
    with np.errstate(invalid="ignore"):  # a NaN lives on in its scale
        whole = np.rint(points / steps[..., None]).astype(np.int8)
    totals, scales = whole.sum(-1, np.int32), steps * filters.scale[:, None]
    rounding = Rounding(*map(in_panels, (scales, np.float32(scales * totals), -MIDDLE * totals)))
    words, slots = in_panels(np.ascontiguousarray(whole).view(np.int32)), channels // 4
    taps = whole[0].size // channels
    return Rounded(Packed(words, in_panels(filters.bias), 1, count, panels, slots, slots, taps), rounding)


def convolve(x: Tensor, window: Window, rounded: Rounded, epilogue: Epilogue, threads: int) -> Launch:
    """The parts of a block each round it again, so there are no more than the threads need."""
    packed, rounding = rounded
    job = convolution.job_for(x, window, packed, epilogue)._replace(
        tile=kernel_address("tile.multiply_bytes")
    )
    y = job.grid
    if convolution.is_winograd_filter(window, 1, x.channels, y.channels):
        tiles = y.rows * ceil(y.height / 2) * ceil(y.width / 2)
        block, parts = convolution.winograd_cut(tiles, packed.panels, threads)
        inputs = block * (4 * x.channels + 32)
        scratch = 16 * WINOGRAD_TILES + inputs + max(20 * SUM_PLANE, 32 * x.channels + 2 * PANEL)
        job, kernel, blocks = job._replace(block=block), "winograd_int8.winograd_bytes", ceil(tiles / block)
    else:
        job, _, scratch = convolution.in_lines(job._replace(x=x._replace(channels=packed.channels)), threads)
        job, kernel, blocks = job._replace(x=x), "int8.direct_bytes", y.rows * ceil(y.height / job.block)
        parts = min(job.parts, ceil(threads / blocks))
    return Launch(kernel, Int8(job._replace(parts=parts), rounding), blocks * parts, scratch)
