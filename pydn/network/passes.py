"""Walking the plain graph, forwards and backwards.

The network owns the gradients. A layer only returns those of its inputs, and they are summed here, so
no layer can overwrite what another consumer of the same output has contributed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pydn.backends.geometry import Array
from pydn.layers.base import INPUT, Backprop, Layer
from pydn.layers.context import Pass


class Tape:
    """One forward pass, with what the backward pass needs of it.

    `pass_for` gives each layer's pass: one with `gradients` is a layer that learns. No gradient goes back
    through a layer for which `blocks` is true, and none is computed that nothing will use. `earlier` has
    the outputs that the layers need of any before them.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        x: Array,
        pass_for: Callable[[Layer], Pass],
        *,
        blocks: Callable[[Layer], bool] = lambda layer: False,
        input_gradient: bool = False,
        earlier: Mapping[int, Array] = {},
    ) -> None:
        self.outputs: dict[int, Array] = {INPUT: x, **earlier}
        self._sum: Callable[[Array, Array], Array] = pass_for(layers[0]).backend.add
        self._backprops: list[tuple[Layer, Backprop]] = []
        self._wanted = {INPUT} if input_gradient else set()  # the outputs whose gradient leads somewhere
        for layer in layers:
            run = replace(pass_for(layer), propagates=not self._wanted.isdisjoint(layer.sources))
            self.outputs[layer.index], backprop = layer.forward(
                run, *(self.outputs[i] for i in layer.sources)
            )
            if (run.propagates or run.gradients is not None) and not blocks(layer):
                self._wanted.add(layer.index)
                self._backprops.append((layer, backprop))

    def backward(self, seeds: Sequence[tuple[int, Array]]) -> Array | None:
        """From gradients of some layers' outputs to the input's, if it was asked for. It can run once."""
        gradients: dict[int, Array] = {}

        def add(index: int, gradient: Array | None) -> None:
            if gradient is not None and index in self._wanted:
                gradients[index] = self._sum(gradients[index], gradient) if index in gradients else gradient

        for index, gradient in seeds:
            add(index, gradient)
        self.outputs.clear()  # so that each tensor is freed with the last closure that needs it
        while self._backprops:
            layer, backprop = self._backprops.pop()
            if layer.index in gradients:
                for source, gradient in zip(layer.sources, backprop(gradients.pop(layer.index)), strict=True):
                    add(source, gradient)
        return gradients.get(INPUT)
