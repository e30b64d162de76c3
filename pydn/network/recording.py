"""Training passes that a GPU records once, and then repeats without Python's cost for each layer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pydn.backends.geometry import Array
from pydn.backends.reference import Backend, Recorder
from pydn.layers.attention import Sam
from pydn.layers.base import Layer
from pydn.layers.connected import Connected
from pydn.layers.convolutional import Convolutional
from pydn.layers.elementary import ActivationLayer
from pydn.layers.heads.base import Head
from pydn.layers.heads.cost import Cost
from pydn.layers.heads.per_cell import PerCell
from pydn.layers.heads.softmax import Softmax
from pydn.layers.heads.yolo import Yolo
from pydn.layers.parameters import Parameter
from pydn.layers.pooling import Avgpool, WindowPool
from pydn.layers.resampling import Upsample
from pydn.layers.route import Route
from pydn.layers.shortcut import Shortcut
from pydn.network.passes import Tape

_ALWAYS_REPEATABLE = (
    ActivationLayer,
    Avgpool,
    Connected,
    Cost,
    PerCell,
    Route,
    Sam,
    Shortcut,
    Upsample,
    Yolo,
)

Gradients = dict[Parameter, Array]

Forward = Callable[[Array, Gradients], Tape]
"""The forward pass of a mini-batch. Its tape's backward pass adds to these gradients."""


class Heads(NamedTuple):
    scored: Sequence[Head]  # all whose loss is computed
    teaching: Sequence[Head]  # those whose gradients the backward pass starts from, in that order


def is_repeatable(layer: Layer) -> bool:
    """Whether a layer asks the same of the device in every pass.

    It must draw no random number, keep no state, and move nothing to or from the host. Nor may it use `@`,
    which CuPy refuses to record.
    """
    match layer:
        case Convolutional():
            return not (layer.xnor or layer.antialiasing)
        case WindowPool():
            return not layer.antialiasing
        case Softmax():
            return layer.tree is None
    return isinstance(layer, _ALWAYS_REPEATABLE)


class RecordedTape:
    """Stands in for a `Tape`. Its tensors have fixed places, so each pass overwrites those of the last."""

    def __init__(self, backend: Backend, record: Recorder, forward: Forward, x: Array, heads: Heads) -> None:
        self._backend = backend
        self._x = backend.empty(*x.shape)
        self._own_gradients = Gradients()  # of one mini-batch
        self._gradients = Gradients()  # the sums that those are added to

        tapes: list[Tape] = []
        self._forward = record(lambda: tapes.append(forward(self._x, self._own_gradients)))
        (tape,) = tapes
        read_by_losses = [index for head in heads.scored for index in (head.index, *head.sources)]
        self.outputs = {index: tape.outputs[index] for index in read_by_losses}
        self._seeds = [
            (head.loss_source, backend.empty(*tape.outputs[head.loss_source].shape))
            for head in heads.teaching
        ]
        self._backward = record(lambda: tape.backward(self._seeds))

    def forward(self, x: Array, gradients: Gradients) -> None:
        self._gradients = gradients
        self._x[...] = x
        self._forward()

    def backward(self, seeds: Sequence[tuple[int, Array]]) -> None:
        for (_, place), (_, seed) in zip(self._seeds, seeds, strict=True):
            place[...] = seed
        self._backward()
        parameters, own = list(self._own_gradients), list(self._own_gradients.values())
        if self._gradients:
            self._backend.accumulate([self._gradients[parameter] for parameter in parameters], own)
        else:
            self._gradients.update(zip(parameters, self._backend.copies(own), strict=True))
        self._gradients = Gradients()


class Tapes:
    """Gives each mini-batch its tape: a plain one at first, then a recorded one while passes stay alike."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.forget()

    def forget(self) -> None:
        """Drop the recording, and free its memory."""
        self._setting: object = None
        self._passes = 0  # in this setting
        self._is_worth_recording = False
        self._recorded: RecordedTape | None = None

    def expect(self, layers: Sequence[Layer], setting: object, will_last: bool) -> None:
        """Describe the next pass. `setting` is all that it depends on, but for the values in its arrays."""
        scale = self._backend.loss_scale
        setting = (setting, will_last, scale and scale.value)
        if setting != self._setting:
            self.forget()
            self._setting = setting
            self._is_worth_recording = will_last and all(map(is_repeatable, layers))

    def forward(self, forward: Forward, x: Array, gradients: Gradients, heads: Heads) -> Tape | RecordedTape:
        """The first pass is plain, so that kernels are compiled and planned before the second is recorded."""
        self._passes += 1
        if self._passes == 2 and self._is_worth_recording:
            self._recorded = self._record(forward, x, heads)
        if self._recorded is None:
            return forward(x, gradients)
        self._recorded.forward(x, gradients)
        return self._recorded

    def _record(self, forward: Forward, x: Array, heads: Heads) -> RecordedTape | None:
        """None if the backend records nothing, or if only the plain pass, which needs less memory, fits."""
        record = self._backend.recorder()
        if record is None:
            return None
        try:
            return RecordedTape(self._backend, record, forward, x, heads)
        except MemoryError:
            return None
