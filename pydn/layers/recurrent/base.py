"""The loop over time that all recurrent layers share, and its backward pass."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar

from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Call, Node
from pydn.formats.keys import integer
from pydn.layers.base import Backprop, Layer
from pydn.layers.connected import Connecting
from pydn.layers.context import Carried, Lowering, Pass, State
from pydn.layers.convolutional import Convolving
from pydn.layers.projections import Backward, Convolution, Dense, Projection
from pydn.layers.recurrent.banks import Bank, DenseBank, bank
from pydn.layers.strided import MAX_SIDE

StepBackprop = Callable[[Array, State], tuple[Sequence[Array], State]]
"""From the gradients of a step's output and new state to those of its drives and old state."""

StepResult = tuple[Array, State, StepBackprop]

Recurred = tuple[Array, State, Callable[[Array], Sequence[Array]]]
"""The outputs of all steps, the last state, and the way from the outputs' gradient to the drives'."""

LoweredStep = tuple[Node, Carried]
"""A step's output, and its state."""


class Recurrent(Layer):
    """At each time step, a new state and an output from the old state and the step's drives.

    The drives are the projections of the input. They do not depend on the state, so they are computed for
    all time steps at once.
    """

    carries_state_in_training: ClassVar[bool] = True
    """If not, each mini-batch starts from zeros. Either way, gradients stop at the mini-batch's start."""

    driving: list[Projection]
    inner: Sequence[Sequence[Projection]] = ()
    """The other projections, in groups that share an input."""

    @abstractmethod
    def state_shapes(self, shape: Shape) -> list[Shape]: ...

    @abstractmethod
    def step(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], state: State) -> StepResult:
        """`banks` has one for each group of `inner`."""

    def emit(self, banks: Sequence[Bank], outputs: Array, time_steps: int) -> tuple[Array, Backward]:
        """From the outputs of all the steps to the layer's."""
        return outputs, lambda dy: dy

    def declare_parameters(self) -> None:
        projections = self.projections(self.dialect.layout)
        self.parameters = [parameter for projection in projections for parameter in projection.parameters]

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        return self._unroll(run, self._banks(run), inputs[0])

    def lower_step(self, lowering: Lowering, x: Node) -> LoweredStep | None:
        """One time step as plain ops, if it can be, so that a symbol needs no Python between its layers."""
        return None

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        carried = lowering.carried if lowering.run.time_steps == 1 else None
        if carried is not None and (step := self.lower_step(lowering, inputs[0])):
            y, carried[self.index] = step
            return y
        banks = self._banks(lowering.run)
        call = Call(lambda x: self._unroll(lowering.run, banks, x)[0])
        return Node(call, inputs, self.output_shape(inputs[0].shape))

    def _banks(self, run: Pass) -> list[Bank]:
        return [bank(run, self.driving), *(bank(run.propagating(), group) for group in self.inner)]

    def _unroll(self, run: Pass, banks: Sequence[Bank], x: Array) -> tuple[Array, Backprop]:
        steps, (driving, *inner) = run.time_steps, banks
        drives, drives_backward = driving.forward(x, steps) if self.driving else ([x], lambda dxs: dxs[0])
        state = self._first_state(run, len(x) // steps, Shape.of(x))
        outputs, run.states[self.index], backward = self.recur(run.propagating(), inner, drives, state)
        y, emit_backward = self.emit(inner, outputs, steps)

        def backprop(dy: Array) -> list[Array]:
            dx = drives_backward(backward(emit_backward(dy)))
            for used in banks:
                used.learn()
            return [dx]

        return y, backprop

    def recur(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], state: State) -> Recurred:
        streams = len(state[0])
        moments = [slice(step * streams, (step + 1) * streams) for step in range(run.time_steps)]
        outputs, step_backprops = [], []
        for now in moments:
            own = self._opening(run, banks, state) if now.start == 0 else banks
            y, state, step_backprop = self.step(run, own, [drive[now] for drive in drives], state)
            outputs.append(y)
            step_backprops.append(step_backprop)

        def backward(d_outputs: Array) -> list[Array]:
            d_state, d_drives = tuple(map(run.xp.zeros_like, state)), []
            for now in reversed(moments):
                d_step, d_state = step_backprops.pop()(d_outputs[now], d_state)
                d_drives.append(d_step)
            return [run.xp.concatenate(d_drive) for d_drive in zip(*d_drives[::-1], strict=True)]

        return run.xp.concatenate(outputs), state, backward

    def _opening(self, run: Pass, banks: Sequence[Bank], state: State) -> Sequence[Bank]:
        """The banks for a first step. At the start of a run, they normalise as inference does.

        By its own statistics an empty state becomes the bias, but by the rolling ones it does not. A network
        that had only met the former would open each clip with false boxes.
        """
        if not run.runs or state[0].any():
            return banks
        return [Bank(replace(run, fixed_statistics=True), used.projections) for used in banks]

    def _first_state(self, run: Pass, streams: int, shape: Shape) -> State:
        if run.training and not self.carries_state_in_training:
            run.states.pop(self.index, None)
        shapes = [(streams, *part.sides, part.channels) for part in self.state_shapes(shape)]
        return run.state(self.index, shapes)

    def multiply_adds(self, *inputs: Shape) -> int:
        height, width = self.output_shape(*inputs).sides
        weights = sum(projection.weights.size for projection in self.projections(self.dialect.layout))
        return height * width * weights


class Medium(Layer):
    """What a recurrence is made of: connected projections of a vector, or convolutions of a map."""

    output: int

    @abstractmethod
    def project(self, source: Shape, channels: int, activation: str) -> Dense | Convolution: ...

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

    def project(self, source: Shape, channels: int, activation: str) -> Dense:
        return self.dense(source.size, channels, activation)

    def inner_shape(self, shape: Shape, channels: int) -> Shape:
        return Shape(1, 1, channels)

    def for_whole_loop(self, run: Pass, banks: Sequence[Bank]) -> list[DenseBank]:
        """The banks, if a backend may do all the steps in one go: batch norm must not look at each one."""
        matrices = [bank for bank in banks if isinstance(bank, DenseBank) and bank.is_folded]
        return matrices if run.time_steps > 1 else []


class OverMaps(Medium, Convolving):
    output: int = integer(1, "Output channels.", least=1)
    size: int = integer(3, "The side of each filter.", least=1, most=MAX_SIDE)
    stride: int = integer(1, "Must be 1.", least=1, most=1)

    def project(self, source: Shape, channels: int, activation: str) -> Convolution:
        if 2 * self.border != self.size - 1:
            cause = f"the convolutions of {self} must keep the map's size"
            raise self.section.error(cause, key="size", fix="Use an odd size and pad=1.")
        return self.convolution(source.channels, channels, activation)

    def inner_shape(self, shape: Shape, channels: int) -> Shape:
        return shape.with_channels(channels)
