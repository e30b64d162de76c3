"""A stand-in for CuPy: see ../README.md."""

from types import SimpleNamespace

import numpy as np

from cupy import cuda
from cupy.arrays import computed, ndarray, on_card, on_this_card, operand, wrapped
from cupy.kernels import RawModule
from cupy.machine import forbid_capture, machine

__all__ = ["RawModule", "cuda", "ndarray"]
__version__ = "0 (the test double)"

inf = np.inf

# With the keywords that CuPy takes and pydn may use.
ELEMENTWISE = dict.fromkeys(
    (
        *("cos", "exp", "expm1", "floor", "isfinite", "log", "log1p", "logaddexp", "maximum", "minimum"),
        *("multiply", "sign", "sin", "sqrt", "tanh", "where"),
    ),
    ("out",),
)
OF_ARRAYS = {
    **dict.fromkeys(
        ("ascontiguousarray", "broadcast_to", "concatenate", "split", "stack", "tile", "zeros_like"), ()
    ),
    "flatnonzero": (),
    "pad": ("constant_values",),
}


def _elementwise(name, keywords):
    function = wrapped(computed(getattr(np, name)), keywords)

    def call(*operands, **given):
        for one in operands:
            operand(one)
        return function(*operands, **given)

    return call


def _of_arrays(name, keywords):
    function = wrapped(getattr(np, name), keywords)

    def call(first, *others, **given):
        arrays = first if name in ("concatenate", "stack") else [first]
        assert all(isinstance(array, ndarray) for array in arrays), f"{name} takes CuPy's arrays"
        return function(first, *others, **given)

    return call


globals().update({name: _elementwise(name, keywords) for name, keywords in ELEMENTWISE.items()})
globals().update({name: _of_arrays(name, keywords) for name, keywords in OF_ARRAYS.items()})
arange, full, zeros = map(wrapped, (np.arange, np.full, np.zeros))
add = SimpleNamespace(at=lambda a, indices, b: wrapped(lambda *given: np.add.at(*given) or 0)(a, indices, b))


class _Grid:
    def __getitem__(self, key):
        return on_card(list(np.ogrid[key]))


ogrid = _Grid()


def get_default_memory_pool():
    return SimpleNamespace(
        total_bytes=lambda: machine.used,
        used_bytes=lambda: machine.used,
        get_limit=lambda: machine.limit,
        set_limit=lambda *, size: setattr(machine, "limit", size),
    )


def empty(shape, dtype):
    """All bits are set, which in a float is a NaN."""
    values = np.empty(shape, dtype)
    values.reshape(-1).view(np.uint8)[:] = 255
    return on_card(values)


def asarray(a, dtype=None, order=None):
    """As in CuPy, the host's values are converted before they cross."""
    if isinstance(a, ndarray):
        return on_card(np.asarray(on_this_card(a), dtype, order))
    forbid_capture("a transfer")
    values = np.asarray(a, dtype)
    values = np.array(values, order=order or ("F" if values.flags.fnc else "C"))
    machine.uploads.append((values.dtype, values.size))
    return on_card(values)


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)
