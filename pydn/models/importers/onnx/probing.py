"""Running what follows a detector's last convolutions on made-up values, and reading the results."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from pydn.backends.geometry import Array
from pydn.models.importers.onnx.operators import OPERATORS
from pydn.models.importers.onnx.shapes import Allowance, unsupported
from pydn.models.importers.onnx.tracing import Trace, evaluate, sources
from pydn.network.export.expressions import Expression

_MOST_MAPS = 24
_MOST_VALUES = 2**25  # in one image's maps and results, of which several copies are kept
_MOST_RESULTS = 6  # that are tried. With built-in NMS, a batch repeats the same few
_SPREAD = 1.5  # of the made-up values: enough to bend a logistic, and not to flatten it


class Columns(NamedTuple):
    """One of a model's results, as a matrix with a row for each prediction."""

    result: int
    is_transposed: bool

    def of(self, results: Sequence[Array]) -> Array:
        matrix = results[self.result]
        return matrix.T if self.is_transposed else matrix


class Table(NamedTuple):
    """A way to read the results: four columns of a box, perhaps an objectness, then the classes."""

    parts: tuple[Columns, ...]

    def of(self, results: Sequence[Array]) -> Array:
        return np.hstack([part.of(results) for part in self.parts])


class Probe:
    """The end of a detector, as a function of its maps: the outputs of its last convolutions."""

    def __init__(self, traced: Trace) -> None:
        self.results = traced.results
        self.maps = sources(self.results, OPERATORS)
        if len(self.maps) > _MOST_MAPS or any(len(one.shape) != 4 for one in self.maps):
            raise unsupported("outputs that are neither a detector's nor a classifier's")
        allowance = Allowance(_MOST_VALUES, "telling this model's head")
        for tensor in (*self.maps, *self.results):
            allowance.spend(tensor.shape[1:] if len(tensor.shape) > 2 else tensor.shape)
        self._random = np.random.default_rng(0)
        self.values = {one: self._made_up(one) for one in self.maps}

    @cached_property
    def outcome(self) -> list[Array]:
        """One image's results for the made-up values."""
        return self._run(self.values)

    @cached_property
    def at_zero(self) -> list[Array]:
        return self._run({one: np.zeros_like(values) for one, values in self.values.items()})

    @cached_property
    def at_one(self) -> list[Array]:
        return self._run({one: np.ones_like(values) for one, values in self.values.items()})

    @cached_property
    def reaches(self) -> dict[Expression, list[Array]]:
        """For each map, where in each result it makes a difference."""
        reaches = {}
        for one in self.maps:
            changed = self._run({**self.values, one: self._made_up(one)})
            reaches[one] = [new != old for new, old in zip(changed, self.outcome, strict=True)]
        return reaches

    def tables(self) -> Iterator[Table]:
        """Each way in which one result, or one of boxes and one of scores, could be the predictions."""
        numbers = [number for number, result in enumerate(self.outcome) if result.ndim == 2][:_MOST_RESULTS]
        matrices = [Columns(*way) for way in product(numbers, (False, True))]
        shapes = {columns: columns.of(self.outcome).shape for columns in matrices}
        yield from (Table((columns,)) for columns in matrices if shapes[columns][1] > 4)
        for boxes, scores in permutations(matrices, 2):
            if boxes.result != scores.result and shapes[boxes] == (shapes[scores][0], 4):
                yield Table((boxes, scores))

    def _made_up(self, one: Expression) -> Array:
        return self._random.standard_normal(one.shape[1:], np.float32) * _SPREAD

    def _run(self, values: dict[Expression, Array]) -> list[Array]:
        """Before a built-in NMS, one image's results may have been taken out of the batch already."""
        given = {one: np.broadcast_to(own, one.shape) for one, own in values.items()}
        return [result[0].copy() if result.ndim > 2 else result for result in evaluate(self.results, given)]
