"""The vector type and its intrinsics. Only the `simd` modules and `tile` write LLVM's instructions.

A `Vector` holds LANES floats and has + - * /, also with scalars. A pointer has + with an integer.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.target import LANES

Vector: TypeAlias = Annotated[Any, "LANES x float32"]
PrimitiveMaker: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

POINTER = types.CPointer(types.float32)
WORDS = types.CPointer(types.int64)
VECTOR = type("VectorType", (types.Type,), {})("Vector")

_I32, _I64, _BYTES = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()
FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
FUSABLE = ("contract",)  # a product and a sum may become one FMA

register_model(type(VECTOR))(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def primitive(result: Any, *parameters: Any) -> PrimitiveMaker:
    """Make a function that emits IR, `emit(builder, *values)`, callable from kernels."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def stub(*arguments: Any) -> Any: ...

        stub.__name__ = emit.__name__

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = zip(values, signature.args, parameters, strict=True)
            emitted = emit(builder, *(_cast(context, builder, *argument) for argument in given))
            return context.get_dummy_value() if result is types.void else emitted

        class Typing(AbstractTemplate):  # type: ignore[misc]
            key = stub

            def generic(self, arguments: Any, keywords: Any) -> Any:
                return result(*arguments)

        infer_global(stub, types.Function(Typing))
        lower_builtin(stub, types.VarArg(types.Any))(lower)
        return stub

    return define


def _cast(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if wanted is VECTOR and given is not VECTOR:
        return broadcast(builder, context.cast(builder, value, given, types.float32))
    return value if wanted is types.Any else context.cast(builder, value, given, wanted)


def broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, _I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(INTS, None))


def emit_call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def vector_at(builder: Any, pointer: Any, offset: int = 0) -> Any:
    return builder.bitcast(builder.gep(pointer, [_I64(offset)]), FLOATS.as_pointer())


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", INTS(list(range(LANES))), broadcast(builder, builder.trunc(count, _I32)))


# Operators


def _define_operators(operators: tuple[Any, Any], instruction: str) -> None:
    def result(a: Any, b: Any) -> Any:
        if VECTOR in (a, b):
            return VECTOR
        moves_pointer = isinstance(a, types.CPointer) and isinstance(b, types.Integer)
        return a if moves_pointer and instruction == "fadd" else None

    def arithmetic(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (_cast(context, builder, *given, VECTOR) for given in zip(values, signature.args, strict=True))
        return getattr(builder, instruction)(a, b, flags=FUSABLE)

    def offset(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [context.cast(builder, values[1], signature.args[1], types.int64)])

    for symbol in operators:
        type_callable(symbol)(lambda context: result)
        for operands in ((VECTOR, VECTOR), (VECTOR, types.Number), (types.Number, VECTOR)):
            lower_builtin(symbol, *operands)(arithmetic)
        lower_builtin(symbol, types.CPointer, types.Integer)(offset)


_define_operators((operator.add, operator.iadd), "fadd")
_define_operators((operator.sub, operator.isub), "fsub")
_define_operators((operator.mul, operator.imul), "fmul")
_define_operators((operator.truediv, operator.itruediv), "fdiv")


@primitive(VECTOR, VECTOR)
def splat(builder: Any, value: Vector) -> Vector:
    return value


@primitive(VECTOR, VECTOR, VECTOR, VECTOR, VECTOR)
def if_greater(builder: Any, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Vector:
    """Lane by lane. A NaN is not greater."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@primitive(VECTOR, VECTOR, VECTOR)
def maximum(builder: Any, a: Vector, b: Vector) -> Vector:
    """b, if either is a NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@primitive(types.boolean, VECTOR)
def any_nonzero(builder: Any, value: Vector) -> Any:
    """A NaN is not 0."""
    lanes = builder.bitcast(builder.fcmp_unordered("!=", value, FLOATS(None)), ir.IntType(LANES))
    return cgutils.is_true(builder, lanes)


@primitive(VECTOR, VECTOR)
def square_root(builder: Any, value: Vector) -> Vector:
    return emit_call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, value)


@primitive(VECTOR, VECTOR)
def power_of_two(builder: Any, exponent: Vector) -> Vector:
    """The floats whose exponent fields are the low bits of these."""
    return builder.bitcast(builder.shl(builder.bitcast(exponent, INTS), INTS([23] * LANES)), FLOATS)


def emit_add_product(builder: Any, sums: Vector, a: Vector, b: Vector) -> Vector:
    return builder.fadd(builder.fmul(a, b, flags=FUSABLE), sums, flags=FUSABLE)


# Bits. A word of 32 lives in a float's slot, and a vector of counts in a vector's lanes.


@primitive(types.int64, VECTOR)
def sign_bits(builder: Any, value: Vector) -> Any:
    """A bit for each lane, set if it is positive."""
    positive = builder.fcmp_ordered(">", value, FLOATS(None))
    return builder.zext(builder.bitcast(positive, ir.IntType(LANES)), _I64)


@primitive(types.void, POINTER, types.int32)
def store_word(builder: Any, target: Pointer, bits: Any) -> None:
    builder.store(bits, builder.bitcast(target, _I32.as_pointer()))


@primitive(VECTOR, VECTOR, POINTER, VECTOR)
def count_differences(builder: Any, counts: Vector, word: Pointer, words: Vector) -> Vector:
    """Add to each count the number of bits in which that lane's word differs from the one at `word`."""
    one = broadcast(builder, builder.load(builder.bitcast(word, _I32.as_pointer())))
    differing = builder.xor(one, builder.bitcast(words, INTS))
    differences = emit_call(builder, f"llvm.ctpop.v{LANES}i32", INTS, differing)
    return builder.bitcast(builder.add(builder.bitcast(counts, INTS), differences), FLOATS)


@primitive(VECTOR, VECTOR)
def counts_as_floats(builder: Any, counts: Vector) -> Vector:
    return builder.sitofp(builder.bitcast(counts, INTS), FLOATS)


# Memory


@primitive(VECTOR, POINTER)
def load(builder: Any, source: Pointer) -> Vector:
    return builder.load(vector_at(builder, source), align=4)


@primitive(types.void, POINTER, VECTOR)
def store(builder: Any, target: Pointer, value: Vector) -> None:
    builder.store(value, vector_at(builder, target), align=4)


def emit_load_first(builder: Any, source: Pointer, count: Any) -> Vector:
    address, result = vector_at(builder, source), cgutils.alloca_once(builder, FLOATS)
    with builder.if_else(_needs_no_mask(builder, count), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=4), result)
        with part:
            masked = (address, _I32(4), _first_lanes(builder, count), FLOATS(None))
            builder.store(emit_call(builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, *masked), result)
    return builder.load(result)


def emit_store_first(builder: Any, target: Pointer, value: Vector, count: Any) -> None:
    address = vector_at(builder, target)
    with builder.if_else(_needs_no_mask(builder, count), likely=True) as (whole, part):
        with whole:
            builder.store(value, address, align=4)
        with part:
            masked = (value, address, _I32(4), _first_lanes(builder, count))
            emit_call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *masked)


def _needs_no_mask(builder: Any, count: Any) -> Any:
    """With AVX-512 a mask costs less than the branch that would avoid it."""
    return cgutils.false_bit if LANES == 16 else builder.icmp_signed(">=", count, _I64(LANES))


load_first = primitive(VECTOR, POINTER, types.int64)(emit_load_first)
"""(source, count): at most `count` values, then zeros. Nothing past them is read."""

store_first = primitive(types.void, POINTER, VECTOR, types.int64)(emit_store_first)
"""(target, value, count): at most `count` values."""


@primitive(VECTOR, POINTER, types.int64, types.int64)
def gather(builder: Any, source: Pointer, step: Any, count: Any) -> Vector:
    """At most `count` values that lie `step` apart, then zeros."""
    result = cgutils.alloca_once_value(builder, FLOATS(None))

    def read(lane: Any) -> None:
        value = builder.load(builder.gep(source, [builder.mul(lane, step)]))
        builder.store(builder.insert_element(builder.load(result), value, lane), result)

    _for_lanes(builder, count, read)
    return builder.load(result)


@primitive(types.void, POINTER, types.int64, VECTOR, types.int64)
def scatter(builder: Any, target: Pointer, step: Any, value: Vector, count: Any) -> None:
    """The inverse of `gather`."""

    def write(lane: Any) -> None:
        builder.store(builder.extract_element(value, lane), builder.gep(target, [builder.mul(lane, step)]))

    _for_lanes(builder, count, write)


def _for_lanes(builder: Any, count: Any, emit: Callable[[Any], None]) -> None:
    """On a Zen, a lane at a time is faster than the instructions that gather and scatter."""
    with builder.if_else(builder.icmp_signed(">=", count, _I64(LANES)), likely=True) as (whole, part):
        with whole:
            for lane in range(LANES):
                emit(_I64(lane))
        with part, cgutils.for_range(builder, count) as loop:
            emit(loop.index)


@primitive(VECTOR, types.int64, types.int64)
def load_bytes(builder: Any, address: Any, count: Any) -> Vector:
    """At most `count` unsigned bytes, as floats. Nothing past them is read."""
    kind = ir.VectorType(ir.IntType(8), LANES)
    source, result = builder.inttoptr(address, kind.as_pointer()), cgutils.alloca_once(builder, kind)
    with builder.if_else(builder.icmp_signed(">=", count, _I64(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(source, align=1), result)
        with part:
            masked = (source, _I32(1), _first_lanes(builder, count), kind(None))
            builder.store(emit_call(builder, f"llvm.masked.load.v{LANES}i8.p0", kind, *masked), result)
    return builder.uitofp(builder.load(result), FLOATS)


def emit_prefetch(builder: Any, source: Pointer) -> None:
    address = builder.bitcast(source, _BYTES)
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))


prefetch = primitive(types.void, POINTER)(emit_prefetch)
"""(source): ask for a cache line, into the L2 cache. Any address is safe."""


# Threads


@primitive(types.int64, WORDS, types.int64)
def fetch_add(builder: Any, counter: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", counter, amount, "acq_rel")


@primitive(types.boolean, WORDS, types.int64, types.int64)
def swap_if(builder: Any, word: Any, expected: Any, new: Any) -> Any:
    """Whether the word was as expected, and so has been replaced."""
    return builder.extract_value(builder.cmpxchg(word, expected, new, "acq_rel", "acquire"), 1)


@primitive(types.int64, WORDS)
def peek(builder: Any, counter: Any) -> Any:
    return builder.load_atomic(counter, "acquire", 8)


@primitive(types.void, types.int64, types.int64, types.int64, POINTER)
def call(builder: Any, address: Any, arguments: Any, item: Any, scratch: Pointer) -> None:
    """Call the C function at `address`, as a kernel."""
    signature = ir.FunctionType(ir.VoidType(), [_I64, _I64, scratch.type])
    builder.call(builder.inttoptr(address, signature.as_pointer()), [arguments, item, scratch])


@primitive(types.void, types.int64, types.Any, types.int64)
def call_with_record(builder: Any, address: Any, record: Any, count: Any) -> None:
    """Call the C function at `address` with the address of a named tuple, and a count."""
    words = builder.bitcast(cgutils.alloca_once_value(builder, record), _I64.as_pointer())
    signature = ir.FunctionType(ir.VoidType(), [words.type, _I64])
    builder.call(builder.inttoptr(address, signature.as_pointer()), [words, count])


def external(name: str) -> Callable[..., Any]:
    """A primitive that calls the C function `name(address of a named tuple, count)`."""
    binding.add_symbol(name, 1)  # for Numba's own copy of the machine code, which is never run

    @primitive(types.void, types.Any, types.int64)
    def call_external(builder: Any, record: Any, count: Any) -> None:
        address = builder.bitcast(cgutils.alloca_once_value(builder, record), _I64.as_pointer())
        emit_call(builder, name, ir.VoidType(), address, count)

    return call_external


def reader(record: Any) -> Callable[..., Any]:
    """A primitive that reads a named tuple of this Numba type from an address."""

    def read(typing_context: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(builder.inttoptr(values[0], context.get_value_type(record).as_pointer()))

        return record(types.int64), lower

    return intrinsic(read)
