"""darknet's update rules. A gradient is the sum over the rows of one batch."""

from abc import ABC, abstractmethod

from pydn.backends.geometry import Array
from pydn.backends.reference import Backend
from pydn.layers.parameters import Parameter, Role
from pydn.network.settings import Settings


class Optimiser(ABC):
    buffers_per_parameter: int

    def __init__(self, settings: Settings, backend: Backend) -> None:
        self.settings = settings
        self.backend = backend
        self.buffers: dict[Parameter, list[Array]] = {}
        self.updates: dict[Parameter, int] = {}

    def update(self, parameter: Parameter, gradient: Array, rate: float, rows: int) -> None:
        if parameter not in self.buffers:
            self.buffers[parameter] = [
                self.backend.zeros(*parameter.shape) for _ in range(self.buffers_per_parameter)
            ]
        self.updates[parameter] = self.updates.get(parameter, 0) + 1
        self._apply(parameter, gradient, rate, rows)

    @abstractmethod
    def _apply(self, parameter: Parameter, gradient: Array, rate: float, rows: int) -> None: ...


class Sgd(Optimiser):
    buffers_per_parameter = 1

    def _apply(self, parameter: Parameter, gradient: Array, rate: float, rows: int) -> None:
        (velocity,) = self.buffers[parameter]
        velocity *= self.settings.momentum
        velocity += gradient
        if parameter.role is Role.WEIGHT:
            velocity += self.settings.decay * rows * parameter.value
        parameter.value -= rate / rows * velocity


class Adam(Optimiser):
    """Kingma and Ba, 2015. As in darknet, biases and scales decay too."""

    buffers_per_parameter = 2

    def _apply(self, parameter: Parameter, gradient: Array, rate: float, rows: int) -> None:
        (m, v), t = self.buffers[parameter], self.updates[parameter]
        b1, b2 = self.settings.b1, self.settings.b2
        g = gradient + self.settings.decay * rows * parameter.value
        m += (1 - b1) * (g - m)
        v += (1 - b2) * (g * g - v)
        parameter.value -= (
            rate / (1 - b1**t) * m / (self.backend.xp.sqrt(v / (1 - b2**t)) + self.settings.eps)
        )


def optimiser_for(settings: Settings, backend: Backend) -> Optimiser:
    return (Adam if settings.adam else Sgd)(settings, backend)
