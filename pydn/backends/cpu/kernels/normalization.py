"""Batch normalisation fused with its activation, forwards and backwards, one vector of channels at a time.

Only x is kept for the backward pass. Computing the rest again is cheaper than reading it back from memory.
"""

from pydn.backends.cpu.arguments import LOGISTIC, PIECEWISE, SWISH, Activation, Normalization, Pointer
from pydn.backends.cpu.kernels.activations import activate, exp
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import Vector, if_greater, load, load_first, store, store_first
from pydn.backends.cpu.target import LANES

MEAN, GAIN, SCALE, BIAS, OFFSET, TILT = range(6)


@inline
def _slope(z: Vector, activation: Activation) -> Vector:
    if activation.kind == PIECEWISE:
        return if_greater(z, 0, if_greater(activation.ceiling, z, 1, 0), activation.slope)
    e = exp(z)
    sigma, complement = e / (e + 1), 1 / (e + 1)
    if activation.kind == LOGISTIC:
        return sigma * complement
    if activation.kind == SWISH:
        return sigma * (1 + z * complement)
    t = 1 - 2 / (e * (e + 2) + 2)  # mish: tanh(ln(1 + eᶻ))
    return t + z * (1 - t * t) * sigma


@inline
def _stop(job: Normalization, item: int) -> int:
    return min((item + 1) * job.pixels, job.x.rows * job.x.height * job.x.width)


@inline
def _standardised(job: Normalization, pixel: int, c: int) -> tuple[Vector, Vector]:
    """x standardised, and then also scaled and biased."""
    x, terms = load_first(job.x.data + (pixel * job.x.stride + c), job.x.channels - c), job.terms + c
    standard = (x - load(terms + MEAN * job.pitch)) * load(terms + GAIN * job.pitch)
    return standard, standard * load(terms + SCALE * job.pitch) + load(terms + BIAS * job.pitch)


@inline
def _before_activation(job: Normalization, pixel: int, c: int) -> tuple[Vector, Vector]:
    """x standardised, and the gradient before the activation."""
    standard, z = _standardised(job, pixel, c)
    dy = load_first(job.dy.data + (pixel * job.dy.stride + c), job.x.channels - c)
    return standard, dy * _slope(z, job.activation)


@inline
def _add(job: Normalization, item: int, c: int, first: Vector, second: Vector) -> None:
    sums = job.sums + (2 * item * job.pitch + c)
    store(sums, load(sums) + first)
    store(sums + job.pitch, load(sums + job.pitch) + second)


def moment_sums(job: Normalization, item: int, scratch: Pointer) -> None:
    """Σ standard and Σ standard²."""
    for pixel in range(item * job.pixels, _stop(job, item)):
        for c in range(0, job.x.channels, LANES):
            standard, _ = _standardised(job, pixel, c)
            _add(job, item, c, standard, standard * standard)


def normalize(job: Normalization, item: int, scratch: Pointer) -> None:
    for pixel in range(item * job.pixels, _stop(job, item)):
        for c in range(0, job.x.channels, LANES):
            y = activate(_standardised(job, pixel, c)[1], job.activation)
            store_first(job.out.data + (pixel * job.out.stride + c), y, job.x.channels - c)


def gradient_sums(job: Normalization, item: int, scratch: Pointer) -> None:
    """Σ dz and Σ dz·standard: the gradients of the bias and the scale."""
    for pixel in range(item * job.pixels, _stop(job, item)):
        for c in range(0, job.x.channels, LANES):
            standard, dz = _before_activation(job, pixel, c)
            _add(job, item, c, dz, dz * standard)


def input_gradient(job: Normalization, item: int, scratch: Pointer) -> None:
    """dx = (dz − offset − tilt·standard)·scale·gain, where offset and tilt come from the moments."""
    for pixel in range(item * job.pixels, _stop(job, item)):
        for c in range(0, job.x.channels, LANES):
            (standard, dz), terms = _before_activation(job, pixel, c), job.terms + c
            centred = dz - load(terms + OFFSET * job.pitch) - load(terms + TILT * job.pitch) * standard
            dx = centred * load(terms + SCALE * job.pitch) * load(terms + GAIN * job.pitch)
            store_first(job.out.data + (pixel * job.out.stride + c), dx, job.x.channels - c)
