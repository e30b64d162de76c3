"""Work that is recorded once as a CUDA graph, and then repeated with one launch and no Python."""

from collections import defaultdict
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
        self._free_blocks: defaultdict[int, list[Any]] = defaultdict(list)  # by size

    def __call__(self, function: Callable[[], object]) -> CudaLaunch:
        """Nothing that the function asks of the card is done until the result is called."""
        with self._stream, self._cupy.cuda.using_allocator(self._allocate):
            self._stream.begin_capture()
            try:
                function()
            finally:
                graph = self._stream.end_capture()

        def launch(alive: object = self) -> None:
            graph.launch()

        return launch

    def _allocate(self, size: int) -> Any:
        """Blocks come from the default pool, which has the limit on memory, and return with the recorder.

        A pool of CuPy's own would not do: it frees blocks when memory is short, and leaks them when it ends.
        """
        cuda, free = self._cupy.cuda, self._free_blocks[size]
        if free:
            block = free.pop()
        else:
            with cuda.Stream.null:  # a pool keeps each stream's free blocks apart
                block = self._cupy.get_default_memory_pool().malloc(size)
        memory = cuda.UnownedMemory(block.ptr, size, _Loan(block, free), block.device_id)
        return cuda.MemoryPointer(memory, 0)


class _Loan:
    """An array's hold on a block, which is free again when the array is gone."""

    def __init__(self, block: Any, free: list[Any]) -> None:
        self._block, self._free = block, free

    def __del__(self) -> None:
        self._free.append(self._block)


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
