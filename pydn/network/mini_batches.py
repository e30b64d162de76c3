"""Splitting a batch into the parts that go through the network at once."""

import logging
import math
import sys

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Shape
from pydn.backends.memory import require_memory
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.network.graph import Graph

log = logging.getLogger(__name__)

_MEMORY_SHARE = 0.6  # the rest is for images, the interpreter and other programs
_COPIES_OF_EACH_OUTPUT = 3  # before its activation, after it, and a gradient
_SPLIT = "A mini-batch of %d would not fit in memory, so each batch is split into %d, not %d."


class MiniBatches:
    """The split of a batch's streams, each of which is one sample at all its time steps."""

    def __init__(self, graph: Graph, backend: Backend, buffers_per_parameter: int) -> None:
        self.members: list[NDArray[np.intp]] = []  # the streams in each, at the last update
        self._graph, self._memory, self._width = graph, backend.memory(), backend.dtype.itemsize
        weights = sum(parameter.size for parameter in graph.parameters)
        self._fixed = (3 + buffers_per_parameter) * weights * self._width
        self._most_streams = sys.maxsize  # in one, as running out of memory has shown

    @property
    def are_equal(self) -> bool:
        return len(self.members[0]) == len(self.members[-1])

    def split(self, streams: int, asked: int, shapes: dict[int, Shape]) -> None:
        """Into as many as asked, or more if those would not fit in memory."""
        values = self._graph.settings.time_steps * sum(shape.size for shape in shapes.values())
        per_stream = _COPIES_OF_EACH_OUTPUT * values * self._width
        work, fix = "training on one sample at a time", "Use a smaller input or a smaller network."
        require_memory(self._fixed + per_stream, self._memory, work, fix, self._graph.path)

        fitting = max(int(_MEMORY_SHARE * self._memory - self._fixed) // per_stream, 1)
        asked, needed = min(asked, streams), math.ceil(streams / min(fitting, self._most_streams))
        if needed > max(asked, len(self.members)):
            log.warning(_SPLIT, math.ceil(streams / asked), needed, asked)
        self.members = np.array_split(np.arange(streams), max(asked, needed))

    def halve(self) -> None:
        """For good: the estimate was wrong, or another program has taken memory."""
        before, failed = len(self.members), len(self.members[0])
        if failed == 1:
            cause = "training on one sample at a time ran out of memory"
            fix = "Use a smaller input or a smaller network, or free some memory."
            raise PydnError(cause, path=self._graph.path, fix=fix)
        streams, self._most_streams = np.concatenate(self.members), math.ceil(failed / 2)
        self.members = np.array_split(streams, math.ceil(len(streams) / self._most_streams))
        log.warning(_SPLIT, failed, len(self.members), before)
