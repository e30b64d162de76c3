"""The register tile: the innermost loops of a matrix product, unrolled for each size of tile.

This is most of pydn's machine code, so it is written straight to LLVM, once, and the kernels link to it.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numpy import ndindex

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.kernels import simd
from pydn.backends.cpu.kernels.products import RAW, WITH_ADDEND, Output, Product, Rows, Walk
from pydn.backends.cpu.kernels.simd import Vector, broadcast, vector_at
from pydn.backends.cpu.kernels.simd_bytes import emit_add_byte_products
from pydn.backends.cpu.kernels.simd_pairs import emit_add_pair_products
from pydn.backends.cpu.target import LANES, PANEL, TILE_ROWS, TILE_VECTORS

_I64 = ir.IntType(64)
_FIELDS = {int: _I64, float: ir.DoubleType(), Pointer: ir.FloatType().as_pointer()}
_UNROLLED = 4  # steps of the innermost loop, in the tall tiles that do nearly all the work

AddProduct = Callable[[Any, Vector, Vector, Vector], Vector]


def multiply(name: str = "multiply", add_product: AddProduct = simd.emit_add_product) -> ir.Module:
    builder, product, rows = _begin(name)
    return _finish(builder, product._replace(walk=product.walk._replace(step=_I64(1))), rows, add_product)


def multiply_pairs() -> ir.Module:
    """Each slot of A and of B holds two bfloat16."""
    return multiply("multiply_pairs", emit_add_pair_products)


def multiply_bytes() -> ir.Module:
    """Each slot of A and of B holds four bytes. The sums are whole numbers, so the output must be RAW."""
    return multiply("multiply_bytes", emit_add_byte_products)


def multiply_transposed(
    name: str = "multiply_transposed", add_product: AddProduct = simd.emit_add_product
) -> ir.Module:
    builder, product, rows = _begin(name)
    a, output = product.a._replace(step=_I64(1)), product.output._replace(kind=_I64(RAW))
    return _finish(builder, product._replace(a=a, output=output), rows, add_product)


def multiply_transposed_pairs() -> ir.Module:
    return multiply_transposed("multiply_transposed_pairs", emit_add_pair_products)


def _begin(name: str) -> tuple[Any, Product, Any]:
    """The function `name(address of a Product, rows)`, and its arguments as LLVM values."""
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [_I64.as_pointer(), _I64]), name)
    builder, (words, rows), positions = ir.IRBuilder(function.append_basic_block()), function.args, count()

    def read(kind: Any) -> Any:
        if kind in (Product, Output, Walk, Rows):
            return kind._make(map(read, kind.__annotations__.values()))
        word = builder.gep(words, [_I64(next(positions))])
        return builder.load(builder.bitcast(word, _FIELDS[kind].as_pointer()))

    return builder, read(Product), rows


def _finish(builder: Any, product: Product, rows: Any, add_product: AddProduct) -> ir.Module:
    """The rows are shared evenly among tiles: 5 + 4 + 4 keeps the FMA units busy, and 6 + 6 + 1 would not."""
    product = product._replace(ahead=cgutils.alloca_once_value(builder, product.ahead))  # it moves on
    tiles = _divide_up(builder, rows, _I64(TILE_ROWS))
    tall = _divide_up(builder, rows, tiles)
    middle = builder.mul(tall, builder.sub(rows, builder.mul(tiles, builder.sub(tall, _I64(1)))))
    with cgutils.for_range(builder, _I64(2)) as loop:
        is_tall = cgutils.is_scalar_zero(builder, loop.index)
        first, stop = builder.select(is_tall, _I64(0), middle), builder.select(is_tall, middle, rows)
        _tiles(builder, product, first, stop, builder.sub(tall, loop.index), add_product)
    builder.ret_void()
    return builder.module


def _divide_up(builder: Any, a: Any, b: Any) -> Any:
    return builder.udiv(builder.add(a, builder.sub(b, _I64(1))), b)


def _tiles(
    builder: Any, product: Product, first: Any, stop: Any, height: Any, add_product: AddProduct
) -> None:
    done, vectors = builder.append_basic_block(), _divide_up(builder, product.width, _I64(LANES))
    sizes = builder.switch(builder.add(builder.mul(height, _I64(8)), vectors), done)
    for rows in range(1, TILE_ROWS + 1):
        for columns in range(1, TILE_VECTORS + 1):
            sizes.add_case(_I64(rows * 8 + columns), block := builder.append_basic_block())
            builder.position_at_end(block)
            with cgutils.for_range_slice(builder, first, stop, _I64(rows)) as (top, _):
                tile = _Tile(builder, product, top, rows, columns, add_product)
                tile.accumulate()
                tile.store()
            builder.branch(done)
    builder.position_at_end(done)


class _Tile:
    """An emitter of the code for one size of tile, whose sums all stay in registers."""

    def __init__(
        self, builder: Any, product: Product, top: Any, rows: int, columns: int, add_product: AddProduct
    ) -> None:
        self.builder, self.product, self.top = builder, product, top
        self.rows, self.columns, self.add_product = rows, columns, add_product
        self.sums = {}
        for row, column in ndindex(rows, columns):
            start = self._load(self._at(product.start, row), column)
            self.sums[row, column] = cgutils.alloca_once_value(builder, start)
        # A lone column has too few sums to keep the units busy while each waits, so odd steps sum apart.
        is_lone = columns == 1 and add_product is not emit_add_byte_products
        zeros = simd.FLOATS(None)
        self.odd_sums = {at: cgutils.alloca_once_value(builder, zeros) for at in self.sums if is_lone}
        self.is_unrolled = is_lone or rows >= TILE_ROWS - 1

    def accumulate(self) -> None:
        builder, walk = self.builder, self.product.walk
        next_b = cgutils.alloca_once_value(builder, self.product.b)
        body = builder.and_(walk.depth, _I64(-_UNROLLED if self.is_unrolled else 0))
        with cgutils.loop_nest(builder, (walk.lines, walk.taps), _I64) as (line, tap):
            run = builder.add(builder.mul(line, walk.line_step), builder.mul(tap, walk.tap_step))
            if self.is_unrolled:
                with cgutils.for_range_slice(builder, _I64(0), body, _I64(_UNROLLED)) as (k, _):
                    for more in range(_UNROLLED):
                        sums = self.sums | self.odd_sums if more % 2 else self.sums
                        self._step(sums, run, builder.add(k, _I64(more)), next_b)
                    simd.emit_prefetch(builder, wanted := builder.load(self.product.ahead))
                    builder.store(builder.gep(wanted, [_I64(16)]), self.product.ahead)
            with cgutils.for_range(builder, walk.depth, start=body) as loop:
                self._step(self.sums, run, loop.index, next_b)
        for at, odd in self.odd_sums.items():
            builder.store(builder.fadd(builder.load(self.sums[at]), builder.load(odd)), self.sums[at])

    def _step(self, sums: dict[tuple[int, int], Any], run: Any, k: Any, next_b: Any) -> None:
        """sums += a column of A times a row of B."""
        builder, b = self.builder, self.builder.load(next_b)
        place = builder.add(run, builder.mul(k, self.product.walk.step))
        weights = [self._load(b, column) for column in range(self.columns)]
        for row in range(self.rows):
            x = broadcast(builder, builder.load(builder.gep(self._at(self.product.a, row), [place])))
            for column, w in enumerate(weights):
                cell = sums[row, column]
                builder.store(self.add_product(builder, builder.load(cell), x, w), cell)
        builder.store(builder.gep(b, [_I64(PANEL)]), next_b)

    def store(self) -> None:
        builder, output = self.builder, self.product.output
        two_tiles = builder.mul(output.rows.step, _I64(2 * TILE_ROWS))
        with builder.if_else(builder.icmp_signed("==", output.kind, _I64(RAW))) as (raw, finished):
            with raw:
                for (row, column), cell in self.sums.items():
                    target = vector_at(builder, self._at(output.rows, row), column * LANES)
                    builder.store(builder.load(cell), target, align=4)
            with finished:
                self._activate()
                with builder.if_then(builder.icmp_signed("==", output.kind, _I64(WITH_ADDEND))):
                    for (row, column), cell in self.sums.items():
                        addend = simd.emit_load_first(builder, *self._real(output.addend, row, column))
                        builder.store(builder.fadd(builder.load(cell), addend), cell)
                for (row, column), cell in self.sums.items():
                    target, lanes = self._real(output.rows, row, column)
                    simd.emit_prefetch(builder, builder.gep(target, [two_tiles]))
                    simd.emit_store_first(builder, target, builder.load(cell), lanes)

    def _activate(self) -> None:
        builder, output = self.builder, self.product.output
        slope = broadcast(builder, builder.fptrunc(output.slope, ir.FloatType()))
        ceiling = broadcast(builder, builder.fptrunc(output.ceiling, ir.FloatType()))
        for cell in self.sums.values():
            y = builder.load(cell)
            leaked = builder.fmul(y, slope)
            y = builder.select(builder.fcmp_ordered(">", leaked, y), leaked, y)
            builder.store(builder.select(builder.fcmp_ordered(">", y, ceiling), ceiling, y), cell)

    def _at(self, rows: Rows, row: int) -> Pointer:
        number = self.builder.add(self.top, _I64(row))
        return self.builder.gep(rows.data, [self.builder.mul(number, rows.step)])

    def _real(self, rows: Rows, row: int, column: int) -> tuple[Pointer, Any]:
        """A vector's place, and how many of its lanes are real. Only the last column can be short."""
        start = _I64(column * LANES)
        lanes = self.builder.sub(self.product.width, start) if column == self.columns - 1 else _I64(LANES)
        return self.builder.gep(self._at(rows, row), [start]), lanes

    def _load(self, pointer: Pointer, column: int) -> Vector:
        return self.builder.load(vector_at(self.builder, pointer, column * LANES), align=4)
