"""Planning an LSTM or a GRU whose whole loop over time is one launch."""

from math import ceil

import numpy as np

from pydn.backends.cpu import bfloat16, convolution
from pydn.backends.cpu.arguments import GruLoop, Loop, LstmLoop, Packed
from pydn.backends.cpu.layout import View, aligned_empty
from pydn.backends.cpu.library import kernel_address
from pydn.backends.cpu.program import Launch, run
from pydn.backends.cpu.target import LANES
from pydn.backends.geometry import Array, Window
from pydn.backends.reference import Affine, GruRun, LstmRun

MAX_WEIGHTS = 1 << 22
"""Every thread reads them all at every step. For more, threads do better to share out the weights."""


def lstm(drives: Array, recurring: Affine, h: Array, c: Array, threads: int, half: bool) -> LstmRun:
    loop = _loop(drives, h, threads, half)
    cs = _starting_with(c, loop)

    def launch(kernel: str, loop: Loop, affine: Affine) -> None:
        packed, packing = _pack(affine, loop)
        run(threads, packing, _launch(kernel, LstmLoop(loop, cs, packed)))

    def backward(dy: Array) -> Array:
        launch("recurrence.lstm_gradient", _backwards(loop, dy), _turned(recurring))
        return drives

    launch("recurrence.lstm", loop, recurring)
    return LstmRun(loop.h, cs[-len(c) :].copy(), backward)


def gru(
    drives: Array, gates: Affine, candidate: Affine, h: Array, tanh: bool, threads: int, half: bool
) -> GruRun:
    loop = _loop(drives, h, threads, half)
    reset = aligned_empty(len(drives) * loop.units).reshape(-1, loop.units)

    def launch(kernel: str, loop: Loop, gates: Affine, candidate: Affine) -> None:
        for_gates, gates_packing = _pack(gates, loop)
        for_candidate, candidate_packing = _pack(candidate, loop)
        job = GruLoop(loop, reset, for_gates, for_candidate, tanh)
        run(threads, gates_packing, candidate_packing, _launch(kernel, job))

    def backward(dy: Array) -> Array:
        launch("recurrence.gru_gradient", _backwards(loop, dy), _turned(gates), _turned(candidate))
        return drives

    launch("recurrence.gru", loop, gates, candidate)
    return GruRun(loop.h, reset, backward)


def _loop(drives: Array, h: Array, threads: int, half: bool) -> Loop:
    streams, units = h.shape
    tile = kernel_address("tile.multiply_pairs") if half and units % 2 == 0 else 0
    loop = Loop(drives, None, None, len(drives) // streams, streams, units, ceil(streams / threads), tile)
    return loop._replace(h=_starting_with(h, loop))


def _starting_with(state: Array, loop: Loop) -> Array:
    """Room for a state before the first step and after each one, as rows."""
    states = aligned_empty((loop.steps + 1) * state.size).reshape(-1, loop.units)
    states[: loop.streams] = state
    return states


def _backwards(loop: Loop, dy: Array) -> Loop:
    return loop._replace(dy=np.ascontiguousarray(dy, np.float32))


def _turned(affine: Affine) -> Affine:
    return Affine(affine.matrix.T, None)


def _pack(affine: Affine, loop: Loop) -> tuple[Packed, Launch]:
    planner = bfloat16 if loop.tile else convolution
    filters = View.of(affine.matrix[:, :, None, None])
    return planner.pack(filters, Window.square(1), affine.matrix.shape[1], bias=affine.bias)


def _launch(kernel: str, job: LstmLoop | GruLoop) -> Launch:
    """The scratch holds two gradients, the pairs of up to four gates, and a vector that `clear` may add."""
    loop = job.loop
    scratch = 4 * loop.block * loop.units + LANES
    return Launch(kernel, job, ceil(loop.streams / loop.block), scratch)
