"""From Numba kernels to one object file that needs nothing but the C library.

Run as `python -m pydn.backends.cpu.compiler MODULE...`, which writes the file to standard output.
"""

import gc
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
from numba import cfunc, types

from pydn.backends.cpu.arguments import Pointer
from pydn.backends.cpu.kernels.jit import OPTIONS, field_types, inline
from pydn.backends.cpu.kernels.simd import POINTER, reader
from pydn.backends.cpu.target import target_machine

_C_LIBRARY = ("memcpy", "memmove", "memset")


def compile_kernels(modules: Sequence[str]) -> bytes:
    """Each function in the `__all__` of these modules of `kernels` becomes a C function of the same name."""
    library, names = llvm.parse_assembly(""), []
    for module in (importlib.import_module(f"{__package__}.kernels.{name}") for name in modules):
        for name in module.__all__:
            library.link_in(_entry_point(getattr(module, name), name))
            names.append(name)
    for symbol in (*library.functions, *library.global_variables):
        if symbol.name not in names and not symbol.is_declaration:
            symbol.linkage = "internal"

    # The kernels are vectorised and unrolled by hand. LLVM's own attempts would triple the time to compile.
    machine, options = target_machine(), llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.loop_unrolling = options.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(library, builder)

    # As no kernel raises, Numba's error reporting is unreachable, and is gone by now.
    needed = [
        f.name
        for f in library.functions
        if f.is_declaration and not f.name.startswith(("llvm.", *_C_LIBRARY))
    ]
    assert not needed, f"a kernel can raise or allocate, so it needs {needed}"
    return machine.emit_object(library)


def _entry_point(function: Callable[..., None], name: str) -> Any:
    """The LLVM module of `name(address of arguments, item, scratch)`."""
    kernel, read = inline(function), reader(field_types(function)[0])

    def entry(arguments: int, item: int, scratch: Pointer) -> None:
        kernel(read(arguments), item, scratch)

    compiled = cfunc(types.void(types.int64, types.int64, POINTER), **OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = name
    return module


if __name__ == "__main__":
    gc.disable()  # a fifth faster, in a process that is about to end
    sys.stdout.buffer.write(compile_kernels(sys.argv[1:]))
