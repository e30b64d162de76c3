"""darknet's plain recurrence: h ← A(x) + S(h), y = O(h). Each of the three applies the activation."""

from abc import abstractmethod
from collections.abc import Sequence

from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Add, Node
from pydn.formats.dialect import Layout
from pydn.formats.keys import flag, integer
from pydn.layers.base import Layer, activation_key
from pydn.layers.context import Carried, Lowering, Pass, State
from pydn.layers.projections import Backward, Projection
from pydn.layers.recurrent.banks import Bank
from pydn.layers.recurrent.base import LoweredStep, Medium, OverMaps, OverVectors, Recurrent, StepResult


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
        self.admitting = self.project(inputs[0], self.hidden, self.activation)
        self.recurring = self.project(state, self.hidden, state_activation)
        self.emitting = self.project(state, self.output, self.activation)
        self.driving, self.inner = [self.admitting], [[self.recurring], [self.emitting]]
        self.declare_parameters()

    def projections(self, layout: Layout) -> list[Projection]:
        return [self.admitting, self.recurring, self.emitting]

    def state_shapes(self, shape: Shape) -> list[Shape]:
        return [self.inner_shape(shape, self.hidden)]

    def step(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], state: State) -> StepResult:
        (recurrence,), recurrence_backward = banks[0].forward(state[0])
        h = drives[0] + recurrence + state[0] if self.shortcut else drives[0] + recurrence

        def backprop(dy: Array, d_state: State) -> tuple[list[Array], State]:
            dh = dy + d_state[0]
            d_old_h = recurrence_backward([dh])
            return [dh], (d_old_h + dh if self.shortcut else d_old_h,)

        return h, (h,), backprop

    def emit(self, banks: Sequence[Bank], outputs: Array, time_steps: int) -> tuple[Array, Backward]:
        (y,), backward = banks[1].forward(outputs, time_steps)
        return y, lambda dy: backward([dy])

    def lower_step(self, lowering: Lowering, x: Node) -> LoweredStep:
        drive = self.admitting.lower(lowering, x)
        old = Node(None, (), drive.shape)
        new = Node(Add(), (drive, self.recurring.lower(lowering, old)), old.shape)
        if self.shortcut:
            new = Node(Add(), (new, old), old.shape)
        return self.emitting.lower(lowering, new), Carried(old, new)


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
