"""darknet's update rules. A gradient is the sum over the rows of one batch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

from pydn.backends.geometry import Array
from pydn.backends.reference import Backend, Descent, Update
from pydn.layers.parameters import Parameter, Role
from pydn.network.settings import Settings


class Optimiser(ABC):
    buffers_per_parameter: int

    def __init__(self, settings: Settings, backend: Backend) -> None:
        self.settings = settings
        self.backend = backend
        self.buffers: dict[Parameter, list[Array]] = {}
        self.updates: dict[Parameter, int] = {}

    def update(
        self, rates: Mapping[Parameter, float], gradients: Mapping[Parameter, Array], rows: int
    ) -> None:
        """Move each parameter that has a rate. One that no gradient reached still decays."""
        descents = []
        for parameter, rate in rates.items():
            if parameter not in self.buffers:
                self.buffers[parameter] = [
                    self.backend.zeros(*parameter.shape) for _ in range(self.buffers_per_parameter)
                ]
            self.updates[parameter] = self.updates.get(parameter, 0) + 1
            if self.settings.decoupled_decay and parameter.role is Role.WEIGHT:
                parameter.value *= 1 - rate * self.settings.decoupled_decay  # Loshchilov and Hutter, 2019
            gradient = gradients.get(parameter, 0.0)
            step = self._step(parameter, rate, rows)
            descents.append(Descent(parameter.value, gradient, self.buffers[parameter], step))
        self.backend.descend(descents)

    @abstractmethod
    def _step(self, parameter: Parameter, rate: float, rows: int) -> Update: ...


class Sgd(Optimiser):
    buffers_per_parameter = 1

    def _step(self, parameter: Parameter, rate: float, rows: int) -> Update:
        decay = self.settings.decay * rows if parameter.role is Role.WEIGHT else 0.0
        return Update(rate / rows, decay, self.settings.momentum)


class Adam(Optimiser):
    """Kingma and Ba, 2015. As in darknet, biases and scales decay too."""

    buffers_per_parameter = 2

    def _step(self, parameter: Parameter, rate: float, rows: int) -> Update:
        t = self.updates[parameter]
        b1, b2 = self.settings.b1, self.settings.b2
        # Both moments start from 0. As in the paper's section 2, the correction goes into the rate and ε.
        root = math.sqrt(1 - b2**t)
        return Update(rate * root / (1 - b1**t), self.settings.decay * rows, b1, b2, self.settings.eps * root)


def optimiser_for(settings: Settings, backend: Backend) -> Optimiser:
    return (Adam if settings.adam else Sgd)(settings, backend)
