"""The CUDA backend against the reference, on random shapes."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pydn.backends import ops
from pydn.backends.cuda import convolution, unfolding
from pydn.backends.cuda.backend import CudaBackend
from pydn.backends.cuda.launcher import ACTIVATIONS
from pydn.backends.geometry import Shape, Window
from pydn.backends.reference import Descent, NormTerms, Screen, Step, Update
from pydn.vision.fitting import fit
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
)

activations = st.sampled_from([*ACTIVATIONS, "elu"])
spares = st.sampled_from([0, 3])
few = settings(max_examples=25)


class Card:
    def __init__(self):
        self.backend = CudaBackend()

    def upload(self, value):
        """A view of some channels stays one."""
        if isinstance(value, NormTerms):
            return NormTerms(*map(self.upload, value))
        if not isinstance(value, np.ndarray):
            return value
        if value.flags.c_contiguous:
            return self.backend.array(value)
        return self.backend.array(np.pad(value, [(0, 0)] * (value.ndim - 1) + [(2, 1)]))[..., 2:-1]

    def agrees(self, method, *arguments):
        """Returns the reference's result."""
        got = getattr(self.backend, method)(*map(self.upload, arguments))
        exact = (one.astype(np.float64) if isinstance(one, np.ndarray) else one for one in arguments)
        want = getattr(REFERENCE, method)(*exact)
        for own, wanted in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
            assert_close(self.backend.to_host(own), wanted)
        return want

    def runs(self, make_op, *inputs):
        """`make_op` takes a function that places arrays. Its second run is a graph's, and neither strays."""
        want = make_op(np.asarray).evaluate(REFERENCE, *(x.astype(np.float64) for x in inputs))
        wide = self.backend.empty(len(want) + 2, *want.shape[1:3], want.shape[3] + 3)
        step = Step(make_op(self.upload), tuple(map(self.upload, inputs)), wide[1:-1, ..., 1:-2])
        run = self.backend.compile([step])
        for _ in range(2):
            wide[...] = GUARD
            run()
            got = self.backend.to_host(wide)
            assert_close(got[1:-1, ..., 1:-2], want)
            got[1:-1, ..., 1:-2] = GUARD
            assert (got == GUARD).all()


@pytest.fixture
def card(cuda):
    return Card()


def filters_for(rng, weights):
    terms = rng.standard_normal((2, len(weights)), np.float32)
    return lambda place: ops.Filters(place(weights), *map(place, terms))


@given(convolutions(), activations, st.none() | activations, spares, seeds)
def test_convolution(card, problem, activation, after, spare, seed):
    rng, (rows, shape, filters, groups, window) = np.random.default_rng(seed), problem
    inputs = [tensor(rng, rows, shape, spare)]
    if after:
        inputs.append(tensor(rng, rows, window.output(shape, filters), spare))
    folded = filters_for(rng, kernel(rng, shape, filters, groups, window))
    card.runs(lambda place: ops.Convolve(folded(place), window, activation, after or "linear"), *inputs)


@few
@given(convolutions(), spares, seeds)
def test_convolution_and_its_gradients_on_cudnn(card, monkeypatch, problem, spare, seed):
    monkeypatch.setattr(convolution, "LEAST_FOR_CUDNN", 0)
    rng, (rows, shape, filters, groups, window) = np.random.default_rng(seed), problem
    window = Window(*(axis._replace(after=axis.before) for axis in window))
    assume(min(window.output(shape).sides) > 0)
    x, dy = tensor(rng, rows, shape, spare), tensor(rng, rows, window.output(shape, filters), spare)
    weights = kernel(rng, shape, filters, groups, window)
    folded = filters_for(rng, weights)
    card.runs(lambda place: ops.Convolve(folded(place), window, "leaky"), x)
    card.agrees("convolve_input_gradient", dy, weights, window, shape)
    card.agrees("convolve_weight_gradient", x, dy, window, groups)


@pytest.mark.parametrize("activation", sorted(ops.RISING))
def test_convolution_with_pooling(card, activation):
    rng, shape, window = np.random.default_rng(0), Shape(6, 10, 5), Window.square(3, 1, 1)
    folded = filters_for(rng, kernel(rng, shape, 7, 1, window))
    card.runs(
        lambda place: ops.Convolve(folded(place), window, activation, pooled=True), tensor(rng, 2, shape)
    )


@few
@given(convolutions(), st.sampled_from([-1.0, 0.0]), spares, seeds)
def test_xnor_on_bits_equals_the_float_reference(card, problem, border, spare, seed):
    rng, (rows, shape, filters, groups, window) = np.random.default_rng(seed), problem
    signs = np.copysign(np.float32(1), kernel(rng, shape, filters, groups, window))
    folded, x = (
        filters_for(rng, signs * rng.random((filters, 1, 1, 1), np.float32)),
        tensor(rng, rows, shape, spare),
    )
    x[abs(x) < 0.2] = 0
    card.runs(lambda place: ops.XnorConvolve(folded(place), window, "leaky", border=border), x)


@given(convolutions(), spares, st.sampled_from([1, unfolding.MOST_PATCHES]), seeds)
def test_convolution_gradients_whole_or_row_by_row(card, monkeypatch, problem, spare, most_patches, seed):
    monkeypatch.setattr(unfolding, "MOST_PATCHES", most_patches)
    rng, (rows, shape, filters, groups, window) = np.random.default_rng(seed), problem
    x, dy = tensor(rng, rows, shape, spare), tensor(rng, rows, window.output(shape, filters), spare)
    weights = kernel(rng, shape, filters, groups, window)
    card.agrees("convolve", x, weights, window)
    card.agrees("convolve_input_gradient", dy, weights, window, shape)
    card.agrees("convolve_weight_gradient", x, dy, window, groups)


@few
@given(shapes, axes(dilations=[1]), axes(dilations=[1]), seeds)
def test_max_pool(card, shape, down, across, seed):
    window, rng = Window(down, across), np.random.default_rng(seed)
    assume(min(window.output(shape).sides) > 0)
    x = tensor(rng, 2, shape).round()  # ties, of which the first must take the gradient
    card.runs(lambda place: ops.MaxPool(window), x)
    y = card.agrees("max_pool", x, window)
    card.agrees("max_pool_gradient", x, y, tensor(rng, 2, window.output(shape), spare=1), window)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_elementwise(card, activation):
    rng, shape = np.random.default_rng(0), Shape(5, 7, 9)
    a, b = tensor(rng, 2, shape, spare=2), tensor(rng, 2, shape)
    a *= 5
    terms = rng.standard_normal((3, shape.channels), np.float32)
    card.runs(lambda place: ops.Activate(activation), a)
    card.runs(lambda place: ops.Add(activation), a, b)
    card.runs(lambda place: ops.Repeat(3), a)
    card.runs(lambda place: ops.Blend(*map(place, terms)), a)
    for factor in (b, b[:, :1, :1].copy(), b[..., :1].copy()):
        card.runs(lambda place: ops.Multiply(activation), a, factor)
    card.agrees("activation_gradient", activation, a, card.agrees("activate", activation, a), b)
    card.agrees("sum_neighbours", a, 1, 2)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_are_accurate_at_the_extremes(card, activation):
    x = np.float32([[[[-1e6, -200, -90, -41, -20, -1e-3, 0, 1e-3, 20, 41, 90, 200, 1e6, np.nan]]]])
    y = card.backend.to_host(card.backend.activate(activation, card.upload(x)))
    np.testing.assert_allclose(y, REFERENCE.activate(activation, x.astype(np.float64)), rtol=2e-6, atol=1e-10)


@few
@given(st.integers(1, 9), st.sampled_from([1, 5, 70]), activations, st.booleans(), spares, seeds)
def test_batch_norm(card, channels, side, activation, from_moments, spare, seed):
    """The sides make sums of one, two and three stages."""
    rng, shape = np.random.default_rng(seed), Shape(side, 31 if side > 1 else 7, channels)
    x, dy = tensor(rng, 2, shape, spare), tensor(rng, 2, shape, 2 * spare)
    x += 30  # a mean that dwarfs the spread
    card.agrees("channel_sums", dy)
    mean, variance = np.float32(card.agrees("moments", x))
    terms = NormTerms(mean, variance**-0.5, *rng.standard_normal((2, channels), np.float32))
    card.agrees("normalize", x, terms, activation)
    z = REFERENCE.normalize(x, terms, "linear")
    dy *= np.minimum(abs(z), abs(z - 6)) > 1e-4  # at a kink, rounding decides the slope
    card.agrees("normalize_gradient", x, dy, terms, activation, from_moments)


def arrays_of_many_sizes(count):
    rng = np.random.default_rng(0)
    return [rng.random((count, size), np.float32) for size in (1003, 1, 256, 7, 1, 300)]


@pytest.mark.parametrize("buffers", [1, 2])
def test_optimisers(card, buffers):
    """Each parameter has a rate of its own, and the second has no gradient."""
    want = arrays_of_many_sizes(2 + buffers)
    got = [card.upload(arrays) for arrays in want]
    for backend, parameters in ((REFERENCE, want), (card.backend, got)):
        descents = [
            Descent(value, 0.0 if n == 1 else gradient, moments, Update(0.1 * (n + 1), 0.02, 0.9, 0.99, 1e-3))
            for n, (value, gradient, *moments) in enumerate(parameters)
        ]
        backend.descend(descents)
    for own, wanted in zip(got, want, strict=True):
        assert_close(card.backend.to_host(own), wanted)


def test_copying_adding_and_averaging_many_arrays(card):
    results = []
    for backend, place in ((REFERENCE, np.asarray), (card.backend, card.upload)):
        first, second, third = zip(*map(place, arrays_of_many_sizes(3)), strict=True)
        totals = backend.copies(first)
        backend.accumulate(totals, second)
        backend.approach(totals, third, 0.25)
        results.append(np.concatenate([backend.to_host(array) for array in (*totals, *first)]))
    assert_close(*reversed(results))


@pytest.mark.parametrize(("value", "is_finite"), [(3e38, True), (-np.inf, False), (np.nan, False)])
@pytest.mark.parametrize("which", [0, 4, 5])
def test_one_value_that_is_not_finite_is_found(card, value, is_finite, which):
    arrays = arrays_of_many_sizes(1)
    arrays[which][0, -1] = value
    assert card.backend.are_finite([card.upload(array) for array in arrays]) == is_finite


@few
@given(
    shapes, st.sampled_from([1, 3]), st.sampled_from(["stretch", "letterbox", "crop"]), st.booleans(), seeds
)
def test_fitting_an_image(card, shape, channels, mode, as_floats, seed):
    image = np.random.default_rng(seed).integers(256, size=(*shape.sides, 3), dtype=np.uint8)[..., ::-1]
    image = image / np.float32(255) if as_floats else image
    got = card.backend.to_host(fit(image, 23, 17, channels, mode, card.backend).pixels)
    np.testing.assert_allclose(got, fit(image, 23, 17, channels, mode).pixels, atol=1e-6)


@pytest.mark.parametrize(("least", "count"), [(-1, 90), (0.5, 47), (1, 0)])
def test_screening_predictions(card, least, count):
    x, test = tensor(np.random.default_rng(0), 1, Shape(5, 6, 21), spare=1)[0], Screen(4, "logistic", least)
    slots, chosen = card.backend.screen(card.upload(x), 7, test)
    assert len(slots) == count
    for got, want in zip((slots, chosen), REFERENCE.screen(x, 7, test), strict=True):
        np.testing.assert_array_equal(got, want)
