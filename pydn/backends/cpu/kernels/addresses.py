"""Finding, clearing and streaming memory."""

from pydn.backends.cpu.arguments import Pointer, Tensor
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import Vector, load_first, prefetch, store, store_first
from pydn.backends.cpu.target import LANES

_AHEAD = 4096  # values: a processor's own prefetcher stops at the end of a page


@inline
def pixel_at(x: Tensor, row: int, y: int, column: int) -> Pointer:
    return x.data + ((row * x.height + y) * x.width + column) * x.stride


@inline
def runs_of(x: Tensor, pixels: int) -> tuple[int, int]:
    """So many neighbouring pixels as runs of values that adjoin: how many runs, and how long each is."""
    return (1, pixels * x.channels) if x.stride == x.channels else (pixels, x.channels)


@inline
def aligned(count: int) -> int:
    """Room for `count` values and a stray vector, in whole cache lines."""
    return (count + 31) // 16 * 16


@inline
def stream_in(source: Pointer, count: int) -> Vector:
    """`load_first`, for a kernel that runs through a tensor too large for the cache."""
    prefetch(source + _AHEAD)
    return load_first(source, count)


@inline
def stream_out(target: Pointer, value: Vector, count: int) -> None:
    prefetch(target + _AHEAD)
    store_first(target, value, count)


@inline
def clear(target: Pointer, count: int) -> None:
    """May write up to a vector too far."""
    for i in range(0, count, LANES):
        store(target + i, 0)
