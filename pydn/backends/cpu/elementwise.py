"""Planning the kernels that do little arithmetic: copies, sums, pooling and transposition."""

from itertools import accumulate
from math import ceil

from pydn.backends.cpu.arguments import (
    ACTIVATIONS,
    NO_TENSOR,
    Blending,
    Elementwise,
    Pointer,
    Pooling,
    PoolingGradient,
    Tensor,
    Transposition,
)
from pydn.backends.cpu.layout import View
from pydn.backends.cpu.program import Launch
from pydn.backends.geometry import Window

ITEM_VALUES = 16_384  # enough to be worth claiming, in a kernel that does little with each


def _lines(y: Tensor, cost: int = 4) -> tuple[int, int]:
    """Output lines in each item, and the number of items. `cost` is the steps that a value takes."""
    lines = ceil(ITEM_VALUES / (y.width * y.channels * cost))
    return lines, ceil(y.rows * y.height / lines)


def elementwise(
    a: Tensor, y: Tensor, activation: str = "linear", b: Tensor = NO_TENSOR, *, multiplies: bool = False
) -> Launch:
    lines, items = _lines(y)
    job = Elementwise(a, b, multiplies, ACTIVATIONS[activation], y, lines)
    return Launch("elementwise.elementwise", job, items)


def blend(x: Tensor, terms: Pointer, y: Tensor) -> Launch:
    lines, items = _lines(y)
    return Launch("elementwise.blend", Blending(x, terms, y, lines), items)


def add(threads: int, a: View, b: View, y: View) -> list[Launch]:
    return [elementwise(Tensor.of(a), Tensor.of(y), b=Tensor.of(b))]


def concatenate(threads: int, y: View, *parts: View) -> list[Launch]:
    stops, pixels = accumulate(part.shape[-1] for part in parts), [slice(None)] * 3
    return [
        elementwise(Tensor.of(part), Tensor.of(y.part(*pixels, slice(stop - part.shape[-1], stop))))
        for part, stop in zip(parts, stops, strict=True)
    ]


def max_pool(threads: int, window: Window, x: View, y: View) -> list[Launch]:
    lines, items = _lines(Tensor.of(y), window.y.size * window.x.stride + window.x.size)
    job = Pooling(Tensor.of(x), window, Tensor.of(y), lines)
    return [Launch("pooling.max_pool", job, items, scratch=job.x.width * (job.x.channels + 32))]


def max_pool_gradient(threads: int, window: Window, x: View, y: View, dy: View, dx: View) -> list[Launch]:
    job = PoolingGradient(Tensor.of(x), window, Tensor.of(y), Tensor.of(dy), Tensor.of(dx))
    return [Launch("pooling.max_pool_gradient", job, items=x.shape[0])]


def transpose(threads: int, to_planes: bool, x: View, planes: View) -> list[Launch]:
    tensor = Tensor.of(x)
    pixels = max(256 // tensor.channels, 16) * 16
    items = tensor.rows * ceil(tensor.height * tensor.width / pixels)
    return [Launch("elementwise.transpose", Transposition(tensor, planes.data, to_planes, pixels), items)]
