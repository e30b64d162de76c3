"""The shape of each operator's result, which is known and allowed before anything is allocated."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pydn.backends.geometry import Array, Axis, Window
from pydn.errors import PydnError
from pydn.files.text import excerpt
from pydn.models.importers.onnx.operators import ELEMENTWISE, REDUCING, VIEWING, reduced_axes, whole_numbers
from pydn.network.export.expressions import Dimensions

SUPPORTED = "pydn runs YOLOv5, v8, 11, 26 and X, and classifiers that are made of the same operators."
OTHER_TASKS = {
    "segment": "a mask head",
    "semantic": "a mask head",
    "pose": "a pose head",
    "obb": "a head of rotated boxes",
}
"""The heads that pydn does not have, by Ultralytics' names for their tasks."""


class Allowance:
    """A number of values that some work may make, so that a small file cannot ask for much memory."""

    def __init__(self, values: int, work: str) -> None:
        self.left = values
        self.work = work

    def spend(self, shape: Sequence[int]) -> None:
        """Count an array that is about to be made."""
        self.left -= math.prod(max(side, 1) for side in shape)
        if self.left < 0:
            fix = "If it is sound, export it with a batch of 1 and a smaller input."
            raise PydnError(f"{self.work} would take too much memory", fix=fix)


def unsupported(feature: str) -> PydnError:
    """The error for a sound model that pydn's layers cannot express."""
    return PydnError(f"this model has {feature}, which pydn cannot run", fix=SUPPORTED)


def other_task(task: str) -> PydnError:
    fix = "pydn finds upright boxes, and classifies whole images."
    return PydnError(f"this model has {OTHER_TASKS[task]}, which pydn cannot run", fix=fix)


def unknown_operator(operator: str) -> PydnError:
    return unsupported(f"the operator {operator if operator.isalnum() else excerpt(operator)}")


def result_shape(operator: str, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Dimensions:
    """Operands that hold data need only have a shape. Those that say what to do with it are arrays."""
    if operator in ELEMENTWISE:
        return np.broadcast_shapes(*(operand.shape for operand in operands if operand is not None))
    if operator in VIEWING:
        data, *others = operands
        return VIEWING[operator](np.broadcast_to(False, data.shape), *others, **attributes).shape
    if operator not in _SHAPES:
        raise unknown_operator(operator)
    shape = tuple(map(int, _SHAPES[operator](*operands, **attributes)))
    if min(shape, default=0) < 0:
        raise ValueError("a side is negative")
    return shape


def window_of(x: Array, kernel: Sequence[int], attributes: Mapping[str, Any]) -> Window:
    """The window of a convolution or a pooling, with ONNX's other ways to pad turned into plain padding."""
    if len(x.shape) != 4:
        raise unsupported("a convolution or a pooling that is not over an image")
    strides = attributes.get("strides", (1, 1))
    dilations = attributes.get("dilations", (1, 1))
    pads = attributes.get("pads", (0, 0, 0, 0))
    auto_pad = attributes.get("auto_pad", "NOTSET")
    axes = []
    for side, *terms in zip(x.shape[2:], kernel, strides, pads[:2], pads[2:], dilations, strict=True):
        size, stride, before, after, dilation = whole_numbers(terms)
        if min(size, stride, dilation) < 1 or min(before, after) < 0:
            raise ValueError("its window makes no sense")
        span = (size - 1) * dilation + 1
        if auto_pad.startswith("SAME"):
            total = max((side - 1) // stride * stride + span - side, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            after = total - before
        elif attributes.get("ceil_mode"):
            after += stride - 1
        axes.append(Axis(size, stride, before, after, dilation))
    return Window(*axes)


def _slid(x: Array, channels: int, window: Window) -> Dimensions:
    sides = [
        (side + axis.before + axis.after - (axis.size - 1) * axis.dilation - 1) // axis.stride + 1
        for side, axis in zip(x.shape[2:], window, strict=True)
    ]
    return (x.shape[0], channels, *sides)


def _convolved(x: Array, kernel: Array, bias: Array = None, **attributes: Any) -> Dimensions:
    filters, group_width, *sides = kernel.shape
    if group_width * attributes.get("group", 1) != x.shape[1]:
        raise ValueError("its weights do not fit its input")
    return _slid(x, filters, window_of(x, sides, attributes))


def _deconvolved(x: Array, kernel: Array, bias: Array = None, **attributes: Any) -> Dimensions:
    channels, filters, *sides = kernel.shape
    if channels != x.shape[1]:
        raise ValueError("its weights do not fit its input")
    axes = zip(x.shape[2:], window_of(x, sides, attributes), strict=True)
    grown = [(side - 1) * axis.stride + axis.size - axis.before - axis.after for side, axis in axes]
    return (x.shape[0], filters, *grown)


def _pooled(x: Array, **attributes: Any) -> Dimensions:
    return _slid(x, x.shape[1], window_of(x, attributes["kernel_shape"], attributes))


def _resized(x: Array, *others: Array, **attributes: Any) -> Dimensions:
    """The last input that is there holds the new sides as integers, or else the factors."""
    *_, last = (other for other in (attributes.get("scales", ()), *others) if np.size(other) > 1)
    last = np.asarray(last)
    if len(last) != len(x.shape):
        raise unsupported("a Resize of some axes only")
    return whole_numbers(last if last.dtype.kind == "i" else last * x.shape)


def _concatenated(*parts: Array, axis: int) -> Dimensions:
    sides = [list(part.shape) for part in parts]
    total = sum(own[axis] for own in sides)
    for own in sides:
        own[axis] = total
    if any(own != sides[0] for own in sides):
        raise ValueError("its inputs differ in shape")
    return tuple(sides[0])


def _gathered(x: Array, indices: Array, axis: int = 0) -> Dimensions:
    axis = range(len(x.shape))[axis]
    return (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def _multiplied(a: Array, b: Array) -> Dimensions:
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    return (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)


def _reduced(x: Array, axes: Any = None, keepdims: int = 1, **others: Any) -> Dimensions:
    gone = reduced_axes(x, axes)
    return tuple(
        1 if axis in gone else side for axis, side in enumerate(x.shape) if keepdims or axis not in gone
    )


def _tiled(x: Array, repeats: Array) -> Dimensions:
    return tuple(side * times for side, times in zip(x.shape, whole_numbers(repeats), strict=True))


def _same(x: Array, *others: Array, **attributes: Any) -> Dimensions:
    return x.shape


_SHAPES: dict[str, Callable[..., Dimensions]] = {
    **dict.fromkeys(REDUCING, _reduced),
    "AveragePool": _pooled,
    "BatchNormalization": _same,
    "Concat": _concatenated,
    "ConstantOfShape": lambda shape, value=0: whole_numbers(shape),
    "Conv": _convolved,
    "ConvTranspose": _deconvolved,
    "Expand": lambda x, shape: np.broadcast_shapes(x.shape, whole_numbers(shape)),
    "Gather": _gathered,
    "Gemm": lambda x, matrix, *bias, **attributes: (x.shape[0], matrix.shape[not attributes.get("transB")]),
    "GlobalAveragePool": lambda x: (*x.shape[:2], 1, 1),
    "MatMul": _multiplied,
    "MaxPool": _pooled,
    "Range": lambda start, limit, delta: (max(math.ceil((limit.item() - start.item()) / delta.item()), 0),),
    "Resize": _resized,
    "ScatterND": _same,
    "Softmax": _same,
    "Tile": _tiled,
    "Upsample": _resized,
}
