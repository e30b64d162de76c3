"""Kernels as machine code, cached for each user.

Numba takes half a second to import, and seconds to compile. So it only ever runs in child processes, to
fill the cache. Running a kernel needs just LLVM's linker.
"""

import ctypes
import logging
import os
import re
import subprocess
import sys
import threading
import zlib
from collections.abc import Callable, Set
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
_FOR_FLOATS = [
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
    [_unit(depthwise="depthwise depthwise_3x3", attention="softmax")],
    [_unit(winograd_lines="winograd_lines")],
    [_unit(xnor="pack_signs xnor")],
]
_FOR_BFLOAT16 = [
    [_unit(bfloat16="pack_filter_pairs winograd_pairs"), _unit(tile="multiply_pairs")],
    [_unit(tile="multiply_transposed_pairs")],
]
_FOR_INT8 = [[_unit(int8="direct_bytes", winograd_int8="winograd_bytes"), _unit(tile="multiply_bytes")]]
_SETS = [
    *_FOR_FLOATS,
    *_FOR_BFLOAT16,
    *_FOR_INT8,
    [_unit(sparse="sparse_product sparse_gradient")],
    [_unit(recurrence="lstm lstm_gradient")],
    [_unit(recurrence="gru gru_gradient")],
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

FOR_INFERENCE = [*chain(*_FOR_FLOATS)]

_PACKAGE = Path(__file__).parent
_lock = threading.Lock()
_addresses: dict[str, int] = {}


def kernel_address(name: str) -> int:
    """Return the address of `module.function` in `kernels`."""
    load_kernels({name})
    return _addresses[name]


@cache
def kernel_function(name: str) -> Callable[[int, int, int], None]:
    """Return a kernel as a function, which runs without the GIL."""
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)(kernel_address(name))


def load_kernels(names: Set[str]) -> None:
    """Link these kernels. Those that the cache lacks are compiled first, side by side."""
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
        compiled = _compile(missing)
        try:
            _store(compiled)
        except PydnError as error:
            message = "%s Kernels will be compiled at every start, unless PYDN_CACHE names a writable folder."
            log.warning(message, error)
        for code in (cached | compiled).values():
            _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
        _linker().finalize_object()
        for name in chain(*units):
            _addresses[name] = _linker().get_function_address(name.split(".")[1])


def has_inference_kernels() -> bool:
    return all(map(_read, FOR_INFERENCE))


def usable_sets() -> list[list[Unit]]:
    """Return the sets of kernels, less those for instructions that this processor lacks."""
    lacking = []
    if not target.HAS_BFLOAT16:
        lacking += _FOR_BFLOAT16
    if not target.BYTE_PRODUCTS:
        lacking += _FOR_INT8
    return [units for units in _SETS if units not in lacking]


def fill_cache(units: list[Unit], *, only_if_kept: bool = False) -> None:
    """Compile and store those that the cache lacks. With `only_if_kept`, a deleted cache stays deleted."""
    missing = [unit for unit in units if not _read(unit)]
    if missing:
        _announce_compiling()
    compiled = _compile(missing)
    if kernel_folder().is_dir() or not only_if_kept:
        _store(compiled)


def kernel_folder() -> Path:
    return cache_folder() / "kernels" / _fingerprint()


def _read(unit: Unit) -> bytes | None:
    try:
        return _verified(_path(unit).read_bytes())
    except (OSError, PydnError):
        return None


def _verified(stored: bytes) -> bytes | None:
    """Return the code, if the checksum after it is right."""
    code = stored[:-4]
    return code if code and stored[-4:] == _checksum(code) else None


def start_module(module: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    """Start a child process on one of pydn's modules."""
    # Numba need not optimise each function as it goes, since `compiler` optimises them together.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path[1:]))}
    home = _PACKAGE.parents[2]  # -m looks here first, so it finds this pydn and no file of the user's
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.Popen(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, **options)


def _compile(units: list[Unit]) -> dict[Unit, bytes]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    children = {unit: start_module(f"{__package__}.compiler", *unit, **pipes) for unit in units}
    results = {unit: child.communicate() for unit, child in children.items()}
    return {unit: _delivered(output, errors) for unit, (output, errors) in results.items()}


def parcel(code: bytes) -> bytes:
    """Wrap code for the compiler's standard output, where a `sitecustomize` or a library may also print."""
    return b"<pydn-kernels>%s</pydn-kernels>" % (code + _checksum(code)).hex().encode()


def _delivered(output: bytes, errors: bytes) -> bytes:
    """Return the code among what a compiler has printed."""
    found = re.search(rb"<pydn-kernels>((?:[0-9a-f]{2})+)</pydn-kernels>", output)
    if found and (code := _verified(bytes.fromhex(found[1].decode()))):
        return code
    complaint = errors.decode(errors="replace").strip()
    log.debug("%s", complaint)
    reason = complaint.rpartition("\n")[2] or "the compiler was killed"
    fix = f"{argument('device', 'numpy')} works without them."
    raise PydnError(f"the CPU kernels cannot be compiled ({reason})", fix=fix)


def _store(compiled: dict[Unit, bytes]) -> None:
    for unit, code in compiled.items():
        with replacing(_path(unit)) as file:
            file.write(code + _checksum(code))


@cache
def _announce_compiling() -> None:
    log.info("Compiling kernels for this processor. That takes some seconds, once for each kind of work.")


def _checksum(code: bytes) -> bytes:
    return zlib.crc32(code).to_bytes(4, "little")


def _path(unit: Unit) -> Path:
    return kernel_folder() / f"{unit[0]}.o"


@cache
def _fingerprint() -> str:
    """Return a hash of all that the code depends on: its sources, the compiler and the processor."""
    names = ("arguments", "compiler", "library", "planes", "target", "../geometry", "../reference")
    shared = [_PACKAGE / f"{name}.py" for name in names]
    sources = b"".join(path.read_bytes() for path in [*shared, *sorted(_PACKAGE.glob("kernels/*.py"))])
    machine = f"{llvmlite.__version__} {target.TRIPLE} {target.CPU} {target.FEATURES}".encode()
    return f"{zlib.crc32(sources):08x}-{zlib.crc32(machine):08x}-{target.LANES}"


@cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.target_machine())
