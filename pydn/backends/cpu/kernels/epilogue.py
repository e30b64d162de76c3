"""The last stage of every convolution."""

from pydn.backends.cpu.arguments import PIECEWISE, Epilogue, Pointer
from pydn.backends.cpu.kernels.activations import activate
from pydn.backends.cpu.kernels.jit import function, inline
from pydn.backends.cpu.kernels.products import ACTIVATED, WITH_ADDEND, Output, Rows
from pydn.backends.cpu.kernels.simd import load, load_first, maximum, prefetch, store, store_first
from pydn.backends.cpu.target import LANES, PANEL


@inline
def fits_registers(epilogue: Epilogue) -> bool:
    """Whether a kernel can finish its sums itself, as it stores them. Otherwise it calls `finish`."""
    is_piecewise = epilogue.activation.kind == PIECEWISE and epilogue.after.kind == PIECEWISE
    return is_piecewise and epilogue.after.slope == 1 and not epilogue.pooled


@inline
def output_pixel(epilogue: Epilogue, row: int, line: int, column: int) -> int:
    y = epilogue.y
    return (row * y.height + line * epilogue.line_spacing) * y.width + column * epilogue.column_spacing


@inline
def finished(epilogue: Epilogue, pixel: int, channel: int) -> Output:
    """For a run of pixels, if the epilogue `fits_registers`."""
    y, residual, activation = epilogue.y, epilogue.residual, epilogue.activation
    return Output(
        WITH_ADDEND if residual.channels else ACTIVATED,
        Rows(y.data + (pixel * y.stride + channel), y.stride * epilogue.column_spacing),
        activation.slope,
        activation.ceiling,
        Rows(residual.data + (pixel * residual.stride + channel), residual.stride),
    )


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
                prefetch(addend + (p + pixels) * residual.stride)
                prefetch(target + (p + pixels) * y_step)
                store_first(target + p * y_step, activate(value, after), width - c)
        else:
            for p in range(pixels):
                prefetch(target + (p + pixels) * y_step)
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
    shrink = epilogue.pooled
    for line in range(0, lines, 1 << shrink):
        upper, lower = sums + line * pitch * PANEL, sums + (line + 1) * pitch * PANEL
        for p in range(0, columns * shrink, 2):
            for c in range(p * PANEL, p * PANEL + width, LANES):
                best = maximum(load(upper + c), load(upper + (c + PANEL)))
                store(upper + c, maximum(best, maximum(load(lower + c), load(lower + (c + PANEL)))))
        pixel = output_pixel(epilogue, row, top + line >> shrink, left >> shrink)
        finish(epilogue, upper, PANEL << shrink, pixel, columns >> shrink, channel, width)
