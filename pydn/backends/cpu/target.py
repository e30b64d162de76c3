"""The processor that kernels are compiled for, and the register tile that suits it."""

import os
import re
from typing import Any

import llvmlite.binding as llvm

from pydn.errors import PydnError

TRIPLE: str = llvm.get_process_triple()
CPU: str = llvm.get_host_cpu_name()
_HOST_FEATURES: str = llvm.get_host_cpu_features().flatten()


def _lanes() -> int:
    """LLVM splits or widens vectors to fit the hardware, so any width runs, and can be tested, anywhere."""
    if asked := os.environ.get("PYDN_VECTOR_WIDTH"):
        if asked not in ("4", "8", "16"):
            raise PydnError(f"PYDN_VECTOR_WIDTH must be 4, 8 or 16, not {asked}")
        return int(asked)
    features = _HOST_FEATURES.split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


LANES = _lanes()
"""float32 values in a vector."""

# Narrower vectors get the very code that a processor without AVX-512 would.
FEATURES = _HOST_FEATURES if LANES == 16 else re.sub(r"\+(avx512|avx10|amx)", r"-\1", _HOST_FEATURES)

HAS_BFLOAT16 = "+avx512bf16" in FEATURES.split(",")
"""Whether one instruction multiplies pairs of bfloat16. Elsewhere it is emulated, at twice float32's cost."""

INSTRUCTIONS = {16: "AVX-512", 8: "AVX2"}.get(LANES, "SSE") if "x86" in TRIPLE else "NEON"

# A tile of sums, a row of weights and one broadcast input must fit the 16 or 32 vector registers.
TILE_ROWS = 6
TILE_VECTORS = 2 if INSTRUCTIONS in ("AVX2", "SSE") else 4

PANEL = TILE_VECTORS * LANES
"""Filters in a tile, and so in one panel of packed weights."""


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(TRIPLE).create_target_machine(CPU, FEATURES, opt=3, jit=True)
