"""Work that is recorded once as a CUDA graph, and then repeated with one launch and no Python."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from pydn.backends.cuda.launcher import CudaLaunch, run


class Recorder:
    """Records functions that allocate as they go. Their memory stays theirs for as long as a graph is kept.

    The graphs of one recorder reuse each other's freed memory, so they must be played in their order.
    """

    def __init__(self, cupy: ModuleType) -> None:
        self._cupy = cupy
        self._stream = cupy.cuda.Stream(non_blocking=True)  # the default stream cannot be captured
        self._blocks: list[Any] = []
        self._pool = cupy.cuda.MemoryPool(partial(_borrow, cupy, self._blocks))

    def __call__(self, function: Callable[[], object]) -> CudaLaunch:
        """Nothing that the function asks of the card is done until the result is called."""
        with self._stream, self._cupy.cuda.using_allocator(self._pool.malloc):
            self._stream.begin_capture()
            try:
                function()
            finally:
                graph = self._stream.end_capture()

        def launch(alive: object = self) -> None:
            graph.launch()

        return launch


def _borrow(cupy: ModuleType, blocks: list[Any], size: int) -> Any:
    """A block of the default pool, which has the limit on memory and whatever an earlier pass has freed."""
    with cupy.cuda.Stream.null:  # a pool keeps each stream's free blocks apart
        blocks.append(cupy.get_default_memory_pool().malloc(size))
    return blocks[-1]


class Replay:
    """Launches that from their second run on are one graph.

    The first run is plain: it lets CUDA and its libraries do the set-up that cannot be captured.
    """

    def __init__(self, cupy: ModuleType, launches: Sequence[CudaLaunch]) -> None:
        self._cupy = cupy
        self._run_plainly = partial(run, launches)
        self._has_run = False
        self._graph: CudaLaunch | None = None

    def __call__(self) -> None:
        if not self._has_run:
            self._has_run = True
            return self._run_plainly()
        self._graph = self._graph or Recorder(self._cupy)(self._run_plainly)
        return self._graph()
