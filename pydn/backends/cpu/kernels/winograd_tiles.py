"""The tiles and the input transform that Winograd convolution and its weight gradient share."""

from collections.abc import Callable
from typing import NamedTuple

from pydn.backends.cpu.arguments import Pointer, Tensor
from pydn.backends.cpu.kernels.addresses import pixel_at
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.simd import Vector, load, prefetch, store
from pydn.backends.cpu.kernels.simd_pairs import pair, pair_neighbours
from pydn.backends.cpu.kernels.strips import copy_strip
from pydn.backends.cpu.planes import FAR, INPUT_PLANE, NEAR, WINOGRAD_CHUNK
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Window


@inline
def tile_count(y: Tensor) -> int:
    return y.rows * ((y.height + 3) // 4) * ((y.width + 3) // 4)


@inline
def tile_position(y: Tensor, tile: int) -> tuple[int, int, int]:
    """The row, line and column of a tile's first output."""
    down, across = (y.height + 3) // 4, (y.width + 3) // 4
    return tile // (down * across), tile // across % down * 4, tile % across * 4


@inline
def square_at(
    x: Tensor, row: int, top: int, left: int, side: int, spare: Pointer
) -> tuple[Pointer, int, int]:
    """A square of pixels and its steps down and across: in place if possible, or else in `spare`."""
    if 0 <= top <= x.height - side and 0 <= left <= x.width - side and x.channels % LANES == 0:
        return pixel_at(x, row, top, left), x.width * x.stride, x.stride
    copy_strip(spare, x, row, top, left, side, side)
    return spare, side * x.channels, x.channels


class Six(NamedTuple):
    """The points along one side."""

    p0: Vector
    p1: Vector
    p2: Vector
    p3: Vector
    p4: Vector
    p5: Vector


@inline
def store_six(target: Pointer, step: int, six: Six) -> None:
    store(target, six.p0)
    store(target + step, six.p1)
    store(target + 2 * step, six.p2)
    store(target + 3 * step, six.p3)
    store(target + 4 * step, six.p4)
    store(target + 5 * step, six.p5)


def _for_six(join: Callable[[Vector, Vector], Vector]) -> Callable[[Six, Six], Six]:
    @inline
    def joined(a: Six, b: Six) -> Six:
        p0, p1, p2 = join(a.p0, b.p0), join(a.p1, b.p1), join(a.p2, b.p2)
        return Six(p0, p1, p2, join(a.p3, b.p3), join(a.p4, b.p4), join(a.p5, b.p5))

    return joined


paired, paired_neighbours = _for_six(pair), _for_six(pair_neighbours)


@inline
def input_transform(source: Pointer, step: int) -> Six:
    """Bᵀ d, along one side."""
    d0, d1, d2 = load(source), load(source + step), load(source + 2 * step)
    d3, d4, d5 = load(source + 3 * step), load(source + 4 * step), load(source + 5 * step)
    near, near_odd = d4 - FAR**2 * d2, d3 - FAR**2 * d1
    far, far_odd = d4 - NEAR**2 * d2, d3 - NEAR**2 * d1
    return Six(
        d0 - (NEAR**2 + FAR**2) * d2 + d4,
        near + NEAR * near_odd,
        near - NEAR * near_odd,
        far + FAR * far_odd,
        far - FAR * far_odd,
        d1 - (NEAR**2 + FAR**2) * d3 + d5,
    )


@inline
def transform_lines(patch: Pointer, line_step: int, step: int, half: Pointer) -> None:
    """d B for one vector of channels, into half[column][line]."""
    for i in range(6):
        for ahead in range(6, 10):  # the next tile's
            prefetch(patch + (i * line_step + ahead * step))
        store_six(half + i * LANES, 6 * LANES, input_transform(patch + i * line_step, step))


@function
def transform_patch(x: Tensor, y: Tensor, window: Window, tile: int, points: Pointer, half: Pointer) -> None:
    """Bᵀ d B for every channel, into points[chunk][36][INPUT_PLANE]. `half` holds 36 vectors and a patch."""
    row, line, column = tile_position(y, tile)
    top, left = line - window.y.before, column - window.x.before
    patch, line_step, step = square_at(x, row, top, left, 6, half + 36 * LANES)
    for c in range(0, x.channels, LANES):
        target = points + (c // WINOGRAD_CHUNK * 36 * INPUT_PLANE + c % WINOGRAD_CHUNK)
        transform_lines(patch + c, line_step, step, half)
        for j in range(6):
            store_six(target + j * INPUT_PLANE, 6 * INPUT_PLANE, input_transform(half + j * 6 * LANES, LANES))
