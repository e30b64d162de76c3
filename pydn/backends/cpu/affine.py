"""Planning a product with a matrix that is used many times, and so is packed only once."""

from collections.abc import Callable
from functools import cache
from types import ModuleType

from pydn.backends.cpu import bfloat16, convolution, sparse
from pydn.backends.cpu.arguments import Epilogue, Packed, Tensor
from pydn.backends.cpu.layout import View
from pydn.backends.cpu.program import Launch, Programs, run
from pydn.backends.geometry import Array, Window

_ONE_PIXEL = Window.square(1)


def affine(matrix: Array, bias: Array, threads: int, half: bool) -> Callable[[Array, Array], None]:
    """A function (x, y) that sets y to x·matrixᵀ + bias, for tensors of one pixel.

    The packed weights live as long as it does. A batch of one-hot rows is looked up, and so never rounded.
    """
    filters, inputs = View.of(matrix[:, :, None, None]), matrix.shape[1]
    planner = bfloat16 if half and bfloat16.suits(filters, _ONE_PIXEL, inputs) else convolution
    programs = Programs(threads)

    @cache
    def packed_by(planner: ModuleType) -> Packed:
        packed, packing = planner.pack(filters, _ONE_PIXEL, inputs, bias=bias)
        run(threads, packing)
        return packed

    def multiply(threads: int, x: View, y: View) -> list[Launch]:
        epilogue = Epilogue(Tensor.of(y))
        return [planner.convolve(Tensor.of(x), _ONE_PIXEL, packed_by(planner), epilogue, threads)]

    def look_up(threads: int, x: View, y: View) -> list[Launch]:
        return sparse.product(threads, packed_by(convolution), x, y)

    return lambda x, y: programs.run(look_up if sparse.looks_one_hot(x) else multiply, (x, y))
