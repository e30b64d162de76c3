"""Sums over all pixels, in stages: see kernels/normalization.cu."""

from collections.abc import Callable
from math import ceil
from types import ModuleType
from typing import Any

import numpy as np

from pydn.backends.cuda.launcher import CudaLaunch, Kernels
from pydn.backends.geometry import Array

_FIRST_RUN = 16  # the pixels that one thread adds up, unless that would take more than two further stages
_RUN = 64  # the parts that one thread adds up in a further stage


def summed(
    xp: ModuleType,
    kernels: Kernels,
    first_stage: Callable[..., CudaLaunch],
    pixels: int,
    threads: int,
    terms: int,
    *arguments: Any,
) -> Array:
    """(terms, threads) totals. The first stage has `threads` for each part, and each sums `terms`."""
    parts, columns = min(ceil(pixels / _FIRST_RUN), _RUN**2), terms * threads
    sums = xp.empty((parts, columns), np.float32)
    first_stage(parts * threads, sums, parts, *arguments)()
    while len(sums) > 1:
        fewer = xp.empty((ceil(len(sums) / _RUN), columns), np.float32)
        kernels.sum_parts(fewer.size, sums, len(sums), columns, fewer)()
        sums = fewer
    return sums.reshape(terms, threads)
