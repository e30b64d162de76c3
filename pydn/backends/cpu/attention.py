"""Planning attention: two 1x1 convolutions, whose filters are the keys and then the values, and a softmax."""

from itertools import product
from math import ceil

import numpy as np

from pydn.backends.cpu import convolution
from pydn.backends.cpu.arguments import Epilogue, Softmax, Tensor
from pydn.backends.cpu.elementwise import ITEM_VALUES
from pydn.backends.cpu.layout import View, aligned_empty
from pydn.backends.cpu.program import Launch
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Array, Window
from pydn.backends.ops import Attend

_ONE_PIXEL = Window.square(1)


def attend(op: Attend, queries: Array, keys: Array, values: Array, y: Array, threads: int) -> list[Launch]:
    """The rows and the heads take turns with one matrix of shares, which has a line for each pixel."""
    rows, height, width, _ = y.shape
    pixels = height * width
    shares = aligned_empty(pixels * pixels).reshape(1, height, width, pixels)
    scale = np.full(pixels, op.scale, np.float32)

    launches: list[Launch] = []
    for row, head in product(range(rows), range(op.heads)):
        q, k, v, output = (np.split(x[row : row + 1], op.heads, -1)[head] for x in (queries, keys, values, y))
        launches += _multiply(q, k.reshape(pixels, -1), shares, threads, scale)
        launches += softmax(threads, View.of(shares))
        launches += _multiply(shares, v.reshape(pixels, -1).T, output, threads)
    return launches


def softmax(threads: int, x: View) -> list[Launch]:
    """Over the channels, in place."""
    job = Softmax(Tensor.of(x), ceil(ITEM_VALUES / x.shape[-1]))
    return [Launch("attention.softmax", job, ceil(job.x.pixels / job.pixels), scratch=LANES)]


def _multiply(x: Array, filters: Array, y: Array, threads: int, scale: Array = None) -> list[Launch]:
    """y = scale·x·filtersᵀ. The filters are packed anew in each run."""
    weights = View.of(filters[:, :, None, None])
    packed, packing = convolution.pack(weights, _ONE_PIXEL, x.shape[-1], scale, lasting=False)
    job = convolution.job_for(_tensor(x), _ONE_PIXEL, packed, Epilogue(_tensor(y)))
    return [packing, convolution.direct(job, threads)]


def _tensor(x: Array) -> Tensor:
    return Tensor.of(View.of(x))
