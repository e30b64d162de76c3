"""The intrinsics of bfloat16. Two of them, which are the upper halves of floats, live in one float's slot."""

from typing import Any

from llvmlite import ir

from pydn.backends.cpu.kernels.simd import (
    FLOATS,
    INTS,
    VECTOR,
    Vector,
    emit_add_product,
    emit_call,
    primitive,
)
from pydn.backends.cpu.target import HAS_BFLOAT16, LANES


class _Bfloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bfloat)

    def __hash__(self) -> int:
        return hash(_Bfloat)


_BFLOATS = ir.VectorType(_Bfloat(), 2 * LANES)


def _every(word: int) -> Any:
    return INTS([word] * LANES)


def _emit_pair(builder: Any, low: Vector, high: Vector) -> Vector:
    low, high = (builder.add(builder.bitcast(half, INTS), _every(1 << 15)) for half in (low, high))
    words = builder.or_(builder.lshr(low, _every(16)), builder.and_(high, _every(-1 << 16)))
    return builder.bitcast(words, FLOATS)


def _emit_low(builder: Any, pairs: Vector) -> Vector:
    return builder.bitcast(builder.shl(builder.bitcast(pairs, INTS), _every(16)), FLOATS)


def _emit_high(builder: Any, pairs: Vector) -> Vector:
    return builder.bitcast(builder.and_(builder.bitcast(pairs, INTS), _every(-1 << 16)), FLOATS)


low, high = primitive(VECTOR, VECTOR)(_emit_low), primitive(VECTOR, VECTOR)(_emit_high)
"""(pairs): one of each pair, as a float."""

pair = primitive(VECTOR, VECTOR, VECTOR)(_emit_pair)
"""(low, high): lane by lane, each rounded to the nearest."""


@primitive(VECTOR, VECTOR, VECTOR)
def pair_neighbours(builder: Any, first: Vector, second: Vector) -> Vector:
    """Of the values of two vectors, number 0 with 1, 2 with 3, and so on."""
    if HAS_BFLOAT16:
        rounded = emit_call(builder, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", _BFLOATS, second, first)
        return builder.bitcast(rounded, FLOATS)
    even, odd = (builder.shuffle_vector(first, second, INTS(list(range(i, 2 * LANES, 2)))) for i in (0, 1))
    return _emit_pair(builder, even, odd)


def emit_add_pair_products(builder: Any, sums: Vector, a: Vector, b: Vector) -> Vector:
    """sums + high(a)·high(b) + low(a)·low(b)."""
    if HAS_BFLOAT16:
        halves = (builder.bitcast(pairs, _BFLOATS) for pairs in (a, b))
        return emit_call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, sums, *halves)
    for widen in (_emit_high, _emit_low):
        sums = emit_add_product(builder, sums, widen(builder, a), widen(builder, b))
    return sums
