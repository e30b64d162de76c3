"""The intrinsics that move values between lanes, to go from planes to pixels and back."""

from typing import Any

from llvmlite import ir
from numba import types

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.kernels.simd import POINTER, VECTOR, Vector, primitive, vector_at
from pydn.backends.cpu.target import LANES


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    """These of the lanes of a and b, which are numbered on from one to the other."""
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


@primitive(types.void, POINTER, types.int64, POINTER, types.int64)
def transpose_square(builder: Any, source: Pointer, step: Any, target: Pointer, target_step: Any) -> None:
    """LANES vectors that lie `step` apart. Each round zips the first half of them with the second."""

    def place(start: Pointer, distance: Any, number: int) -> Any:
        return vector_at(builder, builder.gep(start, [builder.mul(distance, distance.type(number))]))

    half = LANES // 2
    zipped = [lane + side for lane in range(LANES) for side in (0, LANES)]
    vectors = [builder.load(place(source, step, number), align=4) for number in range(LANES)]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [
            _shuffle(builder, *pair, lanes) for pair in pairs for lanes in (zipped[:LANES], zipped[LANES:])
        ]
    for number, vector in enumerate(vectors):
        builder.store(vector, place(target, target_step, number), align=4)


@primitive(types.void, POINTER, VECTOR, VECTOR, VECTOR)
def store_triples(builder: Any, target: Pointer, red: Vector, green: Vector, blue: Vector) -> None:
    """LANES pixels of three channels."""
    both = list(range(2 * LANES))
    first, second = _shuffle(builder, red, green, both), _shuffle(builder, blue, blue, both)
    order = [channel * LANES + pixel for pixel in range(LANES) for channel in range(3)]
    for start in range(0, 3 * LANES, LANES):
        vector = _shuffle(builder, first, second, order[start : start + LANES])
        builder.store(vector, vector_at(builder, target, start), align=4)
