"""Layers that move values about without learning: upsample and reorg."""

from abc import abstractmethod

from pydn.backends.geometry import Array, Shape, flatten, unflatten
from pydn.backends.ops import Node, Repeat
from pydn.formats.keys import flag, integer, real
from pydn.layers.base import Backprop, Layer
from pydn.layers.context import Lowering, Pass
from pydn.layers.strided import MAX_SIDE

Rearrangement = tuple[tuple[int, ...], tuple[int, ...]]
"""The axes to view one row with, and the order to put them in."""


class Upsample(Layer):
    """Nearest-neighbour upsampling."""

    sections = ("upsample",)

    stride: int = integer(
        2, "The factor. A negative one sums blocks instead.", least=-MAX_SIDE, most=MAX_SIDE
    )
    scale: float = real(1.0, "Multiplies the output.")

    def output_shape(self, *inputs: Shape) -> Shape:
        if self.stride == 0:
            raise self.section.error("stride cannot be 0", key="stride")
        height, width = (
            side * self.stride if self.stride > 0 else side // -self.stride for side in inputs[0].sides
        )
        return Shape(height, width, inputs[0].channels)

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        factor, (_, height, width, _) = abs(self.stride), inputs[0].shape

        def repeat(x: Array) -> Array:
            return (self.scale * x).repeat(factor, 2).repeat(factor, 1)

        def sum_blocks(x: Array) -> Array:
            down, across = x.shape[1] // factor, x.shape[2] // factor
            whole = x[:, : down * factor, : across * factor]
            lines = whole.reshape(len(x), down, factor, across * factor, -1).sum(2)
            return self.scale * lines.reshape(len(x), down, across, factor, -1).sum(3)

        if self.stride > 0:
            return repeat(inputs[0]), lambda dy: [sum_blocks(dy)]
        remainder = [(0, 0), (0, height % factor), (0, width % factor), (0, 0)]
        return sum_blocks(inputs[0]), lambda dy: [run.xp.pad(repeat(dy), remainder)]

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        if self.stride > 0 and self.scale == 1:
            return Node(Repeat(self.stride), inputs, self.output_shape(inputs[0].shape))
        return super().lower(lowering, *inputs)

    def summary(self) -> str:
        return f"{self.stride}x"


class Permutation(Layer):
    """A layer that rearranges its input, taken in darknet's order, by viewing it with more axes."""

    stride: int = integer(1, "The side of the blocks of pixels.", least=1, most=MAX_SIDE)
    reverse: bool = flag(False, "Move channels into blocks of pixels.")

    @abstractmethod
    def rearrangement(self, shape: Shape) -> Rearrangement: ...

    def output_shape(self, *inputs: Shape) -> Shape:
        (height, width, channels, _), s = inputs[0], self.stride
        if self.reverse:
            if channels % s**2:
                raise self.mismatch(f"needs a multiple of {s**2} channels, not {channels}")
            return Shape(height * s, width * s, channels // s**2)
        if height % s or width % s:
            raise self.mismatch(f"needs sides that are multiples of {s}, not {inputs[0]}")
        return Shape(height // s, width // s, channels * s**2)

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        shape, rows = Shape.of(inputs[0]), len(inputs[0])
        axes, order = self.rearrangement(shape)
        order = (0, *(axis + 1 for axis in order))
        moved = flatten(inputs[0]).reshape(rows, *axes).transpose(order)
        moved_shape, undo = moved.shape, sorted(range(len(order)), key=order.__getitem__)
        y = unflatten(moved, self.output_shape(shape))
        return y, lambda dy: [unflatten(flatten(dy).reshape(moved_shape).transpose(undo), shape)]

    def summary(self) -> str:
        return f"{self.stride}x" if self.reverse else f"/{self.stride}"


class Reorg3d(Permutation):
    """Space to depth: y[(a·s + b)·C + c, i, j] = x[c, i·s + a, j·s + b]."""

    sections = ("reorg3d",)
    fork = "alexeyab"

    def rearrangement(self, shape: Shape) -> Rearrangement:
        (height, width, channels, _), s = shape, self.stride
        if self.reverse:
            # darknet takes the input for the output's shape. Where that does not crash, weights rely on it.
            return _depth_to_space(shape if channels % s**4 else self.output_shape(shape), s)
        return (channels, height // s, s, width // s, s), (2, 4, 0, 1, 3)


class Reorg(Permutation):
    """YOLOv2's scrambled space to depth, which takes its input for (C/s², H·s, W·s). Weights rely on that."""

    sections = ("reorg", "reorg_old")
    needs_image = False

    flatten_: bool = flag(False, "Only put the values in channels-last order.", fork="pjreddie")
    extra: int = integer(0, "Only append this many zeros to the flattened input.", fork="pjreddie")

    def output_shape(self, *inputs: Shape) -> Shape:
        if self.extra:
            return Shape.vector(inputs[0].size + self.extra)
        if not self.flatten_ and inputs[0].channels % self.stride**2:
            raise self.mismatch(f"needs a multiple of {self.stride**2} channels, not {inputs[0].channels}")
        return super().output_shape(*inputs)

    def rearrangement(self, shape: Shape) -> Rearrangement:
        (height, width, channels, _), s = shape, self.stride
        if self.flatten_:
            return ((height * width, channels) if self.reverse else (channels, height * width)), (1, 0)
        if self.reverse:
            return _depth_to_space(shape, s)
        return (channels // s**2, height, s, width, s), (2, 4, 0, 1, 3)

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        if not self.extra:
            return super().forward(run, *inputs)
        shape = Shape.of(inputs[0])
        y = run.xp.pad(flatten(inputs[0]), [(0, 0), (0, self.extra)])[:, None, None]
        return y, lambda dy: [unflatten(dy[..., : shape.size], shape)]


def _depth_to_space(shape: Shape, s: int) -> Rearrangement:
    return (s, s, shape.channels // s**2, shape.height, shape.width), (2, 3, 0, 4, 1)
