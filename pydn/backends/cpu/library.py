"""Kernels as machine code, cached for each user.

Numba takes half a second to import, and seconds to compile. So it only ever runs in child processes, to
fill the cache. Running a kernel needs just LLVM's linker.
"""

import atexit
import ctypes
import logging
import os
import subprocess
import sys
import threading
import zlib
from collections.abc import Callable, Set
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from pydn.backends.cpu import target
from pydn.errors import PydnError, argument
from pydn.files.cache import cache_folder
from pydn.files.writing import replacing

log = logging.getLogger(__name__)

Unit = tuple[str, ...]
"""Functions of `kernels` that make one object file."""


def _unit(**modules: str) -> Unit:
    return tuple(f"{module}.{name}" for module, names in modules.items() for name in names.split())


# A set is compiled when one of its kernels is first wanted, with a process for each unit. All need the first.
_SETS = [
    [
        _unit(direct="pointwise windowed", winograd="winograd", packing="pack"),
        _unit(
            tile="multiply",
            runner="run serve chain",
            pooling="max_pool",
            elementwise="elementwise blend transpose",
            resizing="interpolate",
        ),
    ],
    [_unit(depthwise="depthwise depthwise_3x3")],
    [_unit(xnor="pack_signs xnor")],
    [_unit(bfloat16="pack_filter_pairs winograd_pairs"), _unit(tile="multiply_pairs")],
    [_unit(tile="multiply_transposed_pairs")],
    [_unit(int8="direct_bytes", winograd_int8="winograd_bytes"), _unit(tile="multiply_bytes")],
    [_unit(sparse="sparse_product sparse_gradient")],
    [_unit(lstm="lstm lstm_gradient")],
    [
        _unit(
            weight_gradient="dense_gradient depthwise_gradient unpack", winograd_gradient="winograd_gradient"
        ),
        _unit(tile="multiply_transposed", descent="sgd adam"),
    ],
    [
        _unit(normalization="prepare normalize input_gradient", pooling="max_pool_gradient"),
        _unit(normalization="moment_sums gradient_sums total settle_moments settle_gradient"),
    ],
]

_FOR_INFERENCE = [*chain(*_SETS[:3])]

_PACKAGE = Path(__file__).parent
_lock = threading.Lock()
_addresses: dict[str, int] = {}


def kernel_address(name: str) -> int:
    """Of `module.function` in `kernels`."""
    load_kernels({name})
    return _addresses[name]


@cache
def kernel_function(name: str) -> Callable[[int, int, int], None]:
    """It runs without the GIL."""
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)(kernel_address(name))


def load_kernels(names: Set[str]) -> None:
    """Asked for together, they are compiled side by side."""
    if names <= _addresses.keys():
        return
    with _lock:
        wanted = {"runner.run", *names} - _addresses.keys()
        units = [unit for group in _SETS if not wanted.isdisjoint(chain(*group)) for unit in group]
        if not units:
            return
        cached = {unit: _read(unit) for unit in units}
        if missing := [unit for unit, code in cached.items() if code is None]:
            _announce_compiling()
        _store(compiled := _compile(missing))
        for code in (cached | compiled).values():
            _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
        _linker().finalize_object()
        for name in chain(*units):
            _addresses[name] = _linker().get_function_address(name.split(".")[1])


def has_inference_kernels() -> bool:
    return all(map(_read, _FOR_INFERENCE))


def compile_for_later() -> None:
    """When this process ends, start one that compiles what inference needs. Nothing waits for it."""
    with suppress(OSError, PydnError):  # without a cache there is no later
        _path(_FOR_INFERENCE[0]).parent.mkdir(parents=True, exist_ok=True)
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        atexit.register(_start, __name__, str(cache_folder().absolute()), **silent, start_new_session=True)
        log.info("Kernels for this processor will be compiled in the background, and later runs be faster.")


def _fill_cache() -> None:
    """Of several processes that try at once, one does it. A cache that is deleted meanwhile stays deleted."""
    from filelock import FileLock

    folder = _path(_FOR_INFERENCE[0]).parent
    if folder.is_dir():
        with FileLock(folder / "lock", blocking=False):
            compiled = _compile([unit for unit in _FOR_INFERENCE if not _read(unit)])
            _store(compiled if folder.is_dir() else {})


def _read(unit: Unit) -> bytes | None:
    try:
        stored = _path(unit).read_bytes()
    except (OSError, PydnError):
        return None
    code = stored[:-4]
    return code if code and stored[-4:] == _checksum(code) else None


def _start(module: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    # Numba need not optimise each function as it goes, since `compiler` optimises them together.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path[1:]))}
    home = _PACKAGE.parents[2]  # -m looks here first, so it finds this pydn and no file of the user's
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.Popen(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, **options)


def _compile(units: list[Unit]) -> dict[Unit, bytes]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    children = {unit: _start(f"{__package__}.compiler", *unit, **pipes) for unit in units}
    results = {unit: child.communicate() for unit, child in children.items()}
    for unit, (_, errors) in results.items():
        if children[unit].returncode:
            log.debug("%s", errors.decode(errors="replace"))
            reason = errors.decode(errors="replace").strip().rpartition("\n")[2] or "the compiler was killed"
            fix = f"{argument('device', 'numpy')} works without them."
            raise PydnError(f"the CPU kernels cannot be compiled ({reason})", fix=fix)
    return {unit: code for unit, (code, _) in results.items()}


def _store(compiled: dict[Unit, bytes]) -> None:
    try:
        for unit, code in compiled.items():
            with replacing(_path(unit)) as file:
                file.write(code + _checksum(code))
    except PydnError as error:
        log.warning(
            "%s Kernels will be compiled at every start, unless PYDN_CACHE names a writable folder.", error
        )


@cache
def _announce_compiling() -> None:
    log.info("Compiling kernels for this processor. That takes some seconds, once for each kind of work.")


def _checksum(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(4, "little")


def _path(unit: Unit) -> Path:
    return cache_folder() / "kernels" / _fingerprint() / f"{unit[0]}.o"


@cache
def _fingerprint() -> str:
    """Of all that the code depends on: the kernels and their imports, the compiler and the processor."""
    names = ("arguments", "compiler", "library", "planes", "target", "../geometry", "../reference")
    shared = [_PACKAGE / f"{name}.py" for name in names]
    sources = b"".join(path.read_bytes() for path in [*shared, *sorted(_PACKAGE.glob("kernels/*.py"))])
    machine = f"{llvmlite.__version__} {target.TRIPLE} {target.CPU} {target.FEATURES}".encode()
    return f"{zlib.crc32(sources):08x}-{zlib.crc32(machine):08x}-{target.LANES}"


@cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.target_machine())


if __name__ == "__main__":
    os.environ["PYDN_CACHE"] = sys.argv[1]
    _fill_cache()
