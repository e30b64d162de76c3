"""What every layer is: its keys, its output shape, its parameters, and its forward and backward passes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from pydn.backends.activations import ACTIVATIONS
from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Call, Filters, Node
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.formats.cfg import Section
from pydn.formats.dialect import Dialect, Fork, Layout
from pydn.formats.keys import Keyed, choice, flag, integer, real
from pydn.layers.parameters import Parameter, Stored

if TYPE_CHECKING:
    from pydn.layers.projections import Projection

INPUT = -1
"""The index that stands for the network's input among a layer's sources."""

Backprop = Callable[[Array], Sequence[Array | None]]
"""From the gradient of a layer's output to those of its inputs. It must not change its argument."""

State = tuple[Array, ...]
"""What a recurrent layer remembers: tensors with one row for each stream."""


class ShapeError(PydnError):
    """A layer cannot take what it is given at this input size, though it might at another."""


@dataclass(frozen=True)
class Pass:
    """What a layer may know about the pass that it is part of."""

    backend: Backend
    input_shape: Shape  # the network's
    training: bool = False
    fixed_statistics: bool = False  # batch norm keeps to its rolling statistics even in training
    time_steps: int = 1  # rows are time-major: all streams at the first step, then at the second, ...
    trained_time_steps: int = 1  # the cfg's, whatever this pass has
    states: dict[int, State] = field(default_factory=dict)  # by layer index; absent means all zeros
    rng: "np.random.Generator | None" = None
    seen: int = 0  # samples trained on, this mini-batch included
    progress: float = 1.0  # the share of `max_batches` that is done
    gradients: dict[Parameter, Array] | None = None  # None if this layer's parameters are not learning
    propagates: bool = True  # whether anything wants the gradients of this layer's inputs

    @property
    def xp(self) -> ModuleType:
        return self.backend.xp

    @property
    def random(self) -> "np.random.Generator":
        assert self.rng is not None, "a training pass has a random generator"
        return self.rng

    @property
    def uses_batch_statistics(self) -> bool:
        return self.training and not self.fixed_statistics

    def propagating(self) -> "Pass":
        """For the inner parts of a layer, whose inputs' gradients the layer itself needs."""
        return replace(self, propagates=True)

    def state(self, layer: int, shapes: Sequence[tuple[int, ...]]) -> State:
        """What a layer remembers, or zeros if it remembers nothing of these shapes."""
        state = self.states.get(layer, ())
        if [part.shape for part in state] == list(shapes):
            return state
        return tuple(self.backend.zeros(*shape) for shape in shapes)

    def accumulate(self, parameter: Parameter, gradient: Callable[[], Array]) -> None:
        """Add to a parameter's gradient, which is only computed if the layer is learning."""
        if self.gradients is not None:
            known = self.gradients.get(parameter)
            self.gradients[parameter] = gradient() if known is None else known + gradient()

    def activate(self, activation: str, x: Array) -> tuple[Array, Callable[[Array], Array]]:
        y = self.backend.activate(activation, x)
        return y, lambda dy: self.backend.activation_gradient(activation, x, y, dy)


class Carried(NamedTuple):
    """A recurrent layer's state: an input of the ops, and the value that it has in their next run."""

    old: Node
    new: Node


@dataclass(frozen=True)
class Lowering:
    """What a layer may use to express its inference as ops."""

    run: Pass
    folded: dict[object, Filters]  # shared by the plans of one set of weights, so that they are packed once
    carried: dict[int, Carried] | None = None  # by layer index; None where ops cannot be given a state

    @property
    def backend(self) -> Backend:
        return self.run.backend


def activation_key(default: str, doc: str = "The activation function.") -> str:
    forks = {name: activation.fork for name, activation in ACTIVATIONS.items()}
    return choice(default, forks, doc)


class TrainingKeys(Keyed, training=True):
    learning_rate: float = real(1.0, "Multiplies the network's learning rate for this layer.", least=0)
    stopbackward: int = integer(
        0, "1 freezes this layer and all before it. A larger number freezes them until that iteration."
    )
    onlyforward: bool = flag(
        False, "No gradient reaches this layer or passes it, though its weights decay. A head adds no loss."
    )
    dont_update: int = integer(
        0,
        "1 keeps the layer's weights, biases and scales as they are; a larger number, up to that iteration. "
        "Gradients still pass, and rolling statistics still move.",
        fork="alexeyab",
    )
    burnin_update: int = integer(
        0, "Like `dont_update`, before iteration `burn_in` times this.", fork="alexeyab"
    )
    train_only_bn: bool = flag(
        False, "This layer and all before it only update their batch statistics.", fork="alexeyab"
    )
    clip: float = real(
        0.0,
        "After each update, clamp the layer's weights, not its biases or scales, to ± this; 0 for no limit.",
        least=0,
        fork="alexeyab",
    )


class Layer(TrainingKeys, ABC):
    """One section of a cfg.

    A layer holds no shapes, so it runs on inputs of any size that `output_shape` accepts.
    """

    sections: ClassVar[tuple[str, ...]] = ()
    """The section's name, then its aliases."""
    fork: ClassVar[Fork | None] = None
    """The only fork that has this section."""
    needs_image: ClassVar[bool] = True
    """Whether its inputs must have a width and a height."""
    fixed_size: ClassVar[bool] = False
    """Whether its parameters fit only the input shape that it was built for."""

    dontload: bool = flag(False, "The layer keeps its initial values; the weights file need not hold it.")
    dontloadscales: bool = flag(False, "The weights file need not hold the layer's batch norm arrays.")
    dontsave: bool = flag(False, "Leave the layer out of saved weights.", fork="pjreddie")

    ignored: ClassVar = {
        "truth": "pydn takes its targets from the data only",
        "smooth": "pydn does not smooth weights",
    }

    def __init__(self, section: Section, dialect: Dialect, index: int) -> None:
        super().__init__(section, dialect)
        self.index = index
        self.parameters: list[Parameter] = []

    # Joining the network

    @property
    def sources(self) -> tuple[int, ...]:
        """The layers whose outputs are this one's inputs."""
        return (self.index - 1,)

    def build(self, inputs: Sequence[Shape], earlier: Sequence["Layer"]) -> None:
        """Check the keys against each other and the inputs, and declare the parameters. Called once."""

    @property
    def has_parameters(self) -> bool:
        """Its own, or another layer's."""
        return bool(self.parameters)

    def output_shape(self, *inputs: Shape) -> Shape:
        """Raises `self.mismatch(...)` for inputs that the layer cannot take."""
        return inputs[0]

    def projections(self, layout: Layout) -> list["Projection"]:
        """Its learned linear maps, in a file's order."""
        return []

    def stored(self, layout: Layout) -> list[Stored]:
        """What a weights file holds for this layer, in order."""
        return [Stored(parameter) for parameter in self.parameters]

    # Running

    @abstractmethod
    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        """The output and its backward pass. It must not change its inputs, and may return one of them."""

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        """The layer's inference as ops. By default, one that calls `forward`."""
        call = Call(lambda *arrays: self.forward(lowering.run, *arrays)[0])
        return Node(call, inputs, self.output_shape(*(node.shape for node in inputs)))

    # Describing

    def multiply_adds(self, *inputs: Shape) -> int:
        """Of the layer's matrix products and convolutions, for one row."""
        return 0

    def summary(self) -> str:
        """The layer's main settings, for the table of layers."""
        return ""

    def fork_evidence(self) -> list[tuple[Fork, str]]:
        own = [(self.fork, f"[{self.sections[0]}]")] if self.fork else []
        return own + super().fork_evidence()

    def __str__(self) -> str:
        return f"layer {self.index} [{self.sections[0]}]"

    def mismatch(self, cause: str, fix: str | None = None) -> ShapeError:
        return ShapeError(f"{self} {cause}", path=self.section.path, line=self.section.line, fix=fix)

    def resolve(self, key: str, reference: int) -> int:
        """The index meant by a reference to another layer: from the start, or if negative, from here."""
        index = reference if reference >= 0 else self.index + reference
        if not 0 <= index < self.index:
            cause = f"{self} refers to layer {index}, which does not come before it"
            fix = "Layers count from 0, and a negative number counts back from this one."
            raise self.section.error(cause, key=key, fix=fix)
        return index
