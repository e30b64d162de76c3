"""The frozen layers at the start of a network, which training runs as inference does: fused, from a plan."""

from itertools import takewhile

from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Filters
from pydn.backends.reference import Backend
from pydn.layers.attention import Sam
from pydn.layers.base import Layer
from pydn.layers.context import Lowering, Pass
from pydn.layers.convolutional import Convolutional
from pydn.layers.pooling import Avgpool, WindowPool
from pydn.layers.route import Route
from pydn.layers.shortcut import Shortcut
from pydn.network.graph import Graph
from pydn.network.plan import Plan


class Stem:
    """The layers up to `frozen`, as far as they do the same in training as at inference: perhaps none."""

    def __init__(self, graph: Graph, backend: Backend, frozen: int) -> None:
        self.graph, self.backend, self.frozen = graph, backend, frozen
        later = graph.layers[frozen + 1 :]
        shares = any(isinstance(layer, Convolutional) and layer.share_index is not None for layer in later)
        self.length = 0 if shares else len([*takewhile(_is_plain, graph.layers[: frozen + 1])])
        read = {source for layer in graph.layers[self.length :] for source in layer.sources}
        self._wanted = sorted(read.intersection(range(self.length)))
        self._folded: dict[object, Filters] = {}
        self._plan: Plan | None = None

    def outputs(self, x: Array) -> dict[int, Array]:
        """Those that later layers read, by index. They are valid until the next call."""
        if not self._wanted:
            return {}
        if self._plan is None or self._plan.input.shape != x.shape:
            self._plan = None  # its memory is freed before the next one's is taken
            lowering = Lowering(Pass(self.backend, Shape.of(x)), self._folded)
            self._plan = Plan(self.graph, self._wanted, len(x), Shape.of(x), lowering)
        self.backend.copy(x, self._plan.input)
        self._plan.run()
        return dict(zip(self._wanted, self._plan.outputs, strict=True))


def _is_plain(layer: Layer) -> bool:
    if isinstance(layer, Convolutional):
        return not layer.xnor
    return isinstance(layer, WindowPool | Avgpool | Shortcut | Route | Sam) and not layer.parameters
