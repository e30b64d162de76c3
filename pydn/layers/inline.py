"""The earliest cfgs held their own weights, as lists of numbers."""

import numpy as np

from pydn.formats.keys import Keyed, reals
from pydn.layers.projections import Projection


class InlineValues(Keyed):
    weights_: tuple[float, ...] | None = reals(
        None, "Initial weights, as the earliest cfgs list them: input by input in a connected layer."
    )
    biases_: tuple[float, ...] | None = reals(None, "Initial biases, likewise.")

    def start_from_inline_values(self, projection: Projection, *, transposed: bool = False) -> None:
        for key, values, parameter in (
            ("weights", self.weights_, projection.weights),
            ("biases", self.biases_, projection.bias),
        ):
            if values is None:
                continue
            if len(values) != parameter.size:
                cause = f"{key} lists {len(values)} values, but the layer has {parameter.size}"
                raise self.section.error(cause, key=key)
            parameter.given = np.reshape(
                np.array(values, np.float32), parameter.shape, "F" if transposed else "C"
            )
