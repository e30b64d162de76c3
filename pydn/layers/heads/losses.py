"""The losses of all a network's heads, for one mini-batch."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from pydn.backends.geometry import Array
from pydn.layers.context import Pass
from pydn.layers.heads.assignment import aligned_losses, is_aligned
from pydn.layers.heads.base import Head, Loss


def losses_of(
    run: Pass, outputs: Mapping[int, Array], truths: Mapping[Head, NDArray[Any]]
) -> dict[Head, Loss]:
    """`outputs` are the layers', by index. Task-aligned heads learn together, and any other on its own."""
    aligned = {head: outputs[head.sources[0]] for head in truths if is_aligned(head)}
    losses: dict[Head, Loss] = {
        head: head.loss(run, outputs[head.sources[0]], outputs[head.index], truth)
        for head, truth in truths.items()
        if head not in aligned
    }
    if aligned:
        losses.update(aligned_losses(run, aligned, truths[next(iter(aligned))]).items())
    return losses
