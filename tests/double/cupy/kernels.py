"""`RawModule`: CUDA source, built for the host."""

import ctypes
import re
from functools import cache

import numpy as np

from cupy.arrays import ndarray, on_this_card
from cupy.building import FOLDER, library, runtime
from cupy.cuda import get_current_stream
from cupy.machine import machine


class RawModule:
    def __init__(self, *, code):
        self._library = _built(code)

    def get_function(self, name):
        describe, launch = (getattr(self._library, f"{verb}_{name}") for verb in ("signature_of", "launch"))
        describe.restype = ctypes.c_char_p
        launch.argtypes = [ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint, ctypes.c_char_p]
        codes = describe().decode().split()

        def kernel(grid, block, args):
            (blocks,), (threads,) = grid, block
            assert isinstance(args, tuple) and 0 < blocks < 2**31 and 0 < threads <= 1024
            packed = b"".join(_bytes(code, argument) for code, argument in zip(codes, args, strict=True))
            machine.launches.append(name)
            launch(get_current_stream().ptr, blocks, threads, packed)

        return kernel


@cache
def _built(code):
    runtime()
    exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"^KERNEL (\w+)", code, re.MULTILINE))
    return library((FOLDER / "device.h").read_text() + code + exports)


def _bytes(code, argument):
    """CuPy would pass on anything. This refuses what a kernel would misread."""
    if code.startswith("*"):
        if argument is None:
            return bytes(8)
        assert isinstance(argument, ndarray) and code[1:] in ("", argument.dtype.str[1:]), (code, argument)
        return np.uint64(on_this_card(argument).ctypes.data).tobytes()
    assert isinstance(argument, np.ndarray if code.startswith("V") else np.generic), (code, argument)
    assert argument.size == 1 and argument.dtype.str[1:] == code, (code, argument.dtype)
    return argument.tobytes()
