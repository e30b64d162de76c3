"""The tuned backend in bfloat16 and int8 against the reference, on random shapes."""

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from pydn.backends import ops
from pydn.backends.cpu import layout
from pydn.backends.cpu.arguments import Tensor
from pydn.backends.cpu.backend import CpuBackend
from pydn.backends.cpu.convolution import suits_winograd
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Shape, Window
from pydn.backends.precision import Precision
from pydn.backends.reference import Step
from tests.backends.problems import (
    GUARD,
    REFERENCE,
    assert_close,
    convolutions,
    kernel,
    seeds,
    tensor,
    threads,
)

pytestmark = pytest.mark.usefixtures("exact_scratch", "guarded_outputs")


def bfloat16(x):
    return ((x.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)


THREE_BY_THREE = (1, Shape(9, 10, 1), 40, 1, Window.square(3, 1, 1))


@example(THREE_BY_THREE, 32, False, 0, 1, 0)
@example(THREE_BY_THREE, 160, True, 3, 2, 0)
@example((1, Shape(13, 12, 1), 7, 1, Window.square(1)), 34, True, 0, 2, 0)
@given(
    convolutions(),
    st.sampled_from([2, 8, 32, 34, 96]),
    st.booleans(),
    st.sampled_from([0, 3]),
    threads,
    seeds,
)
def test_convolution_in_bfloat16(problem, channels, has_residual, spare, thread_count, seed):
    """The direct kernels round their operands, and nothing else. Winograd's method rounds its points too."""
    rng, (rows, shape, filters, _, window) = np.random.default_rng(seed), problem
    shape, filters = shape.with_channels(channels), filters % 80 + 1
    x, weights = tensor(rng, rows, shape, spare), kernel(rng, shape, filters, 1, window)
    x.view(np.uint32)[...] |= 1  # no ties: the instruction and its emulation break them differently
    others = [tensor(rng, rows, window.output(shape, filters))] * has_residual
    terms = np.full(filters, 2, np.float32), rng.standard_normal(filters, np.float32)
    exact, rounded = (
        ops.Convolve(ops.Filters(given, *terms), window, "leaky") for given in (weights, bfloat16(weights))
    )
    y = np.empty((rows, *window.output(shape).sides, filters), np.float32)
    CpuBackend(thread_count, Precision.BFLOAT16).compile([Step(exact, (x, *others), y)])()
    if not suits_winograd(window, 1, channels, Tensor.of(layout.View.of(y))):
        assert_close(y, rounded.evaluate(REFERENCE, bfloat16(x).astype(np.float64), *others))
    else:
        want = exact.evaluate(REFERENCE, x.astype(np.float64), *others)
        assert 1e-3 < (y - want).std() / want.std() < 0.016


@example(THREE_BY_THREE, 64, 0, 1, 0)
@example((2, Shape(31, 29, 1), 30, 1, Window.square(3, 1, 1)), 96, 3, 2, 0)
@example((3, Shape(17, 19, 1), 2, 1, Window.square(3, 1, 1)), 160, 0, 1, 0)
@example((2, Shape(31, 29, 1), 30, 1, Window.square(3, 2, 1)), 34, 3, 2, 0)
@given(convolutions(), st.sampled_from([32, 34, 64, 96]), st.sampled_from([0, 3]), threads, seeds)
def test_training_in_bfloat16_rounds_all_three_products(problem, channels, spare, thread_count, seed):
    rng, (rows, shape, filters, _, window) = np.random.default_rng(seed), problem
    shape, filters = shape.with_channels(channels), 32 * (1 + filters % 3)
    x, dy = tensor(rng, rows, shape, spare), tensor(rng, rows, window.output(shape, filters), spare)
    weights = kernel(rng, shape, filters, 1, window)
    assume(not any(axis.stride > 1 and axis.dilation > 1 for axis in window))

    def products(backend):
        yield backend.convolve(x, weights, window)
        yield backend.convolve_input_gradient(dy, weights, window, shape)
        yield backend.convolve_weight_gradient(x, dy, window, 1)

    half = CpuBackend(thread_count, Precision.BFLOAT16)
    for got, want in zip(products(half), products(REFERENCE), strict=True):
        assert 1e-3 * want.std() <= (got - want).std() <= 0.02 * want.std()


def in_int8(op, inputs, thread_count):
    """The result, with nothing written beside it, and the exact one."""
    want = op.evaluate(REFERENCE, *(x.astype(np.float64) for x in inputs))
    wide = np.full((*want.shape[:3], want.shape[3] + 3), GUARD, np.float32)
    CpuBackend(thread_count, Precision.INT8).compile([Step(op, tuple(inputs), wide[..., 1:-2])])()
    assert (wide[..., [0, -2, -1]] == GUARD).all()
    return wide[..., 1:-2], want


@example(THREE_BY_THREE, 160, "mish", "residual", 3, 2, 0)
@example((2, Shape(30, 58, 1), 49, 1, Window.square(3, 1, 1)), 32, "leaky", "pooled", 0, 3, 0)
@example((1, Shape(14, 14, 1), 49, 1, Window.square(1)), 36, "leaky", "pooled", 3, 2, 0)
@given(
    convolutions(),
    st.sampled_from([32, 36, 64, 96]),
    st.sampled_from(["linear", "leaky"]),
    st.sampled_from(["plain", "residual"]),
    st.sampled_from([0, 3]),
    threads,
    seeds,
)
def test_convolution_in_int8(problem, channels, activation, ending, spare, thread_count, seed):
    rng, (rows, shape, filters, _, window) = np.random.default_rng(seed), problem
    shape, filters = shape.with_channels(channels), filters % 50 + 32
    x, weights = tensor(rng, rows, shape, spare), kernel(rng, shape, filters, 1, window)
    x += rng.uniform(-1, 1)
    inputs = [x, *[tensor(rng, rows, window.output(shape, filters))] * (ending == "residual")]
    folded = ops.Filters(weights, *rng.standard_normal((2, filters), np.float32))
    op = ops.Convolve(folded, window, activation, pooled=ending == "pooled")
    got, want = in_int8(op, inputs, thread_count)
    spread = (REFERENCE.convolve(x, weights, window) * folded.scale).std()
    assert 1e-3 * spread <= (got - want).std() + 1e-6 and (got - want).std() <= 0.03 * spread + 1e-6
    np.testing.assert_array_equal(got, in_int8(op, inputs, 1)[0])


@pytest.mark.parametrize("window", [Window.square(1), Window.square(3, 1, 1), Window.square(3, 2, 1)])
def test_int8_takes_any_range_and_hides_no_nan(window):
    rng, shape = np.random.default_rng(0), Shape(6, 6, 64)
    weights = np.sign(kernel(rng, shape, 32, 1, window))
    weights[0], weights[1], weights[2] = 1, -1, 0  # the largest sums, and a dead filter
    op = ops.Convolve(ops.Filters(weights, np.ones(32, np.float32), np.zeros(32, np.float32)), window)
    x = np.float32([0, 1e-12, -1, 1e12, 1, 1]).reshape(-1, 1, 1, 1) * np.ones(shape[:3], np.float32)
    x[4:, 2, 2, 5] = np.nan, -np.nan
    got, want = in_int8(op, [x], 1)
    for image in range(4):
        assert abs(got[image] - want[image]).max() <= 0.01 * abs(want[image]).max()
    assert np.isnan(got[np.isnan(want)]).all()


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_a_layer_too_narrow_for_int8_takes_bfloat16_where_there_is_any(monkeypatch, has_bfloat16):
    monkeypatch.setattr("pydn.backends.cpu.launcher.HAS_BFLOAT16", has_bfloat16)
    rng, shape, window = np.random.default_rng(0), Shape(9, 10, 8), Window.square(1)
    x, ones = tensor(rng, 1, shape), np.ones(24, np.float32)
    x.view(np.uint32)[...] |= 1
    op = ops.Convolve(ops.Filters(bfloat16(kernel(rng, shape, 24, 1, window)), ones, ones), window)
    assert_close(in_int8(op, [x], 1)[0], op.evaluate(REFERENCE, bfloat16(x) if has_bfloat16 else x))


def test_half_leaves_in_float32_a_layer_whose_pairs_would_not_suit_winograd():
    rng, window = np.random.default_rng(0), Window.square(3, 1, 1)
    shape = Shape(9, 10, 9 * LANES)
    folded = ops.Filters(kernel(rng, shape, 32, 1, window), *rng.standard_normal((2, 32), np.float32))
    op, x = ops.Convolve(folded, window, "leaky"), tensor(rng, 1, shape)
    y = np.empty((1, *shape.sides, 32), np.float32)
    CpuBackend(1, Precision.BFLOAT16).compile([Step(op, (x,), y)])()
    assert_close(y, op.evaluate(REFERENCE, x.astype(np.float64)))
