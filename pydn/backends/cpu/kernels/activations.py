"""Activations on vectors."""

from pydn.backends.cpu.arguments import LOGISTIC, PIECEWISE, SWISH, KernelActivation
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import Vector, if_greater, maximum, power_of_two

ROUNDER = 1.5 * 2**23  # adding it leaves a float32 no bits for a fraction


@inline
def exp(x: Vector) -> Vector:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2, to 3e-7 (Cephes' polynomial). x is held to ±40, and a NaN stays one."""
    x = if_greater(x, 40, 40, maximum(-40, x))
    n = x * 1.44269504 + ROUNDER - ROUNDER
    r = x - n * 0.693359375 + n * 2.12194440e-4
    series = (((1.3981999e-3 * r + 8.3334519e-3) * r + 4.1665796e-2) * r + 1.6666665e-1) * r + 0.5
    return ((series * r + 1) * r + 1) * power_of_two(n)


@inline
def piecewise(x: Vector, activation: KernelActivation) -> Vector:
    y = maximum(x * activation.slope, x)
    return if_greater(y, activation.ceiling, activation.ceiling, y)


@inline
def activate(x: Vector, activation: KernelActivation) -> Vector:
    if activation.kind == PIECEWISE:
        return piecewise(x, activation)
    e = exp(x)
    if activation.kind == LOGISTIC:
        return e / (e + 1)
    if activation.kind == SWISH:
        return x * (e / (e + 1))
    n = e * (e + 2)  # mish: tanh(ln(1 + eˣ)) = n / (n + 2)
    return x * (n / (n + 2))
