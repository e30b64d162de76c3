"""Planning an XNOR convolution on packed bits."""

from math import ceil

import numpy as np

from pydn.backends.cpu.arguments import Epilogue, Narrowing, Packed, Tensor, Xnor
from pydn.backends.cpu.convolution import in_lines, job_for
from pydn.backends.cpu.layout import in_panels
from pydn.backends.cpu.program import Launch
from pydn.backends.ops import XnorConvolve


def convolve(op: XnorConvolve, x: Tensor, epilogue: Epilogue, threads: int) -> list[Launch]:
    """The weights are packed here and now: as bits they are too small to be worth sharing between plans."""
    weights = op.filters.weights.transpose(0, 2, 3, 1).reshape(-1, op.window.area, x.channels)
    filters, taps, words = len(weights), op.window.area, ceil(x.channels / 32)
    positive = np.pad(np.ascontiguousarray(weights > 0), [(0, 0), (0, 0), (0, -x.channels % 32)])
    bits = np.packbits(positive, -1, "little")
    scale = abs(weights[:, 0, 0]) * op.filters.scale

    # Σ = scale·(K − 2·differences) + bias, and a tap on the border adds (border − −1)·Σ of its weights.
    bias = in_panels(op.filters.bias + scale * np.float32(taps * x.channels))
    packed = Packed(in_panels(bits.view(np.uint32)), bias, 1, filters, len(bias), words, words, taps)
    border = in_panels((op.border + 1) * op.filters.scale[:, None] * weights.sum(-1))

    signs = x._replace(data=np.empty(x.pixels * words, np.float32), channels=words, stride=words)
    job, items, scratch = in_lines(job_for(signs, op.window, packed, epilogue), threads)
    return [
        Launch("xnor.pack_signs", Narrowing(x, signs), x.rows * x.height),
        Launch("xnor.xnor", Xnor(job, in_panels(-2 * scale), op.border != -1, border), items, scratch),
    ]
