"""Shared libraries from C++, kept in pydn's cache."""

import ctypes
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

from pydn.files.cache import cache_folder

FOLDER = Path(__file__).parents[1]


def library(source, *options, mode=ctypes.RTLD_LOCAL):
    digest = hashlib.sha256(repr((source, options)).encode()).hexdigest()
    path = cache_folder() / "double" / f"{digest[:16]}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        flags = ["-std=c++17", "-O2", "-ftree-vectorize", "-shared", "-fPIC", "-Wl,-Bsymbolic", *options]
        subprocess.run(["g++", *flags, "-x", "c++", "-", "-o", unfinished], input=source.encode(), check=True)
        unfinished.replace(path)
    return ctypes.CDLL(str(path), mode)


@cache
def runtime():
    source = (FOLDER / "runtime.cpp").read_text()
    loaded = library(source, mode=ctypes.RTLD_GLOBAL)
    loaded.end_capture.restype = ctypes.c_void_p
    return loaded
