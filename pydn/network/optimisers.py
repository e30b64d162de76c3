"""darknet's update rules. A gradient is the sum over the rows of one batch."""

import math
from abc import ABC, abstractmethod

from pydn.backends.geometry import Array
from pydn.backends.reference import Backend, Update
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
        decay = self.settings.decay * rows if parameter.role is Role.WEIGHT else 0.0
        self.backend.sgd(
            parameter.value, gradient, velocity, Update(rate / rows, decay, self.settings.momentum)
        )


class Adam(Optimiser):
    """Kingma and Ba, 2015. As in darknet, biases and scales decay too."""

    buffers_per_parameter = 2

    def _apply(self, parameter: Parameter, gradient: Array, rate: float, rows: int) -> None:
        (m, v), t = self.buffers[parameter], self.updates[parameter]
        b1, b2 = self.settings.b1, self.settings.b2
        # Both moments start from 0. As in the paper's section 2, the correction goes into the rate and ε.
        root = math.sqrt(1 - b2**t)
        step = Update(rate * root / (1 - b1**t), self.settings.decay * rows, b1, b2, self.settings.eps * root)
        self.backend.adam(parameter.value, gradient, m, v, step)


def optimiser_for(settings: Settings, backend: Backend) -> Optimiser:
    return (Adam if settings.adam else Sgd)(settings, backend)
