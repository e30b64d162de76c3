"""Shapes of tensors, and of the windows that slide over them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

Array: TypeAlias = Any
"""A NumPy or CuPy array. A tensor is (rows, height, width, channels); a row is one sample."""


class Shape(NamedTuple):
    """One row of a tensor."""

    height: int
    width: int
    channels: int
    is_image: bool = True  # a mere list of values is stored as 1 x 1 x n, but cannot be convolved or pooled

    @classmethod
    def vector(cls, size: int) -> "Shape":
        return cls(1, 1, size, is_image=False)

    @classmethod
    def of(cls, tensor: Array) -> "Shape":
        return cls(*tensor.shape[1:])

    @property
    def sides(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width * self.channels

    def with_channels(self, channels: int) -> "Shape":
        return self._replace(channels=channels)

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}" if self.is_image else str(self.size)


def flatten(tensor: Array) -> Array:
    """A tensor as (rows, values), in darknet's order: channel by channel."""
    return tensor.transpose(0, 3, 1, 2).reshape(len(tensor), -1)


def unflatten(values: Array, shape: Shape) -> Array:
    """The inverse of `flatten`."""
    return values.reshape(len(values), shape.channels, shape.height, shape.width).transpose(0, 2, 3, 1)


def parts_like(joined: Array, arrays: Sequence[Array]) -> list[Array]:
    """Views of a flat array, one after another, that have the shapes of these arrays."""
    parts, start = [], 0
    for array in arrays:
        parts.append(joined[start : start + array.size].reshape(array.shape))
        start += array.size
    return parts


def pixel_stride(tensor: Array) -> int | None:
    """The values from one pixel to the next, if each pixel's channels are adjacent and that is constant."""
    if tensor.flags.c_contiguous:
        return tensor.shape[-1]
    return pixel_step(tensor.shape, [stride // tensor.itemsize for stride in tensor.strides])


def pixel_step(shape: Sequence[int], steps: Sequence[int]) -> int | None:
    """`pixel_stride`, from a shape and its steps in values."""
    stride, pixels = None, 1
    for side, step in zip(shape[-2::-1], steps[-2::-1], strict=True):
        if side > 1:
            stride = step if stride is None else stride
            if step != stride * pixels or stride < 0:
                return None
        pixels *= side
    if steps[-1] != 1 and shape[-1] > 1:
        return None
    return shape[-1] if stride is None else stride


class Neighbours(NamedTuple):
    """For positions along a side: the pixel before each, the one after, and the weight of the latter."""

    before: Array
    after: Array
    weight: Array


class Axis(NamedTuple):
    """How a window moves along one side of an image."""

    size: int
    stride: int = 1
    before: int = 0  # padding
    after: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def positions(self, length: int) -> int:
        return (self.before + length + self.after - self.span) // self.stride + 1

    def tap(self, index: int, positions: int) -> slice:
        """What one cell of the window passes over, on the padded side."""
        start = index * self.dilation
        return slice(start, start + (positions - 1) * self.stride + 1, self.stride)


class Window(NamedTuple):
    y: Axis
    x: Axis

    @classmethod
    def square(cls, size: int, stride: int = 1, padding: int = 0) -> "Window":
        axis = Axis(size, stride, padding, padding)
        return cls(axis, axis)

    @classmethod
    def covering(cls, shape: Shape) -> "Window":
        return cls(Axis(shape.height), Axis(shape.width))

    @property
    def area(self) -> int:
        return self.y.size * self.x.size

    def output(self, shape: Shape, channels: int | None = None) -> Shape:
        return Shape(
            self.y.positions(shape.height), self.x.positions(shape.width), channels or shape.channels
        )

    def padded(self, shape: Shape) -> Shape:
        height, width = (
            axis.before + side + max(axis.after, 0) for axis, side in zip(self, shape.sides, strict=True)
        )
        return Shape(height, width, shape.channels)

    def unpadded(self) -> "Window":
        """The same window over an image that has been padded already."""
        return Window(*(axis._replace(before=0, after=min(axis.after, 0)) for axis in self))

    def taps(self, output: Shape) -> Iterator[tuple[int, int, tuple[slice, slice, slice]]]:
        """For each cell (i, j) of the window, the index of the padded tensor's pixels that it passes over."""
        for i in range(self.y.size):
            for j in range(self.x.size):
                yield i, j, (slice(None), self.y.tap(i, output.height), self.x.tap(j, output.width))
