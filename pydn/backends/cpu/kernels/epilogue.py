"""The last stage of every convolution."""

from pydn.backends.cpu.arguments import Epilogue, Pointer
from pydn.backends.cpu.kernels.activations import activate
from pydn.backends.cpu.kernels.jit import function
from pydn.backends.cpu.kernels.simd import load, load_first, store_first
from pydn.backends.cpu.target import LANES


@function
def finish(
    epilogue: Epilogue, sums: Pointer, step: int, pixel: int, pixels: int, channel: int, width: int
) -> None:
    """Activate the sums of a run of pixels and a range of channels, add any residual, and store them."""
    y, activation, residual, after = epilogue
    for c in range(0, width, LANES):
        source, target = sums + c, y.data + (pixel * y.stride + channel + c)
        if residual.channels:
            addend = residual.data + (pixel * residual.stride + channel + c)
            for p in range(pixels):
                value = activate(load(source + p * step), activation)
                value += load_first(addend + p * residual.stride, width - c)
                store_first(target + p * y.stride, activate(value, after), width - c)
        else:
            for p in range(pixels):
                store_first(target + p * y.stride, activate(load(source + p * step), activation), width - c)
