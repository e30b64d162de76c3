"""The loop over time that all recurrent layers share, and its backward pass."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from pydn.backends.geometry import Array, Shape
from pydn.formats.dialect import Layout
from pydn.formats.keys import integer
from pydn.layers.base import Backprop, Layer, Pass, State
from pydn.layers.connected import Connecting
from pydn.layers.convolutional import Convolving
from pydn.layers.parameters import Stored
from pydn.layers.projections import Projection
from pydn.layers.strided import MAX_SIDE

StepBackprop = Callable[[Array, State], tuple[Sequence[Array], State]]
"""From the gradients of a step's output and new state to those of its drives and old state."""


class Recurrent(Layer):
    """At each time step, a new state and an output from the old state and the step's drives.

    The drives are the projections of the input. They do not depend on the state, so they are computed for
    all time steps at once.
    """

    carries_state_in_training: ClassVar[bool] = True
    """If not, each mini-batch starts from zeros. Either way, gradients stop at the mini-batch's start."""

    driving: list[Projection]

    @abstractmethod
    def projections(self, layout: Layout) -> list[Projection]:
        """All of them, in a file's order."""

    @abstractmethod
    def state_shapes(self, shape: Shape) -> list[Shape]: ...

    @abstractmethod
    def step(self, run: Pass, drives: Sequence[Array], state: State) -> tuple[Array, State, StepBackprop]: ...

    def declare_parameters(self) -> None:
        self.parameters = [
            p for projection in self.projections(self.dialect.layout) for p in projection.parameters
        ]

    def stored(self, layout: Layout) -> list[Stored]:
        return [array for projection in self.projections(layout) for array in projection.stored(layout)]

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        (x,), xp, steps = inputs, run.xp, run.time_steps
        driven = [projection.forward(run, x, steps) for projection in self.driving] or [(x, lambda dx: dx)]
        inner = run.propagating()

        state = self._first_state(run, len(x) // steps, Shape.of(x))
        outputs, step_backprops = [], []
        for drives in zip(*(xp.split(drive, steps) for drive, _ in driven), strict=True):
            y, state, step_backprop = self.step(inner, drives, state)
            outputs.append(y)
            step_backprops.append(step_backprop)
        run.states[self.index] = state

        def backprop(dy: Array) -> list[Array]:
            d_state, d_drives = tuple(map(xp.zeros_like, state)), []
            for step_backprop, d_output in zip(step_backprops[::-1], xp.split(dy, steps)[::-1], strict=True):
                d_step, d_state = step_backprop(d_output, d_state)
                d_drives.append(d_step)
            by_drive = zip(driven, zip(*d_drives[::-1], strict=True), strict=True)
            dxs = [backward(xp.concatenate(d_drive)) for (_, backward), d_drive in by_drive]
            return [sum(dxs) if run.propagates else None]

        return xp.concatenate(outputs), backprop

    def _first_state(self, run: Pass, streams: int, shape: Shape) -> State:
        shapes = [(streams, *part.sides, part.channels) for part in self.state_shapes(shape)]
        state = run.states.get(self.index, ())
        carries = self.carries_state_in_training or not run.training
        if carries and [part.shape for part in state] == shapes:
            return state
        return tuple(run.backend.zeros(*part) for part in shapes)

    def multiply_adds(self, *inputs: Shape) -> int:
        height, width = self.output_shape(*inputs).sides
        return (
            height
            * width
            * sum(projection.weights.size for projection in self.projections(self.dialect.layout))
        )


class Medium(Layer):
    """What a recurrence is made of: connected projections of a vector, or convolutions of a map."""

    output: int

    @abstractmethod
    def project(self, source: Shape, channels: int, activation: str) -> Projection: ...

    @abstractmethod
    def inner_shape(self, shape: Shape, channels: int) -> Shape:
        """The shape of what the projections make from an input of `shape`."""

    def output_shape(self, *inputs: Shape) -> Shape:
        return self.inner_shape(inputs[0], self.output)

    def summary(self) -> str:
        return str(self.output)


class OverVectors(Medium, Connecting):
    needs_image = False
    fixed_size = True

    def project(self, source: Shape, channels: int, activation: str) -> Projection:
        return self.dense(source.size, channels, activation)

    def inner_shape(self, shape: Shape, channels: int) -> Shape:
        return Shape(1, 1, channels)


class OverMaps(Medium, Convolving):
    output: int = integer(1, "Output channels.", least=1)
    size: int = integer(3, "The side of each filter.", least=1, most=MAX_SIDE)
    stride: int = integer(1, "Must be 1.", least=1, most=1)

    def project(self, source: Shape, channels: int, activation: str) -> Projection:
        if 2 * self.border != self.size - 1:
            cause = f"the convolutions of {self} must keep the map's size"
            raise self.section.error(cause, key="size", fix="Use an odd size and pad=1.")
        return self.convolution(source.channels, channels, activation)

    def inner_shape(self, shape: Shape, channels: int) -> Shape:
        return shape.with_channels(channels)
