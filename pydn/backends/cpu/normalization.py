"""Planning batch normalisation and activations: passes over a tensor, with a little arithmetic between."""

from math import ceil, gcd

import numpy as np

from pydn.backends.cpu.arguments import ACTIVATIONS, NO_TENSOR, PIECEWISE, Normalization, Tensor, Terms
from pydn.backends.cpu.layout import WORKSPACE, View
from pydn.backends.cpu.program import Launch

_ITEM_VALUES = 32_768


def sums(threads: int, x: View, results: View) -> list[Launch]:
    return _launches(["moment_sums", "total"], x, results=results)


def moments(threads: int, x: View, results: View) -> list[Launch]:
    """Sums about a typical value, rather than about 0, lose no precision when they are subtracted."""
    typical = x.part(slice(None), slice(x.shape[1] // 2, None), slice(x.shape[2] // 2, None))
    return _launches(["moment_sums", "settle_moments"], x, (typical,), results=results)


def forward(threads: int, activation: str, x: View, y: View, *terms: View) -> list[Launch]:
    return _launches(["normalize"], x, terms, activation, out=y)


def backward(
    threads: int,
    activation: str,
    from_moments: bool,
    x: View,
    dy: View,
    dx: View,
    results: View,
    *terms: View,
) -> list[Launch]:
    """`results` gets the gradients of the bias and the scale.

    Both passes need the gradient before the activation. Where that takes an exponential, the first leaves it
    in dx, and the second reads it from there as if there were no activation.
    """
    kernels = ["gradient_sums", "settle_gradient" if from_moments else "total", "input_gradient"]
    prepare, summing, settling, last = _launches(kernels, x, terms, activation, dy, dx, results)
    job = summing.arguments
    assert isinstance(job, Normalization)
    if job.activation.kind == PIECEWISE:
        summing = summing._replace(arguments=job._replace(out=NO_TENSOR))
    else:
        last = last._replace(arguments=job._replace(dy=job.out, activation=ACTIVATIONS["linear"]))
    return [prepare, summing, settling, last]


def activation_gradient(threads: int, activation: str, x: View, dy: View, dx: View) -> list[Launch]:
    return _launches(["input_gradient"], x, (), activation, dy, dx)


def _launches(
    kernels: list[str],
    x: View,
    terms: tuple[View, ...] = (),
    activation: str = "linear",
    dy: View | None = None,
    out: View | None = None,
    results: View | None = None,
) -> list[Launch]:
    """The terms that are left out do nothing."""
    tensors = [Tensor.of(view) if view else NO_TENSOR for view in (x, dy, out)]
    count, channels = tensors[0].pixels, tensors[0].channels
    # A few adjoining pixels count as one where that fills the vectors.
    adjoining = all(tensor.stride == tensor.channels for tensor in tensors)
    fold = gcd(count, 16 // gcd(16, channels)) if adjoining else 1
    wide_x, wide_dy, wide_out = (
        Tensor(t.data, 1, 1, count // fold, t.channels * fold, t.stride * fold) for t in tensors
    )
    lines = ceil(wide_x.channels / 16) | 1  # odd, so that a channel's terms do not compete for one cache set
    pitch = 16 * lines
    pixels = max(_ITEM_VALUES // pitch, 64)  # which also keeps an item's float32 sums short
    items = ceil(wide_x.pixels / pixels)

    neutral = [np.full(channels, value, np.float32) for value in (0, 1, 1, 0)[len(terms) :]]
    given = Terms(*(term.data for term in terms), *neutral)
    job = Normalization(
        x=wide_x,
        dy=wide_dy,
        out=wide_out,
        activation=ACTIVATIONS[activation],
        given=given,
        results=results.data if results else None,
        channels=channels,
        fold=fold,
        terms=WORKSPACE,
        sums=WORKSPACE.after(6 * pitch),
        pitch=pitch,
        pixels=pixels,
        items=items,
    )
    passes = ("moment_sums", "normalize", "gradient_sums", "input_gradient")
    room = (6 + 2 * items) * pitch
    return [
        Launch(f"normalization.{kernel}", job, items if kernel in passes else 1, workspace=room)
        for kernel in ("prepare", *kernels)
    ]
