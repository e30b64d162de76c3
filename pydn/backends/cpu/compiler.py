"""From Numba kernels to one object file that needs nothing but the C library and `tile`.

Run as `python -m pydn.backends.cpu.compiler KERNEL...`, which writes a parcel to standard output.
"""

import ctypes
import gc
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
from numba import cfunc, types
from numba.core import codegen

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.kernels.jit import OPTIONS, field_types, inline
from pydn.backends.cpu.kernels.simd import POINTER, reader
from pydn.backends.cpu.library import parcel
from pydn.backends.cpu.target import target_machine

_LINKED = ("llvm.", "memcpy", "memmove", "memset", "multiply")
_ONLY_FULL_UNROLLING = ("-unroll-runtime=false", "-unroll-allow-partial=false", "-unroll-allow-peeling=false")
_KERNELS = "3cpu7kernels"  # the package, as it appears in a mangled name


def compile_kernels(kernels: Sequence[str]) -> bytes:
    """Each `module.function` of `kernels` becomes a C function with the function's name."""
    machine, library, names = target_machine(), llvm.parse_assembly(""), []
    library.triple, library.data_layout = machine.triple, str(machine.target_data)
    for module, name in (kernel.split(".") for kernel in kernels):
        source = getattr(importlib.import_module(f"{__package__}.kernels.{module}"), name)
        library.link_in(_in_llvm(source(), library) if module == "tile" else _entry_point(source, name))
        names.append(name)
    for symbol in (*library.functions, *library.global_variables):
        if symbol.name not in names and not symbol.is_declaration:
            symbol.linkage = "internal"
    # Inlined into its one caller, a helper's loops would compete with the caller's for registers.
    for helper in library.functions:
        if _KERNELS in helper.name and not any(b"alwaysinline" in listed for listed in helper.attributes):
            helper.add_function_attribute("noinline")

    # The kernels are vectorised by hand, and LLVM's own attempts would triple the time to compile.
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    for option in _ONLY_FULL_UNROLLING:
        llvm.set_option("pydn", option)
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(library, builder)

    # As no kernel raises, Numba's error reporting is unreachable, and is gone by now.
    needed = [f.name for f in library.functions if f.is_declaration and not f.name.startswith(_LINKED)]
    assert not needed, f"a kernel can raise or allocate, so it needs {needed}"
    return machine.emit_object(library)


def _in_llvm(module: Any, library: Any) -> Any:
    module.triple, module.data_layout = library.triple, library.data_layout
    return llvm.parse_assembly(str(module))


def _entry_point(function: Callable[..., None], name: str) -> Any:
    """The LLVM module of `name(address of arguments, item, scratch)`."""
    kernel, read = inline(function), reader(field_types(function)[0])

    def entry(arguments: int, item: int, scratch: Pointer) -> None:
        kernel(read(arguments), item, scratch)

    compiled = cfunc(types.void(types.int64, types.int64, POINTER), **OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = name
    return module


def _forgo_numbas_machine_code() -> None:
    """Numba would make some for each helper, at a tenth of the whole cost, and nothing here ever runs it."""
    nowhere = ctypes.create_string_buffer(8)  # Numba stores a pointer at an address that it asks for
    if engine := getattr(codegen, "JitEngine", None):
        engine.finalize_object = lambda self: None
        engine.get_function_address = engine.get_global_value_address = lambda *_: ctypes.addressof(nowhere)


if __name__ == "__main__":
    gc.disable()  # a fifth faster, in a process that is about to end
    _forgo_numbas_machine_code()
    with os.fdopen(1, "wb") as output:  # `sys.stdout` may have been replaced
        output.write(parcel(compile_kernels(sys.argv[1:])))
    os._exit(0)  # freeing the compiler's objects would take a while
