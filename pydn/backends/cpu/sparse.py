"""Planning a connected layer whose input is mostly zeros, as the first one of a text model is."""

from math import ceil

import numpy as np

from pydn.backends.cpu import convolution, gradients
from pydn.backends.cpu.arguments import Epilogue, Packed, Tensor, WeightGradient
from pydn.backends.cpu.layout import WORKSPACE, View
from pydn.backends.cpu.program import Launch
from pydn.backends.geometry import Array, Window

_LEAST_ROWS = 64  # for fewer, the gain is not worth compiling the kernels


def looks_one_hot(x: Array) -> bool:
    """From a glance at two rows. The kernels are right for any input, so a wrong guess costs only time."""
    is_batch_of_vectors = len(x) >= _LEAST_ROWS and x.shape[1:3] == (1, 1)
    return is_batch_of_vectors and np.count_nonzero(x[0]) == np.count_nonzero(x[-1]) == 1


def product(threads: int, packed: Packed, x: View, y: View) -> list[Launch]:
    job = convolution.job_for(Tensor.of(x), Window.square(1), packed, Epilogue(Tensor.of(y)))
    block = ceil(job.x.rows / convolution.items_for(job.x.rows * packed.filters, threads))
    return [Launch("sparse.sparse_product", job._replace(block=block), ceil(job.x.rows / block))]


def weight_gradient(threads: int, x: View, dy: View, result: View) -> list[Launch]:
    tensors = Tensor.of(x), Tensor.of(dy)
    job = WeightGradient(*tensors, Window.square(1), WORKSPACE, groups=1, block=1, shares=1, parts=threads)
    return gradients.summed("sparse.sparse_gradient", job, 0, result)
