"""Activations on vectors."""

from pydn.backends.cpu.arguments import LOGISTIC, PIECEWISE, SWISH, TANH, KernelActivation
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import Vector, if_greater, maximum, power_of_two

ROUNDER = 1.5 * 2**23  # adding it leaves a float32 no bits for a fraction
_LOG2_E = 1.44269504
_MOST_DOUBLINGS = 58  # e⁴⁰, whose square still fits a float32


@inline
def _two_to(t: Vector) -> Vector:
    """2ᵗ = 2ⁿ·2ᶠ with |f| ≤ ½, by a minimax polynomial. t is held to a range, and a NaN stays one."""
    t = maximum(-_MOST_DOUBLINGS, if_greater(t, _MOST_DOUBLINGS, _MOST_DOUBLINGS, t))
    exponent = t + (ROUNDER + 127)  # n in the low bits, with a float32's bias
    f = t - (exponent - (ROUNDER + 127))
    high = (1.3264727e-3 * f + 9.671513e-3) * f + 5.5507338e-2
    return (((high * f + 0.24022242) * f + 0.69314698) * f + 1) * power_of_two(exponent)


@inline
def exp(x: Vector) -> Vector:
    return _two_to(x * _LOG2_E)


@inline
def over_logistic(x: Vector) -> Vector:
    """1 / σ(x) = 1 + e⁻ˣ."""
    return _two_to(x * -_LOG2_E) + 1


@inline
def logistic(x: Vector) -> Vector:
    return 1 / over_logistic(x)


@inline
def tanh(x: Vector) -> Vector:
    """Near 0 the difference would lose its digits, so Taylor's series takes over."""
    square = x * x
    series = x * (((-17 / 315 * square + 2 / 15) * square - 1 / 3) * square + 1)
    return if_greater(square, 1 / 16, 2 * logistic(2 * x) - 1, series)


@inline
def piecewise(x: Vector, activation: KernelActivation) -> Vector:
    y = maximum(x * activation.slope, x)
    return if_greater(y, activation.ceiling, activation.ceiling, y)


@inline
def activate(x: Vector, activation: KernelActivation) -> Vector:
    if activation.kind == PIECEWISE:
        return piecewise(x, activation)
    if activation.kind == SWISH:
        return x / over_logistic(x)
    if activation.kind == LOGISTIC:
        return logistic(x)
    if activation.kind == TANH:
        return tanh(x)
    e = exp(x)
    n = e * (e + 2)  # mish: tanh(ln(1 + eˣ)) = n / (n + 2)
    return x * (n / (n + 2))
