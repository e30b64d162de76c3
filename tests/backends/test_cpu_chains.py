"""A depthwise convolution and the pointwise ones after it, as one launch."""

import numpy as np
import pytest

from pydn.backends import ops
from pydn.backends.cpu import backend
from pydn.backends.cpu.backend import CpuBackend
from pydn.backends.cpu.convolution import depthwise_cut
from pydn.backends.geometry import Window
from pydn.backends.reference import Step
from tests.backends.problems import REFERENCE, assert_close
from tests.networks import batch, infer, make, scrambled

BLOCK = (
    "conv filters=40 groups=40 size={size} stride={stride} pad=1 activation=leaky"
    " | conv filters=9 activation=linear {residual} | conv filters=40 activation=mish"
)
CHAINED = ["runner.chain"]
# The general kernel starts afresh in each image, so that in a batch of 19 lines each its items are uneven.
APART = ["depthwise.depthwise", "direct.pointwise", "direct.pointwise"]


@pytest.fixture
def kernels(monkeypatch):
    """Those of the last plan."""
    names, program = [], backend.Program

    def noting(launches, threads):
        names[:] = [launch.kernel for launch in launches]
        return program(launches, threads)

    monkeypatch.setattr(backend, "Program", noting)
    return names


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("size", "rows", "launches"), [(3, 1, CHAINED), (3, 3, CHAINED), (5, 1, CHAINED), (5, 3, APART)]
)
def test_inverted_residuals(tmp_path, kernels, size, rows, launches, threads):
    blocks = [
        BLOCK.format(size=size, stride=2, residual=""),
        BLOCK.format(size=size, stride=1, residual="| shortcut from=1"),
    ]
    description = " | ".join(["width=45 height=37 channels=40", *blocks])
    tuned, exact = (
        scrambled(make(tmp_path, description, backend=one)) for one in (CpuBackend(threads), REFERENCE)
    )
    assert_close(infer(tuned, batch(tuned, rows)), infer(exact, batch(exact, rows)))
    assert kernels == launches * len(blocks)


@pytest.mark.parametrize("threads", [1, 3])
def test_layers_that_fold_their_pixels_join_the_chain(tmp_path, kernels, threads):
    block = BLOCK.format(size=3, stride=1, residual="").replace("filters=9", "filters=2")
    tuned, exact = (
        scrambled(make(tmp_path, f"width=48 height=37 channels=40 | {block}", backend=one))
        for one in (CpuBackend(threads), REFERENCE)
    )
    assert_close(infer(tuned, batch(tuned, 2)), infer(exact, batch(exact, 2)))
    assert kernels == CHAINED


def test_an_output_that_overwrites_the_input_waits_for_all_threads(kernels):
    rng, ones = np.random.default_rng(0), np.ones(16, np.float32)
    x, middle = rng.standard_normal((2, 1, 64, 64, 16), np.float32)
    depthwise, pointwise = (
        ops.Convolve(
            ops.Filters(rng.standard_normal((16, depth, size, size), np.float32), ones, ones), window
        )
        for depth, size, window in ((1, 3, Window.square(3, 1, 1)), (16, 1, Window.square(1)))
    )
    want = pointwise.evaluate(REFERENCE, depthwise.evaluate(REFERENCE, x.astype(np.float64)))
    CpuBackend(2).compile([Step(depthwise, (x,), middle), Step(pointwise, (middle,), x)])()
    assert "runner.chain" not in kernels
    assert_close(x, want)


@pytest.mark.parametrize(
    ("total", "items", "thread_count", "lines"),
    [(80, 32, 8, 2), (40, 14, 8, 1), (10, 3, 8, 2), (40, 4, 1, 10)],
)
def test_depthwise_lines_come_out_even_between_the_threads(total, items, thread_count, lines):
    assert depthwise_cut(total, items, thread_count) == lines
