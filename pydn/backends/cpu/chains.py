"""Fusing a depthwise convolution with the pointwise ones that follow it.

A thread takes some lines through all of them while they are in its cache, and waits for the others only once.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pydn.backends.cpu.arguments import Chain, ConvolutionJob
from pydn.backends.cpu.convolution import pays_for_its_weights, pointwise_scratch
from pydn.backends.cpu.layout import View, address_of, words_of
from pydn.backends.cpu.library import kernel_address
from pydn.backends.cpu.program import Launch
from pydn.backends.geometry import Window
from pydn.backends.ops import Convolve
from pydn.backends.reference import Op


def chain_times(ops: Sequence[Op | None]) -> Iterator[int]:
    """Pointwise convolutions after a depthwise one count as at its time, so that they can join its chain."""
    time, is_open = 0, False
    for index, op in enumerate(ops):
        if not (is_open and isinstance(op, Convolve) and op.window == Window.square(1)):
            time, is_open = index, isinstance(op, Convolve) and op.filters.weights.shape[1] == 1
        yield time


def chained(launches: Sequence[Launch]) -> Iterator[Launch]:
    links: list[Launch] = []
    for launch in launches:
        if links and not _continues(links, launch):
            yield _joined(links)
            links = []
        links.append(launch)
    yield _joined(links)


def _continues(links: Sequence[Launch], launch: Launch) -> bool:
    if not (links[0].kernel.startswith("depthwise.") and launch.kernel == "direct.pointwise"):
        return False
    job = _job(launch)
    follows = _place(job.x.data) == _place(_job(links[-1]).epilogue.y.data)
    if not (follows and pays_for_its_weights(_lines_per_item(links[0]) * job.grid.width, job.packed)):
        return False
    # Another thread may still need what this one would overwrite.
    used = (one for link in map(_job, links) for one in (link.x, link.epilogue.residual, link.epilogue.y))
    return not any(one.channels and np.may_share_memory(one.data, job.epilogue.y.data) for one in used)


def _joined(links: Sequence[Launch]) -> Launch:
    first, *others = links
    if not others:
        return first
    lines = _lines_per_item(first)
    jobs = [_job(first), *(job._replace(block=lines * job.grid.width, parts=1) for job in map(_job, others))]
    records = [words_of(job)[0] for job in jobs]
    table = np.column_stack([[kernel_address(link.kernel) for link in links], list(map(address_of, records))])
    scratch = max(first.scratch, *map(pointwise_scratch, jobs[1:]))
    return Launch("runner.chain", Chain(table, len(links)), first.items, scratch, keeps=(jobs, records))


def _lines_per_item(depthwise: Launch) -> int:
    """0 unless the items are equal runs of lines. The general kernel starts afresh in each row."""
    job = _job(depthwise)
    is_even = depthwise.kernel.endswith("3x3") or job.grid.rows == 1 or job.grid.height % job.block == 0
    return job.block * is_even


def _job(launch: Launch) -> ConvolutionJob:
    assert isinstance(launch.arguments, ConvolutionJob)
    return launch.arguments


def _place(array: np.ndarray) -> View:
    """The same for a tensor whose pixels are folded."""
    lines = array.reshape(*array.shape[:2], -1) if array.flags.c_contiguous else array
    return View.of(lines)._replace(data=address_of(array))
