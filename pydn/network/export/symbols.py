"""An array that records ONNX nodes, with the part of NumPy's interface that pydn's array code uses.

Transposing a symbol only relabels its axes, as with NumPy's strides. So code that is written for
channels-last tensors leaves a graph in NCHW, with a Transpose only where values really have to move.
"""

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from pydn.network.export.expressions import (
    Dimensions,
    Expression,
    InexpressibleError,
    Operand,
    express,
    integers,
    reshaped,
    transposed,
)

Axes = int | Sequence[int]
Selector = slice | int | NDArray[np.intp] | EllipsisType | None
Index = Selector | tuple[Selector, ...]

_FLOAT = 1  # ONNX's code for float32
_ELEMENTWISE = {
    "absolute": "Abs",
    "add": "Add",
    "divide": "Div",
    "exp": "Exp",
    "floor": "Floor",
    "greater": "Greater",
    "less": "Less",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "power": "Pow",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tanh": "Tanh",
}


class Symbol(NDArrayOperatorsMixin):
    """A view of an expression, whose axis i is axis `order[i]` here. The expression has the batch first.

    Assigning to a view changes what it was taken from, but not the reverse, and `+=` makes a new symbol.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, expression: Expression, order: Sequence[int] | None = None) -> None:
        self.expression = expression
        self.order = tuple(range(len(expression.shape)) if order is None else order)
        self._write_back: Callable[[Symbol], None] | None = None

    @property
    def shape(self) -> Dimensions:
        return tuple(self.expression.shape[self.order.index(axis)] for axis in range(self.ndim))

    @property
    def ndim(self) -> int:
        return len(self.order)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise InexpressibleError("a branch on a tensor's values")

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        raise InexpressibleError("reading a tensor's values")

    def arranged(self, order: Sequence[int] | None = None) -> Expression:
        """The expression whose axes are these of the symbol. By default they are in its own order."""
        return transposed(self.expression, [self.order.index(axis) for axis in order or range(self.ndim)])

    def derive(
        self, kind: str, *others: Operand, shape: Dimensions | None = None, **attributes: Any
    ) -> "Symbol":
        """An operator's result, in the same order. `shape` is the symbol's, if it changes."""
        sides = [(shape or self.shape)[axis] for axis in self.order]
        return Symbol(express(kind, [self.expression, *others], sides, **attributes), self.order)

    def copy(self) -> "Symbol":
        return Symbol(self.expression, self.order)

    get = copy  # CuPy's way to the host

    # Views

    def transpose(self, *axes: Any) -> "Symbol":
        axes = tuple(np.ravel(axes).tolist())
        view = Symbol(self.expression, [axes.index(axis) for axis in self.order])
        view._write_back = lambda value: self._become(value.transpose(np.argsort(axes)))
        return view

    def reshape(self, *sides: Any) -> "Symbol":
        """Where NumPy could make a view of memory laid out as the expression is, the order is kept."""
        if self.order[0]:
            raise InexpressibleError("a reshape that moves the batch")
        memory = np.empty(self.expression.shape, bool)
        result = memory.transpose(np.argsort(self.order)).reshape(*sides)
        if np.may_share_memory(memory, result):
            order = [0, *sorted(range(1, result.ndim), key=lambda axis: -result.strides[axis])]
            view = Symbol(reshaped(self.expression, [result.shape[axis] for axis in order]), order)
        else:
            view = Symbol(reshaped(self.arranged(), result.shape))
        view._write_back = lambda value: self._become(value.reshape(self.shape))
        return view

    def __getitem__(self, index: Index) -> "Symbol":
        positions, shape = self._select(index)
        view = self
        for axis, chosen in positions.items():
            view = view._take(axis, chosen)
        view = view.copy() if view.shape == shape else view.reshape(shape)
        view._write_back = lambda value: self.__setitem__(index, value)
        return view

    def __setitem__(self, index: Index, value: "Symbol") -> None:
        positions, _ = self._select(index)
        shape = [len(positions[axis]) if axis in positions else side for axis, side in enumerate(self.shape)]
        if all(shape):
            self._become(self._with(list(positions.items()), value.reshape(shape)))

    def _become(self, value: "Symbol") -> None:
        self.expression, self.order = value.expression, value.order
        if self._write_back:
            self._write_back(value)

    def _select(self, index: Index) -> tuple[dict[int, NDArray[np.intp]], Dimensions]:
        """What is taken along each axis that is not taken whole, and the shape of the result.

        Several arrays must be an open mesh, as from `np.ogrid`.
        """
        selectors = list(index) if isinstance(index, tuple) else [index]
        gap = next((i for i, selector in enumerate(selectors) if selector is ...), len(selectors))
        before = [selector for selector in selectors[:gap] if selector is not None]
        after = [selector for selector in selectors[gap + 1 :] if selector is not None]
        whole = [slice(None)] * (self.ndim - len(before) - len(after))
        positions = {}
        for axis, (selector, side) in enumerate(zip([*before, *whole, *after], self.shape, strict=True)):
            if not np.array_equal(chosen := np.arange(side)[selector].ravel(), np.arange(side)):
                positions[axis] = chosen
        if 0 in positions:
            raise InexpressibleError("picking rows of the batch")
        return positions, np.broadcast_to(False, self.shape)[index].shape

    def _take(self, axis: int, chosen: NDArray[np.intp]) -> "Symbol":
        shape, place = _with_side(self.shape, axis, len(chosen)), self.order.index(axis)
        first = int(chosen[0]) if len(chosen) else 0
        step = int(chosen[1] - chosen[0]) if len(chosen) > 1 else 1
        if step > 0 and (np.diff(chosen) == step).all():
            bounds = (first, first + step * (len(chosen) - 1) + 1, place, step)
            return self.derive("Slice", *map(integers, bounds), shape=shape)
        return self.derive("Gather", chosen.astype(np.int64), shape=shape, axis=place)

    def _with(self, positions: Sequence[tuple[int, NDArray[np.intp]]], value: "Symbol") -> "Symbol":
        """A copy that has `value` at these positions."""
        if not positions:
            return value
        (axis, chosen), *others = positions
        value, places = self._take(axis, chosen)._with(others, value), np.arange(self.shape[axis])
        if (np.diff(chosen) == 1).all():
            before, after = self._take(axis, places[: chosen[0]]), self._take(axis, places[chosen[-1] + 1 :])
            return concatenate([before, value, after], axis)
        places[chosen] = len(places) + np.arange(len(chosen))
        return concatenate([self, value], axis)._take(axis, places)

    # Arithmetic

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Symbol":
        if method == "reduceat":
            return self._reduce_runs(ufunc, inputs[1], options["axis"])
        if method == "__call__" and ufunc is np.matmul and inputs[0] is self:
            return self._times(inputs[1])
        if method == "__call__" and ufunc is np.remainder:
            dividend, divisor = inputs
            return dividend - divisor * np.floor(dividend / divisor)
        if method == "__call__" and ufunc is np.greater_equal:
            return _elementwise("Less", *inputs).derive("Not")
        if method == "__call__" and ufunc.__name__ in _ELEMENTWISE:
            return _elementwise(_ELEMENTWISE[ufunc.__name__], *inputs)
        raise InexpressibleError(f"NumPy's {ufunc.__name__}")

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> "Symbol":
        if function not in _FUNCTIONS:
            raise InexpressibleError(f"NumPy's {function.__name__}")
        return _FUNCTIONS[function](*args, **options)

    def clip(self, low: float, high: float) -> "Symbol":
        return self.derive("Clip", float(low), float(high))

    def repeat(self, times: int, axis: int) -> "Symbol":
        return self._take(axis, np.arange(self.shape[axis]).repeat(times))

    def sum(self, axis: Axes, keepdims: bool = False) -> "Symbol":
        return self._reduce("ReduceSum", axis, keepdims)

    def max(self, axis: Axes, keepdims: bool = False) -> "Symbol":
        return self._reduce("ReduceMax", axis, keepdims)

    def mean(self, axis: Axes, keepdims: bool = False) -> "Symbol":
        return self._reduce("ReduceMean", axis, keepdims)

    def argmax(self, axis: int) -> "Symbol":
        """Unlike NumPy's, it keeps the axis."""
        axis %= self.ndim
        return self.derive("ArgMax", shape=_with_side(self.shape, axis, 1), axis=self.order.index(axis))

    def as_floats(self) -> "Symbol":
        return self.derive("Cast", to=_FLOAT)

    def _times(self, matrices: "Symbol | NDArray[np.float32]") -> "Symbol":
        factor = matrices.arranged() if isinstance(matrices, Symbol) else matrices
        product = express("MatMul", [self.arranged(), factor], (*self.shape[:-1], matrices.shape[-1]))
        return Symbol(transposed(product, self.order), self.order)

    def _reduce(self, kind: str, axis: Axes, keepdims: bool) -> "Symbol":
        axes = (np.ravel(axis) % self.ndim).tolist()
        places = sorted(map(self.order.index, axes))
        shape = tuple(1 if i in axes else side for i, side in enumerate(self.shape))
        if kind == "ReduceMean" and self.ndim == 4 and places == [2, 3]:
            result = self.derive("GlobalAveragePool", shape=shape)
        else:
            result = self.derive(kind, shape=shape, axes=places)
        return result if keepdims else result.reshape([s for i, s in enumerate(shape) if i not in axes])

    def _reduce_runs(self, ufunc: np.ufunc, starts: NDArray[np.intp], axis: int) -> "Symbol":
        """By doubling: each value takes in the one 1, 2, 4, ... places on, while that is in its run."""
        places = np.arange(self.shape[axis])
        ends = np.append(starts[1:], len(places))[np.searchsorted(starts, places, "right") - 1]
        x, last, distance = self, self.ndim - 1, 1
        if axis % self.ndim != last:
            raise InexpressibleError("NumPy's reduceat along an inner axis")
        while (within := places + distance < ends).any():
            partners = x._take(last, np.where(within, places + distance, places))
            x, distance = _elementwise("Where", within, ufunc(x, partners), x), 2 * distance
        return x._take(last, starts)


def concatenate(parts: Sequence[Symbol], axis: int) -> Symbol:
    first, *others = [part for part in parts if part.shape[axis]]
    axis %= first.ndim
    shape = _with_side(first.shape, axis, sum(part.shape[axis] for part in parts))
    rest = [part.arranged(first.order) for part in others]
    return first.derive("Concat", *rest, shape=shape, axis=first.order.index(axis)) if rest else first.copy()


def _stack(parts: Sequence[Symbol], axis: int) -> Symbol:
    axis %= parts[0].ndim + 1
    return concatenate([part[(slice(None),) * axis + (None,)] for part in parts], axis)


def pad(x: Symbol, widths: Sequence[tuple[int, int]], constant_values: float = 0) -> Symbol:
    shape = tuple(side + sum(width) for side, width in zip(x.shape, widths, strict=True))
    pads = integers(*(widths[axis][end] for end in (0, 1) for axis in x.order))
    return x.derive("Pad", pads, float(constant_values), shape=shape) if pads.any() else x.copy()


def _elementwise(kind: str, *operands: Any) -> Symbol:
    """The result is in the order of the largest symbol."""
    symbols = [operand for operand in operands if isinstance(operand, Symbol)]
    leader = max(symbols, key=lambda symbol: np.prod(symbol.shape))
    shape = np.broadcast_shapes(*(getattr(operand, "shape", ()) for operand in operands))
    if any(symbol.ndim != len(shape) for symbol in symbols):
        raise InexpressibleError("broadcasting the batch")
    arranged = [x.arranged(leader.order) if isinstance(x, Symbol) else _constant(x, leader) for x in operands]
    return Symbol(express(kind, arranged, [shape[axis] for axis in leader.order]), leader.order)


def _constant(values: Any, partner: Symbol) -> Operand:
    """In the partner's order, and without the repeats that broadcasting will restore."""
    values = np.array(values, ndmin=partner.ndim)
    for axis, side in enumerate(partner.shape):
        if values.shape[axis] == side and (values == (first := values.take([0], axis))).all():
            values = first
    is_scalar = values.size == 1 and values.dtype != bool
    return float(values.item()) if is_scalar else values.transpose(partner.order)


def _with_side(shape: Dimensions, axis: int, side: int) -> Dimensions:
    return (*shape[:axis], side, *shape[axis + 1 :])


_FUNCTIONS: dict[object, Callable[..., Symbol]] = {
    np.concatenate: concatenate,
    np.pad: pad,
    np.stack: _stack,
    np.where: lambda *operands: _elementwise("Where", *operands),
}
