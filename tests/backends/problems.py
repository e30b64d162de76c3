"""Random problems on which a tuned backend is compared with the reference."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from pydn.backends.geometry import Axis, Shape, Window
from pydn.backends.reference import Backend

REFERENCE = Backend(dtype=np.float64)
GUARD = 12345.0

seeds = st.integers(0, 2**16)
threads = st.integers(1, 3)
shapes = st.builds(Shape, st.integers(1, 40), st.integers(1, 40), st.integers(1, 40))


@st.composite
def axes(draw, dilations=(1, 1, 2)):
    size, dilation = draw(st.integers(1, 5)), draw(st.sampled_from(dilations))
    before, after = (draw(st.integers(0, (size - 1) * dilation)) for _ in range(2))
    return Axis(size, draw(st.integers(1, 3)), before, after, dilation)


@st.composite
def convolutions(draw):
    """An input shape, filters, groups and a window, spread over every kernel."""
    kind = draw(st.sampled_from(["pointwise", "windowed", "depthwise", "winograd", "deep"]))
    longest = draw(st.sampled_from([2, 30, 30]))
    rows, height, width = (draw(st.integers(1, most)) for most in (3, longest, longest))
    groups = draw(st.sampled_from([1, 1, 2, 3]))
    channels, filters = groups * draw(st.integers(1, 20)), groups * draw(st.integers(1, 70))
    window = Window(draw(axes()), draw(axes()))
    if kind == "pointwise":
        window = Window.square(1)
    elif kind == "depthwise":
        groups = filters = channels = draw(st.integers(1, 70))
        window = draw(st.sampled_from([window, Window.square(3, 1, 1), Window.square(3, 2, 1)]))
    elif kind == "winograd":
        groups, channels, filters = 1, 16 * draw(st.integers(1, 6)), draw(st.integers(16, 80))
        window = Window.square(3, 1, draw(st.integers(0, 2)))
    elif kind == "deep":
        groups, channels, height, width = 1, draw(st.integers(250, 620)), height % 9 + 1, width % 9 + 1
        window = Window.square(
            draw(st.sampled_from([1, 3])), draw(st.integers(1, 2)), draw(st.integers(0, 1))
        )
    shape = Shape(height, width, channels)
    assume(min(window.output(shape).sides) > 0)
    return rows, shape, filters, groups, window


def tensor(rng, rows, shape, spare=0):
    """With `spare`, a view of a wider tensor, as a plan makes for a route."""
    wide = rng.standard_normal((rows, *shape.sides, shape.channels + 2 * spare), np.float32)
    return wide[..., spare : spare + shape.channels]


def kernel(rng, shape, filters, groups, window):
    weights = rng.standard_normal(
        (filters, shape.channels // groups, window.y.size, window.x.size), np.float32
    )
    return weights / np.float32(weights[0].size ** 0.5)


def assert_close(got, want):
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=0, atol=5e-5 * max(np.abs(want).max(), 1))
