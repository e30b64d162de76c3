"""An LSTM's loop over time: for each step, one product and one kernel for all the gates."""

from types import ModuleType

import numpy as np

from pydn.backends.cuda.blas import Blas, Matrices
from pydn.backends.cuda.launcher import Kernels
from pydn.backends.cuda.memory import dense
from pydn.backends.geometry import Array
from pydn.backends.reference import LstmRun


def lstm(
    xp: ModuleType,
    kernels: Kernels,
    blas: Blas,
    tf32: bool,
    drives: Array,
    matrix: Array,
    bias: Array,
    *state: Array,
) -> LstmRun:
    """`state` is h and c, as (streams, units)."""
    (streams, units), weights = state[0].shape, Matrices.stacked(dense(xp, matrix))
    gates = dense(xp, drives).reshape(-1, streams, 4 * units)
    h, c = (xp.empty((len(gates) + 1, streams, units), np.float32) for _ in state)
    h[0], c[0] = state
    for t in range(len(gates)):
        blas.product(
            Matrices.stacked(h[t]), weights.turned(), Matrices.stacked(gates[t]), tf32=tf32, adds=True
        )()
        kernels.lstm_cell(streams * units, gates[t], bias, units, c[t], c[t + 1], h[t + 1])()

    def backward(d_outputs: Array) -> Array:
        dy = dense(xp, d_outputs).reshape(-1, streams, units)
        dh, dc = (xp.zeros((streams, units), np.float32) for _ in state)
        for t in reversed(range(len(gates))):
            kernels.lstm_cell_gradient(streams * units, gates[t], units, c[t], c[t + 1], dy[t], dh, dc)()
            blas.product(Matrices.stacked(gates[t]), weights, Matrices.stacked(dh), tf32=tf32)()
        return gates.reshape(-1, 4 * units)

    return LstmRun(h.reshape(-1, units), c[-1].copy(), backward)
