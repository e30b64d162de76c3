"""Projections that share an input, such as a recurrence's gates, made ready for many uses in one pass."""

from collections.abc import Callable, Sequence
from functools import cached_property

from pydn.backends.geometry import Array, Shape, Window, flatten, unflatten
from pydn.backends.reference import Affine
from pydn.layers.context import Pass
from pydn.layers.projections import Backward, Dense, Projection

BankBackward = Callable[[Sequence[Array]], Array]
"""From the gradients of all the outputs to that of the input, or None if the pass does not propagate."""


class Bank:
    """Any projections, one after another."""

    def __init__(self, run: Pass, projections: Sequence[Projection]) -> None:
        self.run = run
        self.projections = projections

    def forward(self, x: Array, time_steps: int = 1) -> tuple[Sequence[Array], BankBackward]:
        ys, backwards = zip(*(p.forward(self.run, x, time_steps) for p in self.projections), strict=True)

        def backward(dys: Sequence[Array]) -> Array:
            dxs = [backward(dy) for backward, dy in zip(backwards, dys, strict=True)]
            return sum(dxs) if self.run.propagates else None

        return ys, backward

    def learn(self) -> None:
        """After the last backward pass: add the gradients that were put off."""


class _Parts(list[Array]):
    """Views that remember what they are of, so that joining them again copies nothing."""

    def __init__(self, joined: Array, width: int) -> None:
        super().__init__(joined[..., start : start + width] for start in range(0, joined.shape[-1], width))
        self.joined = joined


class DenseBank(Bank):
    """Connected projections as one matrix. Its gradient is one product too, over all of its uses."""

    def __init__(self, run: Pass, projections: Sequence[Projection]) -> None:
        super().__init__(run, projections)
        # The matrix takes in the biases, and batch norm too where that is a fixed scale and bias.
        is_training = run.uses_batch_statistics or run.gradients is not None
        self.is_folded = not (projections[0].norm and is_training)
        self.matrix = run.xp.concatenate([p.weights.value for p in projections])
        self.bias = run.backend.zeros(len(self.matrix))
        if self.is_folded:
            terms = zip(*(p.folded(run.backend) for p in projections), strict=True)
            scale, self.bias = map(run.xp.concatenate, terms)
            if projections[0].norm:
                self.matrix *= scale[:, None]
        self._uses: list[tuple[Array, Array]] = []

    @property
    def affine(self) -> Affine:
        return Affine(self.matrix, self.bias)

    @cached_property
    def _product(self) -> Callable[[Array], Array]:
        return self.run.backend.affine(self.matrix, self.bias)

    @cached_property
    def _transposed_product(self) -> Callable[[Array], Array]:
        return self.run.backend.affine(self.matrix.T, self.run.backend.zeros(self.matrix.shape[1]))

    def forward(self, x: Array, time_steps: int = 1) -> tuple[Sequence[Array], BankBackward]:
        rows = flatten(x)
        ys: Sequence[Array] = self.parts(self._product(rows)[:, None, None])
        backwards: Sequence[Backward] = ()
        if not self.is_folded or self.projections[0].activation != "linear":
            finished = (self._finish(p, z, time_steps) for p, z in zip(self.projections, ys, strict=True))
            ys, backwards = zip(*finished, strict=True)

        def backward(dys: Sequence[Array]) -> Array:
            dzs = [back(dy) for back, dy in zip(backwards, dys, strict=True)] if backwards else dys
            dz = self.joined(dzs)[:, 0, 0]
            self.note_use(rows, dz)
            return unflatten(self._transposed_product(dz), Shape.of(x)) if self.run.propagates else None

        return ys, backward

    def note_use(self, rows: Array, dz: Array) -> None:
        """Inputs of the matrix, and the gradient of its products with them."""
        if self.run.gradients is not None:
            self._uses.append((rows, dz))

    def learn(self) -> None:
        if not self._uses:
            return
        run, uses, self._uses = self.run, self._uses, []
        x, dz = ((run.xp.concatenate(a) if a[1:] else a[0])[:, None, None] for a in zip(*uses, strict=True))
        d_matrix = run.backend.convolve_weight_gradient(x, dz, Window.square(1), 1)[:, :, 0, 0]
        for p, gradient in zip(self.projections, run.xp.split(d_matrix, len(self.projections)), strict=True):
            run.accumulate(p.weights, gradient.view)
        if self.is_folded:
            for p, gradient in zip(self.projections, self.parts(run.backend.channel_sums(dz)), strict=True):
                run.accumulate(p.bias, gradient.view)

    def parts(self, joined: Array) -> Sequence[Array]:
        """Each projection's share of the channels."""
        return _Parts(joined, self.projections[0].bias.size)

    def joined(self, parts: Sequence[Array]) -> Array:
        return parts.joined if isinstance(parts, _Parts) else self.run.backend.concatenate(parts)

    def _finish(self, projection: Projection, z: Array, time_steps: int) -> tuple[Array, Backward]:
        if self.is_folded:
            return self.run.activate(projection.activation, z)
        return projection.finish(self.run, z, time_steps)


def bank(run: Pass, projections: Sequence[Projection]) -> Bank:
    """The projections are alike, but for their values."""
    return (DenseBank if projections and isinstance(projections[0], Dense) else Bank)(run, projections)
