"""The processor that kernels are compiled for, and the register tile that suits it."""

import os
import re
from typing import Any

import llvmlite.binding as llvm
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from pydn.errors import PydnError

TRIPLE: str = llvm.get_process_triple()
CPU: str = llvm.get_host_cpu_name()
_HOST_FEATURES: str = llvm.get_host_cpu_features().flatten()
if __cpu_features__.get("ASIMDDP"):  # ARM's dot product, which LLVM does not look for
    _HOST_FEATURES = f"{_HOST_FEATURES},+dotprod".lstrip(",")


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


def _byte_products() -> str | None:
    has = {feature[1:] for feature in FEATURES.split(",") if feature.startswith("+")}
    if (LANES == 16 and "avx512vnni" in has) or (LANES == 8 and "avxvnni" in has):
        return "VNNI"
    return "AVX2" if LANES == 8 and "avx2" in has else "SDOT" if LANES == 4 and "dotprod" in has else None


BYTE_PRODUCTS = _byte_products()
"""The instructions that multiply bytes, four to a lane. Without any, that is emulated, slowly."""

MIDDLE = 0 if BYTE_PRODUCTS == "SDOT" else 128
"""What is added to a signed input to give the byte that is multiplied: x86 wants one side unsigned."""

LARGEST_WEIGHT = 64 if BYTE_PRODUCTS == "AVX2" else 127
"""AVX2 adds two products in 16 bits."""

# A tile of sums, a row of weights and one broadcast input must fit the 16 or 32 vector registers.
TILE_ROWS = 6
TILE_VECTORS = 2 if INSTRUCTIONS in ("AVX2", "SSE") else 4

PANEL = TILE_VECTORS * LANES
"""Filters in a tile, and so in one panel of packed weights."""


def runs_bfloat16() -> bool:
    """Whether training and `half` may use bfloat16. Its emulation is for trying it on any processor."""
    return HAS_BFLOAT16 or bool(os.environ.get("PYDN_EMULATE_BFLOAT16"))


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(TRIPLE).create_target_machine(CPU, FEATURES, opt=3, jit=True)
