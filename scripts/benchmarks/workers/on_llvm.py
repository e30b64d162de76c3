"""The processor's peak: nothing but independent fused multiply-adds, on every thread."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm

from benchmarks.workers import Task
from pydn.backends.cpu.target import LANES, target_machine

_CHAINS, _ROUNDS = 12, 10_000_000
OPERATIONS = 2 * LANES * _CHAINS * _ROUNDS  # of one thread, in one step

_VECTOR = f"<{LANES} x float>"
_FMA = f"{_VECTOR} @llvm.fmuladd.v{LANES}f32"


def _each_chain(line: str) -> str:
    return "\n".join(line.format(chain) for chain in range(_CHAINS))


_SOURCE = f"""
declare {_FMA}({_VECTOR}, {_VECTOR}, {_VECTOR})
define void @spin(ptr %memory) {{
entry:
  %x = load volatile {_VECTOR}, ptr %memory, align 4
  {_each_chain(f"%first{{0}} = load volatile {_VECTOR}, ptr %memory, align 4")}
  br label %loop
loop:
  %round = phi i64 [1, %entry], [%next, %loop]
  {_each_chain(f"%old{{0}} = phi {_VECTOR} [%first{{0}}, %entry], [%new{{0}}, %loop]")}
  {_each_chain(f"%new{{0}} = call {_FMA}({_VECTOR} %x, {_VECTOR} %x, {_VECTOR} %old{{0}})")}
  %next = add i64 %round, 1
  %done = icmp eq i64 %round, {_ROUNDS}
  br i1 %done, label %exit, label %loop
exit:
  {_each_chain(f"store volatile {_VECTOR} %new{{0}}, ptr %memory, align 4")}
  ret void
}}
"""


def peak(threads: int) -> Task:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_SOURCE), target_machine())
    engine.finalize_object()
    pool = ThreadPoolExecutor(threads)

    def spin(_: int) -> None:
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("spin"))(
            (ctypes.c_float * LANES)()
        )

    return Task(lambda: list(pool.map(spin, range(threads))), {})
