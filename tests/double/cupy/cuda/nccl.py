import ctypes
import os

import numpy as np

from cupy.machine import current

NCCL_SUM, NCCL_FLOAT32 = 0, 7

available = True


def get_unique_id():
    return os.urandom(128)


class NcclCommunicator:
    def __init__(self, ndev, identity, rank):
        from mpi4py import MPI

        self._mpi, world = MPI, MPI.COMM_WORLD
        assert (ndev, rank) == (world.size, world.rank) and set(world.allgather(identity)) == {identity}
        assert len(set(world.allgather(current.card))) == ndev, "Duplicate GPU detected"

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):  # noqa: N802
        assert (sendbuf, datatype, op, stream) == (recvbuf, NCCL_FLOAT32, NCCL_SUM, 0)
        values = np.ctypeslib.as_array((ctypes.c_float * count).from_address(recvbuf))
        self._mpi.COMM_WORLD.Allreduce(self._mpi.IN_PLACE, values)
