"""Bilinear interpolation of an image of bytes, into floats from 0 to 1."""

from pydn.backends.cpu.arguments import Interpolation, Pointer
from pydn.backends.cpu.kernels.simd import load_bytes, store
from pydn.backends.cpu.target import LANES


def interpolate(job: Interpolation, item: int, line: Pointer) -> None:
    """The one item is the whole image. Scratch: the input's line at the height of an output line."""
    rows, columns = job.rows, job.columns
    for y in range(rows.outputs):
        upper = job.address + rows.before[y] * job.line_step
        lower = job.address + rows.after[y] * job.line_step
        for i in range(0, job.span, LANES):
            above, below = load_bytes(upper + i, job.span - i), load_bytes(lower + i, job.span - i)
            store(line + i, (above + rows.weight[y] * (below - above)) / 255)
        target = job.target + y * columns.outputs
        for i in range(columns.outputs):  # one at a time is faster than a gather
            left, right = line[columns.before[i]], line[columns.after[i]]
            target[i] = left + columns.weight[i] * (right - left)
