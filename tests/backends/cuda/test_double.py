"""The double must refuse what CuPy refuses, or passing on it would mean nothing."""

import numpy as np
import pytest

from pydn.backends.cuda import launcher
from pydn.backends.cuda.backend import CudaBackend

MISTAKES = {
    "a host operand": lambda cupy, x: x + np.ones(3),
    "a host operand first": lambda cupy, x: np.ones(3) * x,
    "a host argument": lambda cupy, x: cupy.maximum(x, np.ones(3)),
    "joining a host array": lambda cupy, x: cupy.concatenate([x, np.ones(3)]),
    "assigning a host array": lambda cupy, x: x.__setitem__(slice(None), np.ones(3)),
    "assigning to a host array": lambda cupy, x: np.ones(3).__setitem__(slice(None), x),
    "a silent download": lambda cupy, x: np.asarray(x),
    "a device index on the host": lambda cupy, x: np.ones(3)[x > 0],
    "a keyword of NumPy's": lambda cupy, x: x.max(initial=0),
    "another card": lambda cupy, x: cupy.cuda.Device(1).use() or x + 1,
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_it_refuses(double, mistake):
    import cupy

    with pytest.raises((TypeError, ValueError, AssertionError)):
        MISTAKES[mistake](cupy, cupy.zeros(3))


def test_a_kernel_refuses_a_python_number_or_a_host_array(double):
    import cupy

    kernel, x = cupy.RawModule(code=launcher.source()).get_function("sum_parts"), cupy.zeros(4, np.float32)
    one = np.int32(1)
    kernel((1,), (1,), (one, x, one, one, x))
    for arguments in ((1, x, one, one, x), (one, np.zeros(4, np.float32), one, one, x)):
        with pytest.raises(AssertionError):
            kernel((1,), (1,), arguments)


def test_results_are_c_contiguous_as_in_cupy(cuda):
    import cupy

    x = cupy.zeros((2, 3, 4), np.float32).transpose(2, 0, 1)
    assert all(
        y.flags.c_contiguous for y in (x + 1, 2 * x, -x, cupy.exp(x), x.sum(1), x.clip(0, 1), x.copy())
    )


def test_denormals_are_flushed_as_in_cupy(cuda):
    backend = CudaBackend()
    tiny = backend.array(np.full((1, 1, 1, 1), 2e-38))
    results = tiny / 4, backend.array(1e-40) * 1e30, backend.activate("leaky", -tiny)
    assert [backend.to_host(y).item() for y in results] == [0, 0, 0]


def test_a_capture_takes_nothing_from_the_default_pool(double):
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="during stream capture"):
            cupy.zeros(3)
        stream.end_capture()
