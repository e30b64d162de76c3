"""Planning batch normalisation: each pass over a tensor is a launch, with a little array code between."""

from math import ceil, gcd

import numpy as np

from pydn.backends.cpu.arguments import ACTIVATIONS, NO_TENSOR, Normalization, Tensor
from pydn.backends.cpu.layout import aligned_empty
from pydn.backends.cpu.program import Launch, run
from pydn.backends.geometry import Array
from pydn.backends.reference import NormTerms

_ITEM_VALUES = 32_768

IDENTITY = NormTerms(mean=0, gain=1, scale=1, bias=0)


class Normalizer:
    """The passes over one tensor, for one set of terms."""

    def __init__(
        self, x: Tensor, terms: NormTerms, activation: str, threads: int, dy: Tensor = NO_TENSOR
    ) -> None:
        self._count, self._threads = x.pixels, threads
        # A few adjoining pixels count as one where that fills the vectors.
        adjoining = x.stride == x.channels and dy.stride == dy.channels
        self._fold = gcd(x.pixels, 16 // gcd(16, x.channels)) if adjoining else 1
        x, dy = self._folded(x), self._folded(dy)
        pitch, pixels = ceil(x.channels / 16) * 16, max(_ITEM_VALUES // x.channels, 64)
        self._items = ceil(x.pixels / pixels)
        table = aligned_empty(6 * pitch).reshape(6, pitch)
        table[...] = 0
        self._terms = table[:, : x.channels].reshape(6, self._fold, -1)
        for row, term in zip(self._terms, terms, strict=False):
            row[...] = term
        self._job = Normalization(x, dy, NO_TENSOR, ACTIVATIONS[activation], table, None, pitch, pixels)

    def _folded(self, x: Tensor) -> Tensor:
        return Tensor(x.data, 1, 1, x.pixels // self._fold, x.channels * self._fold, x.stride * self._fold)

    def sums(self) -> Array:
        """Of the standardised values."""
        return self._sums("moment_sums")[0]

    def moments(self) -> tuple[Array, Array]:
        """The mean and unbiased variance of the standardised values."""
        total, squares = self._sums("moment_sums")
        return total / self._count, np.maximum(squares - total**2 / self._count, 0) / max(self._count - 1, 1)

    def forward(self, y: Array) -> Array:
        self._run("normalize", out=self._folded(Tensor.of(y)))
        return y

    def parameter_gradients(self, from_moments: bool) -> tuple[Array, Array]:
        """Of the scale and the bias. With `from_moments`, `backward` will account for them."""
        d_bias, d_scale = self._sums("gradient_sums").astype(np.float32)
        if from_moments:
            self._terms[4], self._terms[5] = d_bias / self._count, d_scale / max(self._count - 1, 1)
        return d_scale, d_bias

    def backward(self, dx: Array) -> Array:
        self._run("input_gradient", out=self._folded(Tensor.of(dx)))
        return dx

    def _sums(self, kernel: str) -> Array:
        sums = aligned_empty(self._items * 2 * self._job.pitch).reshape(self._items, 2, -1)
        sums[...] = 0
        self._run(kernel, sums=sums)
        return sums.sum(0, np.float64)[:, : self._job.x.channels].reshape(2, self._fold, -1).sum(1)

    def _run(self, kernel: str, **fields: Array) -> None:
        run(self._threads, Launch(f"normalization.{kernel}", self._job._replace(**fields), self._items))
