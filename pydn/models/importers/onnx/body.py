"""From the expressions before a model's heads to blocks, in darknet's own sections wherever they suffice."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pydn.backends.geometry import Axis, Shape
from pydn.models.importers.imported import HostArray
from pydn.models.importers.onnx.blocks import Block, convolution, scaled
from pydn.models.importers.onnx.channels import Channels, moved_channels, routed, spread_kernel
from pydn.models.importers.onnx.curves import Curve, curve_of
from pydn.models.importers.onnx.operators import ELEMENTWISE, MOVING, reduced_axes
from pydn.models.importers.onnx.shapes import unknown_operator, unsupported, window_of
from pydn.models.importers.onnx.tracing import Trace
from pydn.network.export.expressions import Expression
from pydn.network.plan import in_order

# For each way to place a resized pixel, the ways to round with which a whole factor repeats each pixel.
_REPEATING = {
    "asymmetric": ("floor",),
    "tf_half_pixel_for_nn": ("floor",),
    "half_pixel": ("round_prefer_floor", "round_prefer_ceil"),
    "pytorch_half_pixel": ("round_prefer_floor", "round_prefer_ceil"),
}


class Body:
    """Gives the block for an expression, whose values for one image are that block's in darknet's order."""

    def __init__(self, traced: Trace, image: Block) -> None:
        """`image` is the block that gives the model the input that it expects."""
        self.allowance = traced.allowance
        self._blocks = {traced.image: image}
        self._curves: dict[Expression, Curve] = {}
        self._routes: dict[Channels, Block] = {}

    def translate(self, results: Sequence[Expression]) -> list[Block]:
        """The blocks of some expressions. Moves and curves wait until a layer takes them, as a whole."""
        for expression in in_order(results):
            if expression.kind in MOVING or expression in self._blocks:
                continue
            if curve := curve_of(expression, self._curves):
                self.block(curve.source)
                self._curves[expression] = curve
            elif expression.kind in _TRANSLATORS:
                translator = _TRANSLATORS[expression.kind]
                self._keep(expression, translator(self, expression, *expression.operands))
            else:
                raise unknown_operator(expression.kind)
        return [self.block(result) for result in results]

    def block(self, expression: Expression) -> Block:
        """The block of an expression that `translate` has passed. It must be a map, or a row of values."""
        if expression in self._blocks:
            return self._blocks[expression]
        if curve := self._curves.get(expression):
            return self._keep(expression, curve.applied(self.block(curve.source)))
        shape = shape_of(expression)
        block = self.route(self.channels(expression, shape.channels))
        if block.shape != shape:
            raise unsupported("a reshaping that moves pixels")
        return self._keep(expression, block)

    def channels(self, expression: Expression, count: int) -> Channels:
        return moved_channels(expression, count, self.block)

    def route(self, channels: Channels) -> Block:
        """One block for these channels, however many expressions they are."""
        if channels not in self._routes:
            self._routes[channels] = routed(channels, self.allowance)
        return self._routes[channels]

    def _keep(self, expression: Expression, block: Block) -> Block:
        for array in block.arrays:
            self.allowance.spend(array.shape)
        self._blocks[expression] = block
        return block


def shape_of(expression: Expression) -> Shape:
    """The shape of one image's part of a map, or of a row of values."""
    match expression.shape:
        case (_, channels, height, width):
            return Shape(height, width, channels)
        case (_, channels) | (_, channels, 1) | (_, 1, channels):
            return Shape(1, 1, channels)
    raise unsupported("arithmetic among its layers on a tensor that is not a map")


def before_reshaping(x: Expression) -> Expression:
    """The earliest expression that has the same values for each image, in the same order."""
    while x.kind in ("Flatten", "Reshape", "Squeeze", "Unsqueeze") and x.inputs[0].shape[0] == x.shape[0]:
        x = x.inputs[0]
    return x


def _bias(bias: Any, filters: int) -> HostArray:
    return np.zeros(filters, np.float32) if bias is None else np.broadcast_to(np.ravel(bias), filters)


def _covers_map(y: Expression, x: Expression, kernel: Sequence[int]) -> bool:
    """Whether a window has only one place, in which it is the whole of its input."""
    is_plain = all(axis.before == 0 and axis.dilation == 1 for axis in window_of(x, kernel, y.attributes))
    return is_plain and tuple(kernel) == x.shape[2:] and y.shape[2:] == (1, 1)


def _square_axis(y: Expression, x: Expression, kernel: Sequence[int]) -> Axis:
    """The one axis that a window has both down and across."""
    down, across = window_of(x, kernel, y.attributes)
    if down != across:
        raise unsupported(f"a {y.kind} whose window, stride or padding is not square")
    return down


def _convolution(body: Body, y: Expression, x: Expression, kernel: HostArray, bias: Any = None) -> Block:
    if kernel.shape[1] == x.shape[1] and _covers_map(y, x, kernel.shape[2:]):
        return _connected(body.block(x), kernel.reshape(len(kernel), -1), _bias(bias, len(kernel)))
    size, stride, before, after, dilation = _square_axis(y, x, kernel.shape[2:])
    if before != after or (dilation > 1 and 2 * before != (size - 1) * dilation):
        raise unsupported("a Conv with uneven padding")
    channels = body.channels(x, x.shape[1]) if x.kind in MOVING else None
    if channels and channels.step > 1 and dilation == 1:
        source, kernel = spread_kernel(channels, kernel, body.allowance)
        size, stride, before = (term * channels.step for term in (size, stride, before))
    else:
        source = body.route(channels) if channels else body.block(x)
    if source.shape.sides != tuple(side * (channels.step if channels else 1) for side in x.shape[2:]):
        raise unsupported("a reshaping that moves pixels")

    keys = {"stride": stride, **({"dilation": dilation} if dilation > 1 else {})}
    keys |= {"pad": 1} if before == size // 2 * dilation else {"padding": before}
    return convolution(source, shape_of(y), kernel, _bias(bias, len(kernel)), **keys)


def _deconvolution(body: Body, y: Expression, x: Expression, kernel: HostArray, bias: Any = None) -> Block:
    size, stride, before, after, dilation = _square_axis(y, x, kernel.shape[2:])
    attributes = y.attributes
    is_grown = any(attributes.get("output_padding", ())) or "output_shape" in attributes
    if is_grown or before != after or dilation > 1 or attributes.get("group", 1) > 1:
        raise unsupported("a ConvTranspose with groups, dilation or uneven padding")
    filters = kernel.shape[1]
    keys = {"filters": filters, "size": size, "stride": stride, "padding": before, "activation": "linear"}
    return Block("deconvolutional", shape_of(y), keys, body.block(x), arrays=[_bias(bias, filters), kernel])


def _product(body: Body, y: Expression, x: Any, matrix: Any, bias: Any = None) -> Block:
    """A Gemm or a MatMul of weights."""
    attributes = y.attributes
    if isinstance(matrix, Expression) or len(x.shape) != 2 or matrix.ndim != 2 or attributes.get("transA"):
        raise unsupported(f"a {y.kind} that is neither attention nor a fully connected layer")
    weights = (matrix if attributes.get("transB") else matrix.T) * attributes.get("alpha", 1.0)
    biases = _bias(bias, len(weights)) * attributes.get("beta", 1.0)
    if weights.shape[1] != x.shape[1]:
        raise ValueError("the weights do not fit the input")
    return _connected(body.block(before_reshaping(x)), weights, biases)


def _connected(x: Block, weights: HostArray, biases: HostArray) -> Block:
    """After pooling this is a convolution, so that the network takes any size of image."""
    shape = Shape(1, 1, len(weights))
    if x.shape.sides == (1, 1):
        return convolution(x, shape, weights[:, :, None, None], biases)
    return Block(
        "connected", shape, {"output": len(weights), "activation": "linear"}, x, arrays=[biases, weights]
    )


def _window_pool(body: Body, y: Expression, x: Expression) -> Block:
    is_mean = y.kind == "AveragePool"
    if is_mean and _covers_map(y, x, y.attributes["kernel_shape"]):
        return _global_mean(body, y, x)
    size, stride, before, after, dilation = _square_axis(y, x, y.attributes["kernel_shape"])
    counts_padding = is_mean and after > 0 and y.attributes.get("count_include_pad")
    if before != (before + after) // 2 or dilation > 1 or counts_padding:
        raise unsupported(f"a {y.kind} that is dilated, or padded otherwise than darknet's")
    keys = {
        "size": size,
        "stride": stride,
        **({} if before + after == size - 1 else {"padding": before + after}),
    }
    return Block("local_avgpool" if is_mean else "maxpool", shape_of(y), keys, body.block(x))


def _global_mean(body: Body, y: Expression, x: Expression, axes: Any = None) -> Block:
    if y.kind == "ReduceMean" and reduced_axes(x, y.attributes.get("axes", axes)) != (2, 3):
        raise unsupported("a ReduceMean that is not over the pixels")
    return Block("avgpool", shape_of(y), previous=body.block(x))


def _upsampling(body: Body, y: Expression, x: Expression, *sizes: Any) -> Block:
    attributes = y.attributes
    is_old = y.kind == "Upsample" or len(sizes) == 1  # before opset 11, which brought these attributes
    placing = attributes.get("coordinate_transformation_mode", "half_pixel")
    rounding = attributes.get("nearest_mode", "round_prefer_floor")
    repeats = attributes.get("mode", "nearest") == "nearest" and (
        is_old or rounding in _REPEATING.get(placing, ())
    )
    factor = y.shape[-1] // x.shape[-1]
    if not repeats or y.shape != (*x.shape[:2], *(side * factor for side in x.shape[2:])):
        raise unsupported("a Resize that does more than repeat each pixel")
    return Block("upsample", shape_of(y), {"stride": factor}, body.block(x))


def _reorg(body: Body, y: Expression, x: Expression) -> Block:
    return Block("reorg", shape_of(y), y.attributes, body.block(x))


def _batch_norm(body: Body, y: Expression, x: Expression, *terms: HostArray) -> Block:
    gain, bias, mean, variance = (term.reshape(x.shape[1]) for term in terms)
    scale = gain / np.sqrt(variance + y.attributes.get("epsilon", 1e-5))
    return scaled(body.block(x), scale, bias - mean * scale)


def _arithmetic(body: Body, y: Expression, left: Any, right: Any) -> Block:
    """A sum or a product of two tensors, or any arithmetic with a number for each channel."""
    if len(y.inputs) == 1:
        return _with_constant(body, y)
    # The deeper block will be the last layer, so it needs no route.
    earlier, later = sorted(map(body.block, y.inputs), key=lambda block: block.depth)
    shape = shape_of(y)
    if left.shape == right.shape and y.kind == "Add":
        return Block("shortcut", shape, {"activation": "linear"}, later, {"from": [earlier]})
    if left.shape == right.shape and y.kind == "Mul":
        return Block("sam", shape, {}, later, {"from": [earlier]})
    factor, features = sorted((earlier, later), key=lambda block: block.shape.size)
    if y.kind == "Mul" and features.shape == shape and len(left.shape) == len(right.shape):
        if factor.shape == Shape(1, 1, shape.channels):
            return Block("scale_channels", shape, {}, factor, {"from": [features]})
        if factor.shape == shape.with_channels(1):
            return Block("scale_channels", shape, {"scale_wh": 1}, factor, {"from": [features]})
    raise unsupported(f"a {y.kind} of two tensors of the shapes {left.shape} and {right.shape}")


def _with_constant(body: Body, y: Expression) -> Block:
    (x,) = y.inputs
    channels = shape_of(x).channels
    per_channel = (1, channels, 1, 1)[: len(x.shape)]
    shapes = [operand.shape for operand in y.operands if isinstance(operand, np.ndarray)]
    is_per_channel = y.shape == x.shape and np.broadcast_shapes(per_channel, *shapes) == per_channel
    if not is_per_channel or (y.kind == "Div" and y.operands[1] is x):
        raise unsupported(f"a {y.kind} with a constant that is not one number for each channel")

    def at(value: float) -> HostArray:
        operands = [np.full(per_channel, value) if operand is x else operand for operand in y.operands]
        return ELEMENTWISE[y.kind](*operands).ravel()

    return scaled(body.block(x), (at(1.0) - at(0.0)).astype(np.float32), at(0.0).astype(np.float32))


def _attention(body: Body, y: Expression, *operands: Expression) -> Block:
    parts = [body.route(body.channels(x, math.prod(x.shape[1:3]))) for x in operands]
    keys = {"heads": y.shape[1], "scale": f"{y.attributes['scale']:.8g}"}
    return Block("self_attention", parts[-1].shape, keys, references={"layers": parts})


_TRANSLATORS: dict[str, Callable[..., Block]] = {
    **dict.fromkeys(("Add", "Div", "Mul", "Sub"), _arithmetic),
    "Attention": _attention,
    "AveragePool": _window_pool,
    "BatchNormalization": _batch_norm,
    "Conv": _convolution,
    "ConvTranspose": _deconvolution,
    "Gemm": _product,
    "GlobalAveragePool": _global_mean,
    "MatMul": _product,
    "MaxPool": _window_pool,
    "ReduceMean": _global_mean,
    "Reorg": _reorg,
    "Resize": _upsampling,
    "Upsample": _upsampling,
}
