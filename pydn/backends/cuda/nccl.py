"""Sums across GPUs, which NCCL sends from card to card."""

import importlib
from collections.abc import Callable
from typing import Any

from pydn.backends.geometry import Array
from pydn.backends.reference import Backend


def is_available() -> bool:
    return _nccl().available


def card_of(backend: Backend) -> str:
    """Unlike a card's number, its bus address is the same for every process on the host."""
    return backend.xp.cuda.Device().pci_bus_id


def connect(
    backend: Backend, rank: int, size: int, from_leader: Callable[[Any], Any]
) -> Callable[[Array], None]:
    """A function that replaces a float32 array by the sum of every rank's."""
    nccl = _nccl()
    communicator = nccl.NcclCommunicator(size, from_leader(None if rank else nccl.get_unique_id()), rank)

    def add(values: Array) -> None:
        address, stream = values.data.ptr, backend.xp.cuda.get_current_stream()
        communicator.allReduce(address, address, values.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, stream.ptr)

    return add


def _nccl() -> Any:
    return importlib.import_module("cupy.cuda.nccl")
