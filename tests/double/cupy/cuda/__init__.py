from contextlib import contextmanager
from ctypes import c_void_p
from types import SimpleNamespace

from cupy.building import runtime as _library
from cupy.machine import CUDARuntimeError, current, forbid_capture, machine


def _device_count():
    if not machine.cards:
        raise CUDARuntimeError(100, "cudaErrorNoDevice: no CUDA-capable device is detected")
    return machine.cards


driver = SimpleNamespace(CUDADriverError=CUDARuntimeError)
runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    memGetInfo=lambda: (machine.memory - machine.taken - machine.used, machine.memory),
    getDeviceCount=_device_count,
    getDeviceProperties=lambda device: {
        "name": b"Double",
        "totalGlobalMem": machine.memory,
        "major": machine.capability[0],
        "minor": machine.capability[1],
    },
)


class Device:
    def __init__(self, device=None):
        self.id = current.card if device is None else device
        self.pci_bus_id = f"0000:{self.id:02}:00.0"

    def use(self):
        if self.id >= machine.cards:
            raise CUDARuntimeError(101, "cudaErrorInvalidDevice: invalid device ordinal")
        current.card = self.id


class Stream:
    def __init__(self, *, non_blocking):
        self.ptr, self.is_captured = id(self), False
        self.kept = []  # the memory and the callbacks of its graphs, which last no longer than it does

    def __enter__(self):
        self._outer, current.stream = current.stream, self
        return self

    def __exit__(self, *exception):
        current.stream = self._outer

    def begin_capture(self):
        self.is_captured = True
        _library().begin_capture(c_void_p(self.ptr))

    def end_capture(self):
        self.is_captured = False
        return Graph(_library().end_capture(c_void_p(self.ptr)))


@contextmanager
def using_allocator(allocator):
    outer, current.allocator = current.allocator, allocator
    try:
        yield
    finally:
        current.allocator = outer


class Graph:
    def __init__(self, address):
        self._address = c_void_p(address)

    def launch(self):
        forbid_capture("a graph's launch")
        machine.launches.append("graph")
        _library().launch_graph(self._address)


def get_current_stream():
    return current.stream or SimpleNamespace(ptr=0)
