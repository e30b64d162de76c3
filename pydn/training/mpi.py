"""A team of MPI ranks. Gradients go through NCCL if every rank has a GPU of its own, and else through MPI."""

import atexit
import logging
import os
from collections.abc import Callable, Sequence
from typing import Any

from pydn.backends.cores import usable_cores
from pydn.backends.geometry import Array, parts_like
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.network.team import Item, Team

log = logging.getLogger(__name__)

_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")  # Open MPI's; MPICH's, Intel MPI's and Slurm's PMI-2
_SLURM_SIZE = "SLURM_STEP_NUM_TASKS"  # PMIx has none of its own. Under mpiexec, this one counts its daemons


def launched_ranks() -> int:
    """How many processes a launcher such as mpiexec has started, this one among them."""
    names = (*_SIZE_VARIABLES, _SLURM_SIZE) if "PMIX_RANK" in os.environ else _SIZE_VARIABLES
    sizes = (os.environ.get(name, "") for name in names)
    return next((int(size) for size in sizes if size.isdecimal()), 1)


class MpiTeam(Team):
    """The ranks of one MPI job. One that exits without `finish` ends them all, lest they wait for ever."""

    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            cause = f"several ranks need mpi4py and MPI ({str(error).splitlines()[0]})"
            raise PydnError(cause, fix="Install pydn's mpi extra, and Open MPI or MPICH.") from error
        self._mpi, self._world = MPI, MPI.COMM_WORLD
        self.rank, self.size = self._world.rank, self._world.size
        if self.size != launched_ranks():
            cause = f"{launched_ranks()} processes were started, but MPI joins only {self.size}"
            raise PydnError(cause, fix="Use the mpiexec of the MPI library that mpi4py loads.")
        atexit.register(self._abort)
        self._host = self._world.Split_type(MPI.COMM_TYPE_SHARED)
        self.local_rank, self.local_size = self._host.rank, self._host.size
        self.threads = self._share_of_cores()
        self._add: Callable[[Array], None] | None = None

    def finish(self) -> None:
        self._world.Barrier()
        atexit.unregister(self._abort)

    def _abort(self) -> None:
        self._world.Abort(1)

    def gather(self, item: Item) -> list[Item]:
        return self._world.allgather(item)

    def to_leader(self, item: Item) -> list[Item]:
        return self._world.gather(item) or []

    def from_leader(self, item: object) -> Any:
        return self._world.bcast(item)

    def add_up(self, backend: Backend, arrays: Sequence[Array]) -> Sequence[Array]:
        """Sum arrays over the ranks. They go as one message, so that the latency is paid once."""
        self._add = self._add or self._connected(backend)
        joined = backend.xp.concatenate([array.ravel() for array in arrays])
        self._add(joined)
        return parts_like(joined, arrays)

    def _connected(self, backend: Backend) -> Callable[[Array], None]:
        """Choose the function that sums an array over the ranks, in place."""

        def through_host(values: Array) -> None:
            host = backend.to_host(values)
            self._world.Allreduce(self._mpi.IN_PLACE, host)
            if host is not values:
                values[...] = backend.array(host)

        if set(self.gather(backend.name)) != {"cuda"}:
            return through_host
        from pydn.backends.cuda import nccl

        cards = self._host.allgather(nccl.card_of(backend))
        if all(self.gather(nccl.is_available() and len(set(cards)) == len(cards))):
            return nccl.connect(backend, self.rank, self.size, self.from_leader)
        log.warning("Gradients go through the host: NCCL is not installed, or ranks share a GPU.")
        return through_host

    def _share_of_cores(self) -> int:
        """The threads for this rank. Ranks that are not bound to cores of their own must divide them."""
        if "PYDN_THREADS" in os.environ:
            return usable_cores()
        own: set[Any] = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {"all"}
        sharing = sum(bool(own & other) for other in self._host.allgather(own))
        return max(usable_cores() // sharing, 1)
