"""The matrix product at the heart of every dense convolution, as kernels see it. `tile` has its code."""

from typing import NamedTuple

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import call_with_record, external
from pydn.backends.cpu.target import PANEL

RAW, ACTIVATED, WITH_ADDEND = range(3)


class Rows(NamedTuple):
    data: Pointer
    step: int


class Walk(NamedTuple):
    """Where the values of one row of A lie: three nested loops, as a window's lines, taps and channels."""

    lines: int
    line_step: int
    taps: int
    tap_step: int
    depth: int
    step: int


class Output(NamedTuple):
    """Where sums go. RAW ones fill whole vectors; others become min(max(s, slope·s), ceiling) + addend."""

    kind: int
    rows: Rows
    slope: float
    ceiling: float
    addend: Rows


class Product(NamedTuple):
    """start + A·B. B has PANEL values in each row, of which `width` are real."""

    a: Rows
    walk: Walk
    b: Pointer
    width: int
    start: Rows  # a bias, with a step of 0, or earlier sums
    output: Output
    ahead: Pointer  # what the next product will read: it is fetched meanwhile, a cache line at a time


multiply = external("multiply")
"""(product, rows), where the values of a row of A adjoin."""

multiply_transposed = external("multiply_transposed")
"""(product, rows), where the rows of A adjoin and the output is RAW."""


@inline
def multiply_with(tile: int, product: Product, rows: int) -> None:
    """By the function at the address `tile`, or in float32 if that is 0."""
    if tile:
        call_with_record(tile, product, rows)
    else:
        multiply(product, rows)


@inline
def multiply_transposed_with(tile: int, product: Product, rows: int) -> None:
    if tile:
        call_with_record(tile, product, rows)
    else:
        multiply_transposed(product, rows)


@inline
def straight(depth: int) -> Walk:
    return Walk(1, 0, 1, 0, depth, 1)


@inline
def raw(sums: Pointer) -> Output:
    """Into sums[row][PANEL]."""
    return Output(RAW, Rows(sums, PANEL), 1.0, 1.0, Rows(sums, 0))
