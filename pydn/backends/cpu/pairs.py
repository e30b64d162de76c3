"""Planning a convolution in bfloat16, on pairs of channels."""

import numpy as np

from pydn.backends.cpu import convolution
from pydn.backends.cpu.arguments import Convolution, Epilogue, Narrowing, Packed, Tensor
from pydn.backends.cpu.layout import WORKSPACE, View, aligned_empty
from pydn.backends.cpu.library import kernel_address
from pydn.backends.cpu.program import Launch, run
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Array, Window
from pydn.backends.ops import Filters

_LEAST_SIDE = 32  # channels, and filters: with fewer, rounding the input costs what the products save


def suits(filters: Filters, channels: int) -> bool:
    count, depth, _, _ = filters.weights.shape
    return depth == channels and channels % 2 == 0 and min(channels, count) >= _LEAST_SIDE


def winograd(job: Convolution, threads: int) -> Launch:
    """The weights are float32's, since they are rounded after their transform."""
    if job.x.channels % (2 * LANES):
        return convolution.winograd(job, threads)
    launch = convolution.winograd(job._replace(tile=kernel_address("tile.multiply_pairs")), threads)
    return launch._replace(kernel="pairs.winograd_pairs", scratch=launch.scratch + 36 * LANES)


def pack(filters: Filters, window: Window, threads: int) -> Packed:
    """For `direct`. The even and the odd channels are each packed as usual, and then joined."""
    halves, channels = [], filters.weights.shape[1] // 2
    for first in (0, 1):
        weights = View.of(filters.weights[:, first::2])
        packed, packing = convolution.pack(weights, window, channels, filters.scale, filters.bias)
        run(threads, packing)
        halves.append(_rounded(packed.weights))
    words = aligned_empty(len(packed.weights))
    np.bitwise_or(halves[0], halves[1] << 16, out=words.view(np.uint32))
    return packed._replace(weights=words)


def direct(x: Tensor, window: Window, packed: Packed, epilogue: Epilogue, threads: int) -> list[Launch]:
    words = x._replace(data=WORKSPACE, channels=packed.channels, stride=packed.channels)
    job = convolution.job_for(words, window, packed, epilogue)
    return [
        Launch(
            "pairs.pack_pairs", Narrowing(x, words), x.rows * x.height, workspace=x.pixels * packed.channels
        ),
        convolution.direct(job._replace(tile=kernel_address("tile.multiply_pairs")), threads),
    ]


def _rounded(values: Array) -> Array:
    """The bits of the nearest bfloat16."""
    return (values.view(np.uint32) + (1 << 15)) >> 16
