"""Arrays that compute with NumPy, and mix with it no more than CuPy's do."""

import operator
import weakref
from types import SimpleNamespace

import numpy as np

from cupy.machine import OutOfMemoryError, current, forbid_capture, is_capturing, machine
from cupy.queue import enqueue

_SCALARS = (bool, int, float, np.bool_, np.integer, np.floating)

# With the keywords that CuPy takes and pydn may use.
COMPUTING = {
    **dict.fromkeys(("all", "any", "argmax", "max", "mean", "sum"), ("axis", "keepdims")),
    "clip": ("out",),
    "round": (),
}
MOVING = ("astype", "copy", "ravel", "repeat", "reshape", "swapaxes", "transpose", "view")


class ndarray:  # noqa: N801
    def __init__(self, values, card):
        self._values, self._card = values, card

    shape, dtype, size, ndim, strides, itemsize = (
        property(operator.attrgetter(f"_values.{name}"))
        for name in ("shape", "dtype", "size", "ndim", "strides", "itemsize")
    )
    flags = property(lambda self: SimpleNamespace(c_contiguous=self._values.flags.c_contiguous))
    data = property(lambda self: SimpleNamespace(ptr=on_this_card(self).ctypes.data))
    T = property(lambda self: self.transpose())

    def get(self):
        forbid_capture("a transfer")
        if machine.fault:
            raise machine.fault
        machine.downloads.append((self.dtype, self.size))
        return self._values.copy()

    def set(self, values):
        forbid_capture("a transfer")
        assert (values.shape, values.dtype, values.flags.c_contiguous) == (self.shape, self.dtype, True)
        machine.uploads.append((self.dtype, self.size))
        on_this_card(self)[...] = values

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __getitem__(self, index):
        index = _index(index)
        if any(isinstance(part, np.ndarray | list) for part in index):
            return on_card(on_this_card(self)[index])
        # A view takes no work on its card, and a single element is one too.
        return ndarray(self._values[index if ... in index else (*index, ...)], self._card)

    def __setitem__(self, index, value):
        target, index, value = on_this_card(self), _index(index), operand(value)
        enqueue(lambda: target.__setitem__(index, value))

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    __array_ufunc__ = None
    __hash__ = None


def on_this_card(array):
    if array._card != current.card:
        raise ValueError(f"The array is on device {array._card}, but the current device is {current.card}")
    return array._values


def operand(value):
    """A device array's values, or a scalar."""
    if isinstance(value, ndarray):
        return on_this_card(value)
    if not isinstance(value, _SCALARS):
        raise TypeError(f"Unsupported type {type(value)}")
    return value


def on_card(result):
    """A reduction gives an array too, never a scalar."""
    if isinstance(result, list | tuple):
        return type(result)(map(on_card, result))
    values = np.asarray(result)
    if values.base is None and id(values) not in _counted:
        if current.allocator:
            current.stream.kept.append(values)
        else:
            forbid_capture("an allocation from the default pool")
        if machine.used + values.nbytes > min(machine.free, machine.limit or machine.free):
            raise OutOfMemoryError(f"Out of memory allocating {values.nbytes:,} bytes")
        machine.used += values.nbytes
        _counted.add(id(values))
        weakref.finalize(values, _release, id(values), values.nbytes)
    return ndarray(values, current.card)


_counted = set()


def _release(identity, size):
    _counted.discard(identity)
    machine.used -= size


def _index(index):
    """CuPy uploads an index that is on the host."""
    parts = index if isinstance(index, tuple) else (index,)
    for part in parts:
        if isinstance(part, np.ndarray):
            forbid_capture("a transfer")
            machine.uploads.append((part.dtype, part.size))
    return tuple(on_this_card(part) if isinstance(part, ndarray) else part for part in parts)


def wrapped(function, keywords=()):
    """Arrays among the arguments, alone or in a sequence, must be the current card's."""

    def unwrapped(value):
        if isinstance(value, list | tuple):
            return type(value)(map(unwrapped, value))
        return operand(value) if isinstance(value, ndarray | np.ndarray) else value

    def call(*arguments, **given):
        assert set(given) <= set(keywords), given
        return launched(function, *unwrapped(arguments), **{k: unwrapped(v) for k, v in given.items()})

    return call


def launched(function, *operands, **given):
    """In a capture, a new result holds garbage, and nothing changes, until the graph is launched."""
    compute = np.errstate(all="ignore")(lambda: function(*operands, **given))
    if not is_capturing():
        return on_card(compute())
    if given.get("out") is not None:
        enqueue(compute)
        return on_card(given["out"])
    result = compute()
    first = result[0] if isinstance(result, list) else result
    if not any(isinstance(one, np.ndarray) and np.may_share_memory(first, one) for one in operands):
        result.fill(np.nan if result.dtype.kind == "f" else 0)
        enqueue(lambda: np.copyto(result, compute()))
    return on_card(result)


def computed(function):
    """As by one of CuPy's kernels: denormals count as 0, and a new result is C-contiguous."""

    def call(*operands, out=None, **given):
        result = _flushed(function(*map(_flushed, operands), **given))
        if out is None:
            return np.array(result, order="C")
        np.copyto(out, result)
        return out

    return call


def _flushed(values):
    if getattr(values, "dtype", None) != np.float32:
        return values
    return np.where(abs(values) < np.finfo(np.float32).tiny, 0 * values, values)


def _add_operators():
    def binary(function, reflected=False, in_place=False):
        def call(self, other):
            if function in (operator.matmul, operator.imatmul):
                forbid_capture("calling cuBLAS through CuPy")
            operands = (operand(self), operand(other))[:: -1 if reflected else 1]
            return launched(computed(function), *operands, out=operands[0] if in_place else None)

        return call

    for name in ("add", "sub", "mul", "truediv", "mod", "pow", "matmul", "and", "or"):
        setattr(ndarray, f"__{name}__", binary(getattr(operator, f"__{name}__")))
        setattr(ndarray, f"__r{name}__", binary(getattr(operator, f"__{name}__"), reflected=True))
        setattr(ndarray, f"__i{name}__", binary(getattr(operator, f"__{name}__"), in_place=True))
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        setattr(ndarray, f"__{name}__", binary(getattr(operator, name)))
    for name in ("neg", "abs", "invert"):
        setattr(ndarray, f"__{name}__", wrapped(computed(getattr(operator, name))))
    for name, keywords in COMPUTING.items():
        setattr(ndarray, name, wrapped(computed(getattr(np.ndarray, name)), keywords))
    for name in MOVING:
        setattr(ndarray, name, wrapped(getattr(np.ndarray, name)))


_add_operators()
