"""Planning Winograd's method along one side, for the layers that F(4x4, 3x3) cannot take.

At a stride of 2, the even lines of the input only meet a filter's even lines, and the odd its odd. So each of
these phases is a convolution of stride 1, with half the taps. Six points then give five output lines from two
taps, or four from three, and the phases add up within each point. A 3x3 filter takes 11 products where it
took 15, and a 6x6 one takes half. The transforms run along whole lines, so any number of channels suits them.
"""

from math import ceil

import numpy as np

from pydn.backends.cpu import convolution
from pydn.backends.cpu.arguments import Epilogue, Packed, Tensor
from pydn.backends.cpu.layout import View
from pydn.backends.cpu.planes import FAR, FAR_SCALE, NEAR, NEAR_SCALE
from pydn.backends.cpu.program import Launch
from pydn.backends.cpu.target import LANES, PANEL
from pydn.backends.geometry import Window
from pydn.backends.ops import Convolve, Filters

_POINTS = np.array([0, NEAR, -NEAR, FAR, -FAR])  # and ∞
_SCALES = np.array([1, NEAR_SCALE, NEAR_SCALE, FAR_SCALE, FAR_SCALE])

_LEAST_SIDE = 20  # of the output: each weight is fetched again for each run of pixels
_LEAST_DEPTH = 64  # products in each sum: fewer do not pay for the transforms
_MOST_WEIGHTS = 300_000  # they take up to four times the room
_RUN_PIXELS, _RUN_VALUES = 160, 5120  # at most, so that a block's twelve lines stay in the L2 cache


def suits(op: Convolve, x: Tensor, y: Tensor) -> bool:
    weights, (down, across) = op.filters.weights, op.window
    count, depth, _, _ = weights.shape
    is_plain = depth == x.channels and down.dilation == across.dilation == 1 and not op.pooled
    has_taps = down.stride <= 2 and down.stride < down.size <= 3 * down.stride
    is_large = min(y.height, y.width) >= _LEAST_SIDE and weights[0].size >= _LEAST_DEPTH
    has_better = convolution.is_winograd_filter(op.window, 1, depth, count)
    return is_plain and has_taps and is_large and weights.size <= _MOST_WEIGHTS and not has_better


def pack(filters: Filters, window: Window) -> tuple[Packed, Launch]:
    """G g, packed with a group for each point, whose filters have a line for each phase."""
    count, channels, height, width = filters.weights.shape
    phases = window.y.stride
    taps = ceil(height / phases)
    padded = np.pad(filters.weights, [(0, 0), (0, 0), (0, taps * phases - height), (0, 0)])
    by_tap = padded.reshape(count, channels, taps, phases, width)
    transform = _powers(taps) * np.append(_SCALES, 1)[:, None]
    weights = np.tensordot(transform.astype(np.float32), by_tap, (1, 2)).reshape(-1, channels, phases, width)
    # Each point starts from the share of the bias that gives every line all of it.
    lines = _lines(window)
    shares = np.linalg.lstsq(_powers(lines).T, np.ones(lines), rcond=None)[0]
    bias, scale = np.outer(shares, filters.bias), np.tile(filters.scale, 6)
    return convolution.pack(View.of(weights), window, 6 * channels, scale, bias)


def convolve(x: Tensor, window: Window, packed: Packed, epilogue: Epilogue, threads: int) -> Launch:
    job = convolution.job_for(x, window, packed, epilogue)
    y = job.grid
    pixels = convolution.even(y.width, min(_RUN_PIXELS, _RUN_VALUES // x.channels))
    blocks = y.rows * ceil(y.height / _lines(window)) * ceil(y.width / pixels)
    parts = min(ceil(threads / blocks), packed.panels)
    columns = (pixels - 1) * window.x.stride + window.x.size + LANES
    scratch = 6 * (window.y.stride * columns * x.channels + pixels * PANEL)
    job = job._replace(block=pixels, parts=parts)
    return Launch("winograd_lines.winograd_lines", job, blocks * parts, scratch)


def _lines(window: Window) -> int:
    """The output lines that six points give."""
    return 7 - ceil(window.y.size / window.y.stride)


def _powers(count: int) -> np.ndarray:
    """The first powers of each point, of which ∞ has only the last."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])
