"""Activations on vectors."""

from pydn.backends.cpu.arguments import LOGISTIC, PIECEWISE, SWISH, KernelActivation
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import Vector, if_greater, maximum, power_of_two

ROUNDER = 1.5 * 2**23  # adding it leaves a float32 no bits for a fraction


@inline
def exp(x: Vector) -> Vector:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2, by a minimax polynomial. x is held to ±40, and a NaN stays one."""
    x = maximum(-40, if_greater(x, 40, 40, x))
    exponent = x * 1.44269504 + (ROUNDER + 127)  # n in the low bits, with a float32's bias
    r = x - (exponent - (ROUNDER + 127)) * 0.69314718
    high = (8.2903148e-3 * r + 4.189793e-2) * r + 0.16667636
    return ((high * r + 0.4999915) * (r * r) + (0.99999971 * r + 1)) * power_of_two(exponent)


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
