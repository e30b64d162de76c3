"""The tuned backend against the reference, on random shapes."""

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from pydn.backends import ops
from pydn.backends.cpu import winograd_lines
from pydn.backends.cpu.arguments import ACTIVATIONS, Tensor
from pydn.backends.cpu.backend import CpuBackend
from pydn.backends.cpu.folding import folded
from pydn.backends.cpu.layout import View
from pydn.backends.cpu.sparse import looks_one_hot
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Shape, Window
from pydn.backends.reference import Descent, NormTerms, Step, Update
from pydn.vision.fitting import resize
from tests.backends.problems import (
    GUARD,
    REFERENCE,
    assert_close,
    axes,
    convolutions,
    kernel,
    seeds,
    shapes,
    tensor,
    threads,
)

pytestmark = pytest.mark.usefixtures("exact_scratch", "guarded_outputs")

activations = st.sampled_from([*ACTIVATIONS, "elu"])


def check(op, inputs, thread_count):
    """The op's result, with nothing written beside it."""
    want = op.evaluate(REFERENCE, *(x.astype(np.float64) for x in inputs))
    wide = np.full((len(want) + 2, *want.shape[1:3], want.shape[3] + 3), GUARD, np.float32)
    output = wide[1:-1, ..., 1:-2]
    CpuBackend(thread_count).compile([Step(op, tuple(inputs), output)])()
    assert_close(output, want)
    output[...] = GUARD
    assert (wide == GUARD).all()


@settings(max_examples=300)
@given(convolutions(), activations, st.none() | activations, st.sampled_from([0, 3]), threads, seeds)
def test_convolution(problem, activation, after, spare, thread_count, seed):
    rng, (rows, shape, filters, groups, window) = np.random.default_rng(seed), problem
    scale, bias = rng.standard_normal((2, filters), np.float32)
    inputs = [tensor(rng, rows, shape, spare)]
    if after:
        inputs.append(tensor(rng, rows, window.output(shape, filters), spare))
    weighted = ops.Filters(kernel(rng, shape, filters, groups, window), scale, bias)
    check(ops.Convolve(weighted, window, activation, after or "linear"), inputs, thread_count)


@given(convolutions(), st.sampled_from(sorted(ops.RISING)), threads, seeds)
def test_convolution_with_pooling(problem, activation, thread_count, seed):
    rng, (rows, shape, filters, _, window) = np.random.default_rng(seed), problem
    sides = window.output(shape).sides
    window = Window(
        *(a._replace(after=a.after + n % 2 * a.stride) for a, n in zip(window, sides, strict=True))
    )
    weighted = ops.Filters(
        kernel(rng, shape, filters, 1, window), *rng.standard_normal((2, filters), np.float32)
    )
    check(ops.Convolve(weighted, window, activation, pooled=True), [tensor(rng, rows, shape)], thread_count)


@settings(max_examples=200)
@given(shapes, axes(), axes(dilations=[1]), st.integers(1, LANES // 2), st.booleans(), threads, seeds)
def test_few_filters_take_several_pixels_as_one(shape, down, across, filters, adds, thread_count, seed):
    rng, pixels = np.random.default_rng(seed), LANES // filters
    shape, across = shape._replace(width=shape.width * pixels), across._replace(stride=min(across[:2]))
    short = -across.positions(shape.width) % pixels
    window = Window(down, across._replace(after=across.after + short * across.stride))
    assume(min(window.output(shape).sides) > 0)
    x, y, residual = (tensor(rng, 2, one) for one in (shape, *[window.output(shape, filters)] * 2))
    terms, inputs = rng.standard_normal((2, filters), np.float32), (x, residual) if adds else (x,)
    op = ops.Convolve(ops.Filters(kernel(rng, shape, filters, 1, window), *terms), window, "leaky")
    assert folded(Step(op, inputs, y)).output.shape[-1] == pixels * filters
    CpuBackend(thread_count).compile([Step(op, inputs, y)])()
    assert_close(y, op.evaluate(REFERENCE, *(one.astype(np.float64) for one in inputs)))


@given(convolutions(), st.sampled_from([-1.0, 0.0]), st.sampled_from([0, 3]), threads, seeds)
def test_xnor_on_bits_equals_the_float_reference(problem, border, spare, thread_count, seed):
    rng, (rows, shape, filters, groups, window) = np.random.default_rng(seed), problem
    weights = np.sign(kernel(rng, shape, filters, groups, window)) * rng.random(
        (filters, 1, 1, 1), np.float32
    )
    weighted = ops.Filters(weights, *rng.standard_normal((2, filters), np.float32))
    x = tensor(rng, rows, shape, spare)
    x[abs(x) < 0.2] = 0
    check(ops.XnorConvolve(weighted, window, "leaky", border=border), [x], thread_count)


@settings(max_examples=200)
@example((2, Shape(1, 1, 8), 4, 1, Window.square(3, 2, 1)), 0, 1, 0)
@example((3, Shape(17, 19, 144), 150, 1, Window.square(3, 1, 1)), 3, 2, 0)
@example((3, Shape(17, 19, 80), 300, 1, Window.square(3, 1, 0)), 0, 4, 0)
@given(convolutions(), st.sampled_from([0, 3]), threads, seeds)
def test_convolution_gradients(problem, spare, thread_count, seed):
    rng, (rows, shape, filters, groups, window) = np.random.default_rng(seed), problem
    x, dy = tensor(rng, rows, shape, spare), tensor(rng, rows, window.output(shape, filters), spare)
    weights, tuned = kernel(rng, shape, filters, groups, window), CpuBackend(thread_count)
    exact_x, exact_dy = x.astype(np.float64), dy.astype(np.float64)
    tuned.convolve(
        tensor(rng, rows, shape, spare), 2 * weights, window
    )  # its program serves other arrays too
    assert_close(tuned.convolve(x, weights, window), REFERENCE.convolve(exact_x, weights, window))
    assert_close(
        tuned.convolve_input_gradient(dy, weights, window, shape),
        REFERENCE.convolve_input_gradient(exact_dy, weights, window, shape),
    )
    assert_close(
        tuned.convolve_weight_gradient(x, dy, window, groups),
        REFERENCE.convolve_weight_gradient(exact_x, exact_dy, window, groups),
    )


@given(shapes, axes(dilations=[1]), axes(dilations=[1]), threads, seeds)
def test_max_pool(shape, down, across, thread_count, seed):
    window, rng = Window(down, across), np.random.default_rng(seed)
    assume(min(window.output(shape).sides) > 0)
    x = tensor(rng, 2, shape, spare=1).round()  # ties, of which the first must take the gradient
    check(ops.MaxPool(window), [x], thread_count)
    y, dy = REFERENCE.max_pool(x, window), tensor(rng, 2, window.output(shape))
    assert_close(
        CpuBackend(thread_count).max_pool_gradient(x, y, dy, window),
        REFERENCE.max_pool_gradient(x, y, dy, window),
    )


@given(shapes, activations, threads, seeds)
def test_elementwise(shape, activation, thread_count, seed):
    rng = np.random.default_rng(seed)
    a, b = 5 * tensor(rng, 2, shape, spare=2), tensor(rng, 2, shape)
    check(ops.Activate(activation), [a], thread_count)
    check(ops.Add(activation), [a, b], thread_count)
    check(ops.Repeat(3), [a], thread_count)
    check(ops.Blend(*rng.standard_normal((3, shape.channels), np.float32)), [a], thread_count)
    for factor in (b, b[:, :1, :1].copy(), b[..., :1].copy()):
        check(ops.Multiply(activation), [a, factor], thread_count)


@settings(max_examples=30)
@given(st.integers(1, 40), st.integers(1, 300), st.integers(1, 300), threads, seeds)
def test_an_affine_map_can_be_used_again(rows, inputs, outputs, thread_count, seed):
    rng = np.random.default_rng(seed)
    matrix, bias = rng.standard_normal((inputs, outputs), np.float32).T, rng.random(outputs, np.float32)
    xs = [rng.standard_normal((count, inputs), np.float32) for count in (rows, rows, 1)]
    ys = list(map(CpuBackend(thread_count).affine(matrix, bias), xs))
    for x, y in zip(xs, ys, strict=True):
        assert_close(y, x.astype(np.float64) @ matrix.T + bias)


@settings(max_examples=30)
@given(st.integers(64, 150), st.integers(1, 300), st.integers(1, 300), st.booleans(), threads, seeds)
def test_a_connected_layer_on_one_hot_rows(rows, inputs, outputs, has_dense_rows, thread_count, seed):
    rng, tuned, window = np.random.default_rng(seed), CpuBackend(thread_count), Window.square(1)
    x, dy = tensor(rng, rows, Shape(1, 1, inputs), 3), tensor(rng, rows, Shape(1, 1, outputs), 3)
    sparsened = slice(None, None, rows - 1 if has_dense_rows else 1)
    x[sparsened, 0, 0] *= np.eye(inputs, dtype=np.float32)[rng.integers(inputs, size=rows)][sparsened]
    assert looks_one_hot(x) and not looks_one_hot(np.zeros_like(x))
    matrix, bias = rng.standard_normal((outputs, inputs), np.float32), rng.random(outputs, np.float32)
    exact_x, exact_dy = x[:, 0, 0].astype(np.float64), dy[:, 0, 0].astype(np.float64)
    assert_close(tuned.affine(matrix, bias)(x[:, 0, 0]), exact_x @ matrix.T + bias)
    assert_close(tuned.convolve_weight_gradient(x, dy, window, 1)[:, :, 0, 0], exact_dy.T @ exact_x)


@pytest.mark.parametrize("channels", [1, 7, 40])
def test_joining_tensors(channels):
    rng, shape = np.random.default_rng(channels), Shape(91, 93, channels)
    a, b = tensor(rng, 2, shape, spare=1), np.broadcast_to(rng.random(channels, np.float32), (2, *shape[:3]))
    np.testing.assert_array_equal(CpuBackend().add(a, b), a + b)
    np.testing.assert_array_equal(CpuBackend().concatenate([a, b, a]), np.concatenate([a, b, a], -1))


@pytest.mark.parametrize("buffers", [1, 2], ids=["sgd", "adam"])
def test_optimisers(buffers):
    want = np.random.default_rng(0).random((2 + buffers, 40_003))
    got, step = want.astype(np.float32), Update(0.1, 0.02, 0.9, 0.99, 1e-3)
    for backend, (value, gradient, *moments) in ((REFERENCE, want), (CpuBackend(), got)):
        backend.descend([Descent(value, gradient, moments, step)])
    assert_close(got, want)


VIEWS = [np.s_[..., :3], np.s_[..., 2::-1], np.s_[::-1, ::-1, 1:], np.s_[1:, 1:, :1], np.s_[:, ::2]]


@given(shapes, st.sampled_from(VIEWS), st.integers(1, 60), st.integers(1, 60), seeds)
def test_resizing_any_view_of_an_image(shape, view, width, height, seed):
    image = np.random.default_rng(seed).integers(0, 256, (shape.height + 1, shape.width + 1, 4), np.uint8)[
        view
    ]
    np.testing.assert_allclose(
        resize(image, width, height, CpuBackend()), resize(image, width, height), atol=1e-6
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_are_accurate_everywhere(activation):
    extremes = [-1e6, -200, -90, -41, -1e-3, 0, 1e-3, 41, 90, 200, 1e6, np.nan]
    x = np.float32([[[[*extremes, *np.linspace(-20, 20, 10_001)]]]])
    y = np.empty_like(x)
    CpuBackend().compile([Step(ops.Activate(activation), (x,), y)])()
    np.testing.assert_allclose(y, REFERENCE.activate(activation, x.astype(np.float64)), rtol=2e-6, atol=1e-10)


@given(
    st.integers(1, 3), st.builds(Shape, st.integers(20, 90), st.integers(20, 90), st.integers(1, 60)), seeds
)
def test_darknets_order_both_ways(rows, shape, seed):
    x, backend = tensor(np.random.default_rng(seed), rows, shape, spare=1), CpuBackend()
    planes = backend.export(x)
    np.testing.assert_array_equal(planes, x.transpose(0, 3, 1, 2).reshape(rows, -1))
    target = np.zeros((*x.shape[:3], shape.channels + 1), np.float32)[..., 1:]
    backend.copy(planes.reshape(rows, shape.channels, *shape.sides).transpose(0, 2, 3, 1), target)
    np.testing.assert_array_equal(target, x)


def test_an_images_planes_become_its_pixels():
    image = np.random.default_rng(0).random((2, 3, 75, 61), np.float32).transpose(0, 2, 3, 1)
    target = np.zeros(image.shape, np.float32)
    CpuBackend().copy(image, target)
    np.testing.assert_array_equal(target, image)


@given(
    st.integers(1, 70), st.sampled_from(list(ACTIVATIONS)), st.booleans(), st.integers(0, 1), threads, seeds
)
@example(1, "linear", False, 1, 1, 310)  # one narrow channel, whose long sum nearly cancels
def test_batch_norm(channels, activation, from_moments, spare, thread_count, seed):
    rng, tuned = np.random.default_rng(seed), CpuBackend(thread_count)
    shape = Shape(37, 2 + 500 // channels, channels)  # large enough for the kernels to be used
    x, dy = tensor(rng, 2, shape, spare), tensor(rng, 2, shape, 2 * spare)
    x += 30  # a mean that dwarfs the spread
    exact_x, exact_dy = x.astype(np.float64), dy.astype(np.float64)
    for got, want in zip(tuned.moments(x), REFERENCE.moments(exact_x), strict=True):
        assert_close(got, want)

    assert_close(tuned.channel_sums(dy), exact_dy.sum((0, 1, 2)))
    mean, variance = tuned.moments(x)
    terms = NormTerms(mean, variance**-0.5, *rng.standard_normal((2, channels), np.float32))
    assert_close(tuned.normalize(x, terms, activation), REFERENCE.normalize(exact_x, terms, activation))
    # At a kink, rounding decides the slope.
    z = REFERENCE.normalize(exact_x, terms, "linear")
    dy[...] = exact_dy[...] = exact_dy * (np.minimum(abs(z), abs(z - 6)) > 1e-4)
    got = tuned.normalize_gradient(x, dy, terms, activation, from_moments)
    for part, want in zip(
        got, REFERENCE.normalize_gradient(exact_x, exact_dy, terms, activation, from_moments), strict=True
    ):
        assert_close(part, want)

    x -= 30
    y = REFERENCE.activate(activation, x.astype(np.float64))
    assert_close(tuned.activate(activation, x), y)
    assert_close(
        tuned.activation_gradient(activation, x, y, dy),
        REFERENCE.activation_gradient(activation, x.astype(np.float64), y, exact_dy),
    )


@given(shapes, st.integers(1, 3), st.integers(1, 40), st.sampled_from([0, 3]), threads, seeds)
def test_attention(shape, heads, key_channels, spare, thread_count, seed):
    rng = np.random.default_rng(seed)
    keys, values = shape.with_channels(heads * key_channels), shape.with_channels(heads * shape.channels)
    inputs = [tensor(rng, 2, one, spare) for one in (keys, keys, values)]
    check(ops.Attend(heads, key_channels**-0.5), inputs, thread_count)


@pytest.mark.parametrize("channels", [1, 15, 16, 100])
def test_softmax_of_values_far_from_zero(channels):
    x = 30 * tensor(np.random.default_rng(0), 2, Shape(50, 50, channels)) - 500
    want = REFERENCE.softmax(x.astype(np.float64))
    assert_close(CpuBackend().softmax(x), want)


@settings(max_examples=40)
@given(
    st.sampled_from([(3, 2), (4, 2), (5, 2), (6, 2), (3, 1)]),
    st.sampled_from([(8, 16), (11, 70), (30, 24)]),
    st.integers(70, 110),
    st.integers(0, 2),
    st.none() | activations,
    threads,
    seeds,
)
def test_winograd_along_lines(filter_shape, widths, side, padding, after, thread_count, seed):
    rng, (channels, count) = np.random.default_rng(seed), widths
    window, shape = Window.square(*filter_shape, padding), Shape(side, side + 3, channels)
    weights = rng.standard_normal((count, channels, window.y.size, window.x.size), np.float32) / 9
    filters = ops.Filters(weights, *rng.standard_normal((2, count), np.float32))
    op = ops.Convolve(filters, window, "swish", after or "linear")
    x, y = tensor(rng, 2, shape, spare=2), tensor(rng, 2, window.output(shape, count))
    assert winograd_lines.suits(op, Tensor.of(View.of(x)), Tensor.of(View.of(y)))
    check(op, [x, y] if after else [x], thread_count)
