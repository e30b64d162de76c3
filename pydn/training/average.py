"""The exponential moving average of a network's parameters, which `ema_alpha` asks for."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydn.backends.geometry import Array
from pydn.layers.parameters import Parameter
from pydn.network.network import Network


class Average:
    """A moving average of the weights, and of batch norm's statistics, so that those fit them."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.values: dict[Parameter, Array] = {}
        self.updates = 0

    def update(self, iteration: int) -> None:
        """Move the average towards the weights: e ← α·e + (1 − α)·w. It starts half-way, as in darknet."""
        settings = self.network.graph.settings
        if not settings.ema_alpha or iteration < settings.max_batches // 2:
            self.values, self.updates = {}, 0
            return
        if not self.values:
            self.values = {parameter: parameter.value.copy() for parameter in self.network.graph.parameters}
        self.updates += 1
        # A plain mean at first: otherwise a short run would end with little but the half-way weights.
        share = max(1 - settings.ema_alpha, 1 / self.updates)
        current = [parameter.value for parameter in self.values]
        self.network.backend.approach(list(self.values.values()), current, share)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Inside the block the network has the averaged values, if there are any yet."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for parameter, average in self.values.items():
            parameter.value, self.values[parameter] = average, parameter.value
        self.network.weights_changed()
