"""Work written in Python, which takes its turn among the kernels of the current stream."""

import ctypes

from cupy.building import runtime
from cupy.machine import current, is_capturing

_WORK = ctypes.CFUNCTYPE(None)


def enqueue(work):
    if not is_capturing():
        work()
        return
    callback = _WORK(work)
    current.stream.kept.append(callback)
    runtime().enqueue_callback(ctypes.c_void_p(current.stream.ptr), callback)
