"""Sparing a 1x1 convolution the pixels that an upsampling has only repeated.

A detector's neck joins an upsampled map a to a finer one b, and mixes their channels. Mixing commutes with
repeating, so W·[up(a), b] = up(W₁·a) + W₂·b, where the first product has a quarter of the pixels.
"""

from dataclasses import replace

from pydn.backends.geometry import Window
from pydn.backends.ops import Concatenate, Convolve, Filters, Node, Repeat
from pydn.backends.reference import Backend


def mix_before_repeating(node: Node, backend: Backend) -> None:
    """Rewrite the node in place, if it is such a convolution."""
    op = node.op
    if type(op) is not Convolve or op.window != Window.square(1) or op.pooled or len(node.inputs) > 1:
        return
    (joined,) = node.inputs
    weights, scale, bias = op.filters.weights, op.filters.scale, op.filters.bias
    if not isinstance(joined.op, Concatenate) or len(joined.inputs) != 2:
        return
    repeated, fine = joined.inputs
    if not isinstance(repeated.op, Repeat) or weights.shape[1] < joined.shape.channels:
        return

    (coarse,) = repeated.inputs
    parts = weights[:, : coarse.shape.channels], weights[:, coarse.shape.channels :]
    for_coarse, for_fine = map(backend.xp.ascontiguousarray, parts)
    mixing = Convolve(Filters(for_coarse, scale, backend.zeros(len(weights))), op.window)
    mixed = Node(mixing, (coarse,), coarse.shape.with_channels(len(weights)), node.origin)
    node.op = replace(op, filters=Filters(for_fine, scale, bias), activation="linear", after=op.activation)
    node.inputs = fine, Node(repeated.op, (mixed,), node.shape, repeated.origin)
