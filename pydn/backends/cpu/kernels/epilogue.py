"""The last stage of every convolution."""

from pydn.backends.cpu.arguments import Epilogue, Pointer
from pydn.backends.cpu.kernels.activations import activate
from pydn.backends.cpu.kernels.jit import function
from pydn.backends.cpu.kernels.simd import load, load_first, maximum, store, store_first
from pydn.backends.cpu.target import LANES, PANEL


@function
def finish(
    epilogue: Epilogue, sums: Pointer, step: int, pixel: int, pixels: int, channel: int, width: int
) -> None:
    """Activate the sums of a run of pixels and a range of channels, add any residual, and store them."""
    y, activation, residual, after = epilogue.y, epilogue.activation, epilogue.residual, epilogue.after
    y_step = y.stride * epilogue.column_spacing
    for c in range(0, width, LANES):
        source, target = sums + c, y.data + (pixel * y.stride + channel + c)
        if residual.channels:
            addend = residual.data + (pixel * residual.stride + channel + c)
            for p in range(pixels):
                value = activate(load(source + p * step), activation)
                value += load_first(addend + p * residual.stride, width - c)
                store_first(target + p * y_step, activate(value, after), width - c)
        else:
            for p in range(pixels):
                store_first(target + p * y_step, activate(load(source + p * step), activation), width - c)


@function
def finish_rectangle(
    epilogue: Epilogue,
    sums: Pointer,
    pitch: int,
    row: int,
    top: int,
    left: int,
    lines: int,
    columns: int,
    channel: int,
    width: int,
) -> None:
    """The same for sums[lines][pitch][PANEL]. They are pooled first, which spares most of the activations."""
    y, shrink = epilogue.y, epilogue.pooled
    for line in range(0, lines, 1 << shrink):
        upper, lower = sums + line * pitch * PANEL, sums + (line + 1) * pitch * PANEL
        for p in range(0, columns * shrink, 2):
            for c in range(p * PANEL, p * PANEL + width, LANES):
                best = maximum(load(upper + c), load(upper + (c + PANEL)))
                store(upper + c, maximum(best, maximum(load(lower + c), load(lower + (c + PANEL)))))
        down, across = (
            (top + line >> shrink) * epilogue.line_spacing,
            (left >> shrink) * epilogue.column_spacing,
        )
        pixel = (row * y.height + down) * y.width + across
        finish(epilogue, upper, PANEL << shrink, pixel, columns >> shrink, channel, width)
