"""Layers whose weights are tied to one input size."""

from collections.abc import Sequence

from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.ops import Node
from pydn.formats.keys import Keyed, flag, integer, real
from pydn.layers.base import Backprop, Layer, Projecting, activation_key
from pydn.layers.context import Lowering, Pass
from pydn.layers.inline import InlineValues
from pydn.layers.parameters import bias, uniform, weights
from pydn.layers.projections import Dense
from pydn.layers.strided import MAX_SIDE


class Connecting(Keyed):
    """The keys of every layer made of connected projections."""

    output: int = integer(1, "The number of outputs.", least=1)
    batch_normalize: bool = flag(False, "Normalise before the bias.")

    def dense(self, inputs: int, outputs: int, activation: str) -> Dense:
        momentum = self.dialect.connected_norm_momentum if self.batch_normalize else None
        matrix = weights((outputs, inputs), inputs, uniform)
        return Dense(matrix, outputs, momentum, activation, Window.square(1))


class Connected(Projecting, Connecting, InlineValues):
    """A matrix product with the flattened input, then batch norm, bias and activation."""

    sections = ("connected", "conn")
    needs_image = False
    fixed_size = True

    activation: str = activation_key("logistic")
    initial_range: float = real(
        0.0, "pydn's own: draw the first weights within ± this, if not √(2/inputs).", least=0
    )

    projection: Dense

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        self.projection = self.dense(inputs[0].size, self.output, self.activation)
        self.parameters = self.projection.parameters
        if self.initial_range:
            self.projection.weights.start = uniform(self.initial_range)
        self.start_from_inline_values(self.projection, transposed=True)

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        return self.projection.lower(lowering, inputs[0])

    def multiply_adds(self, *inputs: Shape) -> int:
        return self.projection.weights.size

    def summary(self) -> str:
        return f"{self.output} {self.activation}"


class Local(Layer):
    """A convolution in which each position has its own filters and biases."""

    sections = ("local",)
    fixed_size = True

    filters: int = integer(1, "Output channels.", least=1)
    size: int = integer(1, "The side of each filter.", least=1, most=MAX_SIDE)
    stride: int = integer(1, "The window's step.", least=1, most=MAX_SIDE)
    pad: int = integer(0, "Zeros before each side; the output is then ⌈side/stride⌉.", most=MAX_SIDE)
    activation: str = activation_key("logistic")

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        axis = Window.square(self.size, self.stride).x
        axis = axis._replace(before=self.pad, after=self.size - 1 - self.pad) if self.pad else axis
        self.window = Window(axis, axis)
        height, width = self.window.output(inputs[0]).sides
        fan_in = inputs[0].channels * self.size**2
        self.bias = bias(self.filters, height, width)
        self.weights = weights((height, width, self.filters, fan_in), fan_in, uniform)
        self.parameters = [self.bias, self.weights]

    def output_shape(self, *inputs: Shape) -> Shape:
        return self.window.output(inputs[0], self.filters)

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        (x,) = inputs
        stacked = run.xp.stack(run.backend.gather(x, self.window), -1)
        # (height, width, rows, fan-in)
        patches = stacked.reshape(*stacked.shape[:3], -1).transpose(1, 2, 0, 3)
        z = (patches @ self.weights.value.swapaxes(2, 3)).transpose(2, 0, 1, 3)
        y, activation_backward = run.activate(self.activation, z + self.bias.value.transpose(1, 2, 0))

        def backprop(dy: Array) -> list[Array]:
            dz = activation_backward(dy).transpose(1, 2, 0, 3)
            run.accumulate(self.bias, lambda: dz.sum(2).transpose(2, 0, 1))
            run.accumulate(self.weights, lambda: dz.swapaxes(2, 3) @ patches)
            cells = (dz @ self.weights.value).transpose(2, 0, 1, 3).reshape(stacked.shape)
            shape, size = Shape.of(x), self.size
            return [run.backend.scatter(lambda i, j: cells[..., i * size + j], self.window, len(x), shape)]

        return y, backprop

    def multiply_adds(self, *inputs: Shape) -> int:
        return self.weights.size

    def summary(self) -> str:
        return f"{self.filters} {self.size}x{self.size}/{self.stride} {self.activation}"
