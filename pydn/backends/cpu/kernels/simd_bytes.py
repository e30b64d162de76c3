"""The intrinsics of int8. Four bytes live in one float's slot, and a vector of sums in a vector's lanes."""

from typing import Any

from llvmlite import ir
from numba import types

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.kernels.simd import FLOATS, INTS, POINTER, VECTOR, Vector, emit_call, primitive
from pydn.backends.cpu.target import BYTE_PRODUCTS, LANES

_I8 = ir.IntType(8)
_BYTES, _SHORTS = ir.VectorType(_I8, 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


def emit_add_byte_products(builder: Any, sums: Vector, a: Vector, b: Vector) -> Vector:
    """sums + the four products in each lane. The bytes of b are signed, and for a's see `MIDDLE`."""
    sums, a, b = (builder.bitcast(vector, INTS) for vector in (sums, a, b))
    as_bytes = [builder.bitcast(vector, _BYTES) for vector in (a, b)]
    match BYTE_PRODUCTS:
        case "VNNI":
            sums = emit_call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", INTS, sums, a, b)
        case "SDOT":
            sums = emit_call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", INTS, sums, *as_bytes)
        case "AVX2":
            twos = emit_call(builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, *as_bytes)
            fours = emit_call(builder, "llvm.x86.avx2.pmadd.wd", INTS, twos, _SHORTS([1] * 2 * LANES))
            sums = builder.add(sums, fours)
        case _:
            top = INTS([24] * LANES)
            for shift in (INTS([bits] * LANES) for bits in range(0, 32, 8)):
                x, w = builder.lshr(builder.shl(a, shift), top), builder.ashr(builder.shl(b, shift), top)
                sums = builder.add(sums, builder.mul(x, w))
    return builder.bitcast(sums, FLOATS)


@primitive(types.void, POINTER, VECTOR)
def store_low_bytes(builder: Any, target: Pointer, value: Vector) -> None:
    """The lowest byte of each lane, into LANES / 4 slots."""
    kind = ir.VectorType(_I8, LANES)
    low = builder.trunc(builder.bitcast(value, INTS), kind)
    builder.store(low, builder.bitcast(target, kind.as_pointer()), align=4)


# Positive floats are in the order of their bits, with NaN on top, so these lose no NaN.


def _emit_higher(builder: Any, positive: Vector, value: Vector) -> Vector:
    bits = (builder.bitcast(vector, INTS) for vector in (positive, value))
    return builder.bitcast(emit_call(builder, f"llvm.smax.v{LANES}i32", INTS, *bits), FLOATS)


higher = primitive(VECTOR, VECTOR, VECTOR)(_emit_higher)


@primitive(VECTOR, VECTOR, VECTOR)
def lower(builder: Any, negative: Vector, value: Vector) -> Vector:
    """The bits of negative floats, read without a sign, lie above all others."""
    bits = (builder.bitcast(vector, INTS) for vector in (negative, value))
    return builder.bitcast(emit_call(builder, f"llvm.umax.v{LANES}i32", INTS, *bits), FLOATS)


@primitive(VECTOR, VECTOR, VECTOR)
def higher_neighbours(builder: Any, first: Vector, second: Vector) -> Vector:
    """Of the values of two vectors, the higher of numbers 0 and 1, of 2 and 3, and so on."""
    halves = (builder.shuffle_vector(first, second, INTS(list(range(i, 2 * LANES, 2)))) for i in (0, 1))
    return _emit_higher(builder, *halves)


@primitive(types.float32, VECTOR)
def highest(builder: Any, positive: Vector) -> Any:
    bits = emit_call(
        builder, f"llvm.vector.reduce.smax.v{LANES}i32", INTS.element, builder.bitcast(positive, INTS)
    )
    return builder.bitcast(bits, FLOATS.element)


@primitive(VECTOR, VECTOR)
def magnitude(builder: Any, value: Vector) -> Vector:
    return emit_call(builder, f"llvm.fabs.v{LANES}f32", FLOATS, value)
