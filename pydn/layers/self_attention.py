"""Multi-head self-attention over the pixels of a map (Vaswani et al., 2017)."""

from collections.abc import Sequence

from pydn.backends.geometry import Array, Shape
from pydn.backends.ops import Attend, Node
from pydn.formats.keys import REQUIRED, integer, integers, real
from pydn.layers.base import Backprop, Layer
from pydn.layers.context import Lowering, Pass


class SelfAttention(Layer):
    """y = softmax(scale·q·kᵀ)·v: each pixel takes a mean of all pixels' values, by how their keys suit it.

    pydn's own. It has no weights: convolutions before it make the queries, the keys and the values.
    """

    sections = ("self_attention",)

    layers: tuple[int, ...] = integers(REQUIRED, "The sources of the queries, the keys and the values.")
    heads: int = integer(
        1, "Each source's channels are split into this many parts that attend apart.", least=1
    )
    scale: float | None = real(None, "Multiplies q·kᵀ, if not 1/√(the channels of one part of a key).")

    @property
    def sources(self) -> tuple[int, ...]:
        if len(self.layers) != 3:
            cause = f"{self} needs three layers, for its queries, keys and values, not {len(self.layers)}"
            raise self.section.error(cause, key="layers")
        return tuple(self.resolve("layers", reference) for reference in self.layers)

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        for shape in inputs:
            if shape.channels % self.heads:
                cause = f"{self} cannot split {shape.channels} channels among {self.heads} heads"
                raise self.section.error(cause, key="heads")
        key_channels = inputs[1].channels // self.heads
        self._op = Attend(self.heads, key_channels**-0.5 if self.scale is None else self.scale)

    def output_shape(self, *inputs: Shape) -> Shape:
        queries, keys, values = inputs
        if queries != keys:
            raise self.mismatch(f"needs queries and keys of one shape, not {queries} and {keys}")
        if values.sides != keys.sides:
            raise self.mismatch(f"needs a value for each key, not {values} for {keys}")
        return values

    def forward(self, run: Pass, *inputs: Array) -> tuple[Array, Backprop]:
        op = self._op
        queries, keys, values = map(op.by_head, inputs)
        shares = op.shares(run.backend, queries, keys)
        y = shares @ values

        def backprop(dy: Array) -> list[Array]:
            dy = op.by_head(dy)
            d_values = shares.swapaxes(2, 3) @ dy
            # Through the softmax, d_products = shares·(d_shares − Σ d_shares·shares), and that sum is dy·y.
            d_products = dy @ values.swapaxes(2, 3)
            d_products -= (dy * y).sum(-1, keepdims=True)
            d_products *= shares
            d_queries = op.scale * (d_products @ keys)
            d_keys = op.scale * (d_products.swapaxes(2, 3) @ queries)
            return [op.as_map(gradient, inputs[0]) for gradient in (d_queries, d_keys, d_values)]

        return op.as_map(y, inputs[0]), backprop

    def lower(self, lowering: Lowering, *inputs: Node) -> Node:
        return Node(self._op, inputs, inputs[2].shape)

    def multiply_adds(self, *inputs: Shape) -> int:
        _, keys, values = inputs
        return (keys.height * keys.width) ** 2 * (keys.channels + values.channels)

    def summary(self) -> str:
        return f"{' '.join(map(str, self.sources))}, heads {self.heads}"
