"""Taking neighbouring pixels as one, where a convolution has too few filters to fill a vector.

k pixels of c channels lie in memory just as one pixel of k·c channels does. So the same sums come from a
convolution that is k times narrower and has k times the filters, whose other weights are zeros.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Axis
from pydn.backends.ops import Convolve, Filters
from pydn.backends.reference import Step


def folded(step: Step) -> Step:
    """A step with the same effect, which is the one given unless folding suits it."""
    op, tensors = step.op, (step.output, *step.inputs)
    if type(op) is not Convolve or op.pooled:
        return step
    (count, depth, _, _), across = op.filters.weights.shape, op.window.x
    k = LANES // count
    if k < 2 or depth < step.inputs[0].shape[-1]:
        return step
    if across.dilation > 1 or across.stride > across.size:  # the zeros would add to the work
        return step
    if any(tensor.shape[2] % k or not tensor.flags.c_contiguous for tensor in tensors):
        return step
    y, x, *residual = (one.reshape(*one.shape[:2], -1, k * one.shape[3]) for one in tensors)
    filters, before = _folded_filters(op.filters, across, k)
    size = filters.weights.shape[-1]
    after = (y.shape[2] - 1) * across.stride + size - before - x.shape[2]
    window = op.window._replace(x=Axis(size, across.stride, before, after))
    return Step(replace(op, filters=filters, window=window), (x, *residual), y)


def _folded_filters(filters: Filters, across: Axis, k: int) -> tuple[Filters, int]:
    """The filters for k pixels, and their padding on the left."""
    count, channels, height, _ = filters.weights.shape
    before = -(-across.before // k)
    first = k * before - across.before  # the pixel on which the first output's window starts
    size = -(-(first + (k - 1) * across.stride + across.size) // k)
    weights = np.zeros((k, count, k, channels, height, size), np.float32)
    for output, tap in product(range(k), range(across.size)):
        column, pixel = divmod(first + output * across.stride + tap, k)
        weights[output, :, pixel, :, :, column] = filters.weights[..., tap]
    weights = weights.reshape(k * count, k * channels, height, size)
    return Filters(weights, np.tile(filters.scale, k), np.tile(filters.bias, k)), before
