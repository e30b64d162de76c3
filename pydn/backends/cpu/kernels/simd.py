"""The vector type and its intrinsics: the only code in pydn that speaks LLVM.

A `Vector` holds LANES floats and has + - * /, also with scalars. A pointer has + with an integer.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.target import LANES, PANEL, TILE_ROWS, TILE_VECTORS

Vector: TypeAlias = Annotated[Any, "LANES x float32"]
Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

POINTER = types.CPointer(types.float32)
WORDS = types.CPointer(types.int64)
VECTOR = type("VectorType", (types.Type,), {})("Vector")

_I32, _I64, _BYTES = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_FUSABLE = ("contract",)  # a product and a sum may become one FMA

register_model(type(VECTOR))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _primitive(result: Any, *parameters: Any) -> Decorator:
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
        return _broadcast(builder, context.cast(builder, value, given, types.float32))
    return context.cast(builder, value, given, wanted)


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, _I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTS, None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _vector_at(builder: Any, pointer: Any, offset: int = 0) -> Any:
    return builder.bitcast(builder.gep(pointer, [_I64(offset)]), _FLOATS.as_pointer())


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(
        "<", _INTS(list(range(LANES))), _broadcast(builder, builder.trunc(count, _I32))
    )


# Operators


def _define_operators(operators: tuple[Any, Any], instruction: str) -> None:
    def result(a: Any, b: Any) -> Any:
        if VECTOR in (a, b):
            return VECTOR
        return (
            a
            if instruction == "fadd" and isinstance(a, types.CPointer) and isinstance(b, types.Integer)
            else None
        )

    def arithmetic(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (_cast(context, builder, *given, VECTOR) for given in zip(values, signature.args, strict=True))
        return getattr(builder, instruction)(a, b, flags=_FUSABLE)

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


@_primitive(VECTOR, VECTOR)
def splat(builder: Any, value: Vector) -> Vector:
    return value


@_primitive(VECTOR, VECTOR, VECTOR, VECTOR, VECTOR)
def if_greater(builder: Any, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Vector:
    """Lane by lane. A NaN is not greater."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_primitive(VECTOR, VECTOR, VECTOR)
def maximum(builder: Any, a: Vector, b: Vector) -> Vector:
    """b, if either is a NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_primitive(VECTOR, VECTOR)
def square_root(builder: Any, value: Vector) -> Vector:
    return _call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, value)


@_primitive(VECTOR, VECTOR)
def power_of_two(builder: Any, whole: Vector) -> Vector:
    """2 to the power of whole numbers from -126 to 127."""
    exponent = builder.add(builder.fptosi(whole, _INTS), _INTS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTS([23] * LANES)), _FLOATS)


# Bits. A word of 32 lives in a float's slot, and a vector of counts in a vector's lanes.


@_primitive(types.int64, VECTOR)
def sign_bits(builder: Any, value: Vector) -> Any:
    """A bit for each lane, set if it is positive."""
    positive = builder.fcmp_ordered(">", value, _FLOATS(None))
    return builder.zext(builder.bitcast(positive, ir.IntType(LANES)), _I64)


@_primitive(types.void, POINTER, types.int32)
def store_word(builder: Any, target: Pointer, bits: Any) -> None:
    builder.store(bits, builder.bitcast(target, _I32.as_pointer()))


@_primitive(VECTOR, VECTOR, POINTER, VECTOR)
def count_differences(builder: Any, counts: Vector, word: Pointer, words: Vector) -> Vector:
    """Add to each count the number of bits in which that lane's word differs from the one at `word`."""
    one = _broadcast(builder, builder.load(builder.bitcast(word, _I32.as_pointer())))
    differences = _call(
        builder, f"llvm.ctpop.v{LANES}i32", _INTS, builder.xor(one, builder.bitcast(words, _INTS))
    )
    return builder.bitcast(builder.add(builder.bitcast(counts, _INTS), differences), _FLOATS)


@_primitive(VECTOR, VECTOR)
def counts_as_floats(builder: Any, counts: Vector) -> Vector:
    return builder.sitofp(builder.bitcast(counts, _INTS), _FLOATS)


# Memory


@_primitive(VECTOR, POINTER)
def load(builder: Any, source: Pointer) -> Vector:
    return builder.load(_vector_at(builder, source), align=4)


@_primitive(types.void, POINTER, VECTOR)
def store(builder: Any, target: Pointer, value: Vector) -> None:
    builder.store(value, _vector_at(builder, target), align=4)


@_primitive(VECTOR, POINTER, types.int64)
def load_first(builder: Any, source: Pointer, count: Any) -> Vector:
    """At most `count` values, then zeros. Nothing past them is read."""
    address, result = _vector_at(builder, source), cgutils.alloca_once(builder, _FLOATS)
    with builder.if_else(builder.icmp_signed(">=", count, _I64(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=4), result)
        with part:
            masked = (address, _I32(4), _first_lanes(builder, count), _FLOATS(None))
            builder.store(_call(builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, *masked), result)
    return builder.load(result)


@_primitive(types.void, POINTER, VECTOR, types.int64)
def store_first(builder: Any, target: Pointer, value: Vector, count: Any) -> None:
    """At most `count` values."""
    address = _vector_at(builder, target)
    with builder.if_else(builder.icmp_signed(">=", count, _I64(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(value, address, align=4)
        with part:
            masked = (value, address, _I32(4), _first_lanes(builder, count))
            _call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *masked)


@_primitive(VECTOR, POINTER, types.int64, types.int64)
def gather(builder: Any, source: Pointer, step: Any, count: Any) -> Vector:
    """At most `count` values that lie `step` apart, then zeros."""
    masked = (_spaced(builder, source, step), _I32(4), _first_lanes(builder, count), _FLOATS(None))
    return _call(builder, f"llvm.masked.gather.v{LANES}f32.v{LANES}p0", _FLOATS, *masked)


@_primitive(types.void, POINTER, types.int64, VECTOR, types.int64)
def scatter(builder: Any, target: Pointer, step: Any, value: Vector, count: Any) -> None:
    """The inverse of `gather`."""
    masked = (value, _spaced(builder, target, step), _I32(4), _first_lanes(builder, count))
    _call(builder, f"llvm.masked.scatter.v{LANES}f32.v{LANES}p0", ir.VoidType(), *masked)


def _spaced(builder: Any, pointer: Any, step: Any) -> Any:
    offsets = builder.mul(
        _broadcast(builder, step), ir.VectorType(_I64, LANES)([4 * i for i in range(LANES)])
    )
    addresses = builder.add(_broadcast(builder, builder.ptrtoint(pointer, _I64)), offsets)
    return builder.inttoptr(addresses, ir.VectorType(pointer.type, LANES))


@_primitive(types.void, POINTER)
def prefetch(builder: Any, source: Pointer) -> None:
    """Ask for a cache line, into the L2 cache. Any address is safe."""
    _call(
        builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(source, _BYTES), _I32(0), _I32(2), _I32(1)
    )


# Threads


@_primitive(types.int64, WORDS, types.int64)
def fetch_add(builder: Any, counter: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", counter, amount, "acq_rel")


@_primitive(types.int64, WORDS)
def peek(builder: Any, counter: Any) -> Any:
    return builder.load_atomic(counter, "acquire", 8)


@_primitive(types.void, types.int64, types.int64, types.int64, POINTER)
def call(builder: Any, address: Any, arguments: Any, item: Any, scratch: Pointer) -> None:
    """Call the C function at `address`, as a kernel."""
    signature = ir.FunctionType(ir.VoidType(), [_I64, _I64, scratch.type])
    builder.call(builder.inttoptr(address, signature.as_pointer()), [arguments, item, scratch])


def reader(record: Any) -> Callable[..., Any]:
    """A primitive that reads a named tuple of this Numba type from an address."""

    def read(typing_context: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(builder.inttoptr(values[0], context.get_value_type(record).as_pointer()))

        return record(types.int64), lower

    return intrinsic(read)


# The register tile


@_primitive(
    types.void, types.int64, types.int64, POINTER, *[types.int64] * 7, POINTER, POINTER, types.int64, POINTER
)
def multiply_tile(builder: Any, rows: Any, vectors: Any, *operands: Any) -> None:
    """sums = start + A·B, for up to TILE_ROWS rows by TILE_VECTORS vectors, all held in registers.

    The operands are those of `products.multiply`. Each tile size gets its own unrolled loop.
    """
    done = builder.append_basic_block()
    sizes = builder.switch(builder.add(builder.mul(rows, _I64(8)), vectors), done)
    for height in range(1, TILE_ROWS + 1):
        for width in range(1, TILE_VECTORS + 1):
            sizes.add_case(_I64(height * 8 + width), block := builder.append_basic_block())
            builder.position_at_end(block)
            _emit_tile(builder, height, width, *operands)
            builder.branch(done)
    builder.position_at_end(done)


def _emit_tile(builder: Any, height: int, width: int, *operands: Any) -> None:
    a, row_step, lines, line_step, taps, tap_step, depth, step, b, start, start_step, sums = operands
    cells = [(row, column) for row in range(height) for column in range(width)]

    def offset(pointer: Any, count: Any, size: Any) -> Any:
        return builder.gep(pointer, [builder.mul(_I64(count) if isinstance(count, int) else count, size)])

    tile = {}
    for row, column in cells:
        first = builder.load(_vector_at(builder, offset(start, row, start_step), column * LANES), align=4)
        tile[row, column] = cgutils.alloca_once_value(builder, first)
    next_b = cgutils.alloca_once_value(builder, b)
    with cgutils.loop_nest(builder, (lines, taps, depth), _I64) as (line, tap, k):
        inputs = offset(offset(offset(a, line, line_step), tap, tap_step), k, step)
        weights = builder.load(next_b)
        for row, column in cells:
            x = _broadcast(builder, builder.load(offset(inputs, row, row_step)))
            w = builder.load(_vector_at(builder, weights, column * LANES), align=4)
            total = builder.fadd(
                builder.fmul(x, w, flags=_FUSABLE), builder.load(tile[row, column]), flags=_FUSABLE
            )
            builder.store(total, tile[row, column])
        builder.store(builder.gep(weights, [_I64(PANEL)]), next_b)
    for row, column in cells:
        builder.store(
            builder.load(tile[row, column]), _vector_at(builder, sums, row * PANEL + column * LANES), align=4
        )
