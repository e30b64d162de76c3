"""darknet's plain recurrence: h ← A(x) + S(h), y = O(h). Each of the three applies the activation."""

from abc import abstractmethod
from collections.abc import Sequence

from pydn.backends.geometry import Array, Shape
from pydn.formats.dialect import Layout
from pydn.formats.keys import flag, integer
from pydn.layers.base import Backprop, Layer, Pass, State, activation_key
from pydn.layers.projections import Projection
from pydn.layers.recurrent.base import Medium, OverMaps, OverVectors, Recurrent, StepBackprop


class PlainRecurrence(Recurrent, Medium):
    carries_state_in_training = False

    hidden: int = integer(1, "The width of the state.", least=1)
    activation: str = activation_key("logistic")
    shortcut: bool = flag(False, "Add the old state to the new one.")

    @abstractmethod
    def settle_keys(self) -> str:
        """Apply what the forks' keys mean for the sizes, and return the activation of S."""

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        state_activation = self.settle_keys()
        (state,) = self.state_shapes(inputs[0])
        self.driving = [self.project(inputs[0], self.hidden, self.activation)]
        self.recurring = self.project(state, self.hidden, state_activation)
        self.emitting = self.project(state, self.output, self.activation)
        self.declare_parameters()

    def projections(self, layout: Layout) -> list[Projection]:
        return [*self.driving, self.recurring, self.emitting]

    def state_shapes(self, shape: Shape) -> list[Shape]:
        return [self.inner_shape(shape, self.hidden)]

    def step(self, run: Pass, drives: Sequence[Array], state: State) -> tuple[Array, State, StepBackprop]:
        recurrence, recurrence_backward = self.recurring.forward(run, state[0])
        h = drives[0] + recurrence + state[0] if self.shortcut else drives[0] + recurrence

        def backprop(dy: Array, d_state: State) -> tuple[list[Array], State]:
            dh = dy + d_state[0]
            return [dh], (recurrence_backward(dh) + dh if self.shortcut else recurrence_backward(dh),)

        return h, (h,), backprop

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        states, backprop = super().forward(run, *inputs)
        y, backward = self.emitting.forward(run.propagating(), states, run.time_steps)
        return y, lambda dy: backprop(backward(dy))


class Rnn(PlainRecurrence, OverVectors):
    """h ← A(x) + S(h), y = O(h), where A, S and O are connected layers, each with the activation."""

    sections = ("rnn",)

    hidden: int = integer(1, "The width of the state. pjreddie's dialect makes it `output`.", least=1)
    logistic: int = integer(0, "S uses logistic if 1, loggy if 2. pjreddie's dialect ignores it.", most=2)

    def settle_keys(self) -> str:
        if not self.dialect.layout.rnn_hidden:
            if "hidden" in self.section.options and self.hidden != self.output:
                self.notice("hidden", f"hidden is ignored: pjreddie's darknet makes it output, {self.output}")
            if self.logistic:
                self.notice("logistic", "logistic is ignored, as it is in pjreddie's darknet")
            self.hidden, self.logistic = self.output, 0
        return (self.activation, "logistic", "loggy")[self.logistic]


class Crnn(PlainRecurrence, OverMaps):
    """[rnn] with convolutions."""

    sections = ("crnn",)

    output_filters: int | None = integer(None, "`output`, with padded 3x3 filters.", least=1, fork="pjreddie")
    hidden_filters: int | None = integer(None, "`hidden`, with padded 3x3 filters.", least=1, fork="pjreddie")

    def settle_keys(self) -> str:
        if self.output_filters or self.hidden_filters:
            self.output, self.hidden = self.output_filters or self.output, self.hidden_filters or self.hidden
            self.size, self.pad = 3, True
        return self.activation
