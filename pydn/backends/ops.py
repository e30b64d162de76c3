"""The ops that layers lower to for inference. Fusion and the backends see these, and never a layer.

`evaluate` defines an op. A tuned backend runs the ops that it has kernels for, and evaluates the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.reference import Backend, Op

HALVING = Window.square(2, 2)
RISING = frozenset({"linear", "relu", "relu6", "leaky", "revleaky", "relie", "logistic"})
"""Activations that give the same result before a maximum as after it."""


@dataclass(eq=False)
class Node:
    """A value in a lowered network: an op applied to other values, or the input if there is no op."""

    op: Op | None
    inputs: tuple["Node", ...]
    shape: Shape
    origin: int | None = None  # the layer that it does the work of


@dataclass(frozen=True, eq=False)
class Filters:
    """A convolution's weights, and the scale and bias of each filter with batch norm folded in."""

    weights: Array
    scale: Array
    bias: Array


@dataclass(frozen=True)
class Convolve(Op):
    """A convolution, with what has been fused into it.

        y = activation(scale·(x ∗ weights) + bias)

    With a second input r, the result is after(y + r). With `pooled`, it is the maximum of y's 2x2 blocks.
    """

    filters: Filters
    window: Window
    activation: str = "linear"
    after: str = "linear"
    pooled: bool = False  # by HALVING; the sides are even, and the activation is one of RISING

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        x, *residual = inputs
        y = backend.activate(self.activation, self.sums(backend, x) * self.filters.scale + self.filters.bias)
        return self.finish(backend, y, *residual)

    def finish(self, backend: Backend, y: Array, *residual: Array) -> Array:
        if residual:
            return backend.activate(self.after, y + residual[0])
        return backend.max_pool(y, HALVING) if self.pooled else y

    def sums(self, backend: Backend, x: Array) -> Array:
        return backend.convolve(x, self.filters.weights, self.window)


@dataclass(frozen=True)
class XnorConvolve(Convolve):
    """The input counts by its signs, 0 as −1, and the weights of each filter are ± one magnitude."""

    border: float = 0.0  # what the padding counts as

    def sums(self, backend: Backend, x: Array) -> Array:
        return backend.convolve(self.signs(backend, x), self.filters.weights, self.window.unpadded())

    def signs(self, backend: Backend, x: Array) -> Array:
        """With the padding."""
        one = backend.array(1)
        return backend.pad(backend.xp.where(x > 0, one, -one), self.window, self.border)


@dataclass(frozen=True)
class MaxPool(Op):
    window: Window

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return backend.max_pool(inputs[0], self.window)


@dataclass(frozen=True)
class Repeat(Op):
    """Nearest-neighbour upsampling."""

    factor: int

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return inputs[0].repeat(self.factor, 1).repeat(self.factor, 2)


@dataclass(frozen=True)
class Activate(Op):
    """With the linear activation, a copy."""

    activation: str = "linear"

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return backend.activate(self.activation, inputs[0])


@dataclass(frozen=True, eq=False)
class Blend(Op):
    """a·σ(x) + b·x + c, with terms for each channel: the activation of a yolo head."""

    a: Array
    b: Array
    c: Array

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return self.a * backend.activate("logistic", inputs[0]) + self.b * inputs[0] + self.c


@dataclass(frozen=True)
class Add(Op):
    activation: str = "linear"

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return backend.activate(self.activation, inputs[0] + inputs[1])


@dataclass(frozen=True)
class Multiply(Op):
    """The inputs broadcast against each other."""

    activation: str = "linear"

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return backend.activate(self.activation, inputs[0] * inputs[1])


@dataclass(frozen=True)
class Attend(Op):
    """softmax(scale·q·kᵀ)·v over the pixels of three maps, for each of `heads` parts of their channels."""

    heads: int
    scale: float

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        queries, keys, values = map(self.by_head, inputs)
        return self.as_map(self.shares(backend, queries, keys) @ values, inputs[0])

    def shares(self, backend: Backend, queries: Array, keys: Array) -> Array:
        """How much each pixel takes of each other: (rows, heads, pixels, pixels)."""
        return backend.softmax((self.scale * queries) @ keys.transpose(0, 1, 3, 2))

    def by_head(self, x: Array) -> Array:
        """A map as (rows, heads, pixels, the channels of one head)."""
        return x.reshape(len(x), -1, self.heads, x.shape[-1] // self.heads).transpose(0, 2, 1, 3)

    def as_map(self, x: Array, like: Array) -> Array:
        """The inverse of `by_head`, with the sides of another map."""
        return x.transpose(0, 2, 1, 3).reshape(*like.shape[:3], -1)


@dataclass(frozen=True)
class Slice(Op):
    """A range of channels. A plan makes it a view."""

    start: int
    stop: int

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return inputs[0][..., self.start : self.stop]


@dataclass(frozen=True)
class Concatenate(Op):
    """Along the channels. A plan has the inputs computed in place."""

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return backend.xp.concatenate(inputs, -1)


@dataclass(frozen=True)
class Call(Op):
    """Array code that has no op of its own. It must not keep or change its inputs."""

    function: Callable[..., Array]

    def evaluate(self, backend: Backend, *inputs: Array) -> Array:
        return self.function(*inputs)
