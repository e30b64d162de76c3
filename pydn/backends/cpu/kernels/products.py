"""The matrix product at the heart of every dense convolution."""

from typing import NamedTuple

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.simd import multiply_tile
from pydn.backends.cpu.target import LANES, PANEL, TILE_ROWS


class Walk(NamedTuple):
    """Where the values of one row of A lie: three nested loops, as a window's lines, taps and channels."""

    lines: int
    line_step: int
    taps: int
    tap_step: int
    depth: int
    step: int


@inline
def straight(depth: int) -> Walk:
    return Walk(1, 0, 1, 0, depth, 1)


@function
def multiply(
    a: Pointer,
    rows: int,
    row_step: int,
    walk: Walk,
    b: Pointer,
    width: int,
    start: Pointer,
    start_step: int,
    sums: Pointer,
) -> None:
    """sums = start + A·B for one panel, of which `width` filters are real.

    B and `sums` have PANEL values in each row. `start` is a bias (with a step of 0), or `sums` itself.
    The rows are shared evenly among the tiles: 5 + 4 + 4 keeps the FMA units busy where 6 + 6 + 1 would not.
    """
    vectors, tiles = (width + LANES - 1) // LANES, (rows + TILE_ROWS - 1) // TILE_ROWS
    low, taller = divmod(rows, tiles)
    for tile in range(tiles):
        height = low + (tile < taller)
        multiply_tile(
            height, vectors, a, row_step,
            walk.lines, walk.line_step, walk.taps, walk.tap_step, walk.depth, walk.step,
            b, start, start_step, sums,
        )  # fmt: skip
        a, start, sums = a + height * row_step, start + height * start_step, sums + height * PANEL
