"""Batch normalisation fused with its activation, forwards and backwards, one vector of channels at a time.

Only x is kept for the backward pass. Computing the rest again is cheaper than reading it back from memory.
"""

from pydn.backends.cpu.arguments import (
    LOGISTIC,
    PIECEWISE,
    SWISH,
    TANH,
    KernelActivation,
    Normalization,
    Pointer,
)
from pydn.backends.cpu.kernels.activations import activate, exp, tanh
from pydn.backends.cpu.kernels.addresses import clear, stream_in, stream_out
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import Vector, if_greater, load, splat, store
from pydn.backends.cpu.target import LANES

MEAN, GAIN, SCALE, BIAS, OFFSET, TILT = range(6)
_RUN = 8  # pixels whose sums stay in registers


@inline
def _slope(z: Vector, activation: KernelActivation) -> Vector:
    if activation.kind == PIECEWISE:
        return if_greater(z, 0, if_greater(activation.ceiling, z, 1, 0), activation.slope)
    if activation.kind == TANH:
        y = tanh(z)
        return 1 - y * y
    e = exp(z)
    complement = 1 / (e + 1)
    sigma = e * complement
    if activation.kind == LOGISTIC:
        return sigma * complement
    if activation.kind == SWISH:
        return sigma * (1 + z * complement)
    t = 1 - 2 / (e * (e + 2) + 2)  # mish: tanh(ln(1 + eᶻ))
    return t + z * (1 - t * t) * sigma


@inline
def _stop(job: Normalization, item: int) -> int:
    return min((item + 1) * job.pixels, job.x.width)


@inline
def _standardised(job: Normalization, pixel: int, c: int) -> tuple[Vector, Vector]:
    """x standardised, and then also scaled and biased."""
    x, terms = stream_in(job.x.data + (pixel * job.x.stride + c), job.x.channels - c), job.terms + c
    standard = (x - load(terms + MEAN * job.pitch)) * load(terms + GAIN * job.pitch)
    return standard, standard * load(terms + SCALE * job.pitch) + load(terms + BIAS * job.pitch)


@inline
def _before_activation(job: Normalization, pixel: int, c: int) -> tuple[Vector, Vector]:
    """x standardised, and the gradient before the activation."""
    standard, z = _standardised(job, pixel, c)
    dy = stream_in(job.dy.data + (pixel * job.dy.stride + c), job.x.channels - c)
    return standard, dy * _slope(z, job.activation)


@inline
def _add(job: Normalization, item: int, c: int, first: Vector, second: Vector) -> None:
    sums = job.sums + (2 * item * job.pitch + c)
    store(sums, load(sums) + first)
    store(sums + job.pitch, load(sums + job.pitch) + second)


@inline
def _start_sums(job: Normalization, item: int) -> None:
    clear(job.sums + 2 * item * job.pitch, 2 * job.pitch)


@inline
def _totals(job: Normalization, channel: int) -> tuple[float, float]:
    """In double precision, and in an order that does not depend on the threads."""
    first = second = 0.0
    for item in range(job.items):
        for copy in range(job.fold):
            sums = job.sums + (2 * item * job.pitch + copy * job.channels + channel)
            first, second = first + sums[0], second + sums[job.pitch]
    return first, second


def prepare(job: Normalization, item: int, scratch: Pointer) -> None:
    """Lay the terms out for the tensors' channels."""
    clear(job.terms, 6 * job.pitch)
    for copy in range(job.fold):
        for c in range(job.channels):
            terms = job.terms + (copy * job.channels + c)
            terms[MEAN * job.pitch], terms[GAIN * job.pitch] = job.given.mean[c], job.given.gain[c]
            terms[SCALE * job.pitch], terms[BIAS * job.pitch] = job.given.scale[c], job.given.bias[c]


def total(job: Normalization, item: int, scratch: Pointer) -> None:
    for c in range(job.channels):
        job.results[c], job.results[job.channels + c] = _totals(job, c)


def settle_moments(job: Normalization, item: int, scratch: Pointer) -> None:
    """The mean and the unbiased variance, from sums about the given mean."""
    count = job.x.width * job.fold
    for c in range(job.channels):
        shift, squares = _totals(job, c)
        spread = squares - shift * shift / count
        job.results[c] = job.given.mean[c] + shift / count
        job.results[job.channels + c] = 0 if spread < 0 else spread / max(count - 1, 1)


def settle_gradient(job: Normalization, item: int, scratch: Pointer) -> None:
    """The totals, and the terms by which `input_gradient` accounts for the batch's moments."""
    count = job.x.width * job.fold
    for c in range(job.channels):
        job.results[c], job.results[job.channels + c] = d_bias, d_scale = _totals(job, c)
        for copy in range(job.fold):
            terms = job.terms + (copy * job.channels + c)
            terms[OFFSET * job.pitch], terms[TILT * job.pitch] = d_bias / count, d_scale / max(count - 1, 1)


def moment_sums(job: Normalization, item: int, scratch: Pointer) -> None:
    """Σ standard and Σ standard²."""
    _start_sums(job, item)
    for start in range(item * job.pixels, _stop(job, item), _RUN):
        for c in range(0, job.x.channels, LANES):
            shift = squares = splat(0)
            for pixel in range(start, min(start + _RUN, _stop(job, item))):
                standard, _ = _standardised(job, pixel, c)
                shift += standard
                squares += standard * standard
            _add(job, item, c, shift, squares)


def normalize(job: Normalization, item: int, scratch: Pointer) -> None:
    for pixel in range(item * job.pixels, _stop(job, item)):
        for c in range(0, job.x.channels, LANES):
            y = activate(_standardised(job, pixel, c)[1], job.activation)
            stream_out(job.out.data + (pixel * job.out.stride + c), y, job.x.channels - c)


def gradient_sums(job: Normalization, item: int, scratch: Pointer) -> None:
    """Σ dz and Σ dz·standard: the gradients of the bias and the scale. dz is kept, if there is an output."""
    _start_sums(job, item)
    for pixel in range(item * job.pixels, _stop(job, item)):
        for c in range(0, job.x.channels, LANES):
            standard, dz = _before_activation(job, pixel, c)
            _add(job, item, c, dz, dz * standard)
            if job.out.channels:
                stream_out(job.out.data + (pixel * job.out.stride + c), dz, job.x.channels - c)


def input_gradient(job: Normalization, item: int, scratch: Pointer) -> None:
    """dx = (dz − offset − tilt·standard)·scale·gain, where offset and tilt come from the moments."""
    for pixel in range(item * job.pixels, _stop(job, item)):
        for c in range(0, job.x.channels, LANES):
            (standard, dz), terms = _before_activation(job, pixel, c), job.terms + c
            centred = dz - load(terms + OFFSET * job.pitch) - load(terms + TILT * job.pitch) * standard
            dx = centred * load(terms + SCALE * job.pitch) * load(terms + GAIN * job.pitch)
            stream_out(job.out.data + (pixel * job.out.stride + c), dx, job.x.channels - c)
