"""What is installed: NVIDIA's driver, CuPy and the libraries that suit it. If one is missing, the advice."""

import ctypes
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from pydn.errors import PydnError

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_JETSON = Path("/etc/nv_tegra_release")
_CAPABILITY_ATTRIBUTES = (75, 76)  # from cuda.h: major and minor
_OLDEST_CARDS = {13: (7, 5), 12: (5, 0)}  # the compute capability that each CUDA can still compile for


class Driver(NamedTuple):
    cuda: int  # the latest that it supports, such as 13
    capabilities: list[tuple[int, int]]  # of its cards


def import_cupy() -> ModuleType:
    try:
        import cupy.cuda  # a folder that is only called cupy would import too
    except ImportError as error:
        if error.name in ("cupy", "cupy.cuda"):
            raise no_gpu("CuPy is not installed") from None
        raise no_gpu(f"CuPy cannot be imported ({brief(error)})") from None
    return cupy


def load_library(name: str) -> ctypes.CDLL:
    """One of NVIDIA's libraries, from where CuPy itself would load it."""
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path)


def find_driver() -> Driver | None:
    """It is asked directly, so that there is an answer without CuPy."""
    try:
        library = ctypes.CDLL(_DRIVER)
    except OSError:
        return None

    def ask(function: str, *arguments: int) -> int:
        getattr(library, function)(ctypes.byref(answer := ctypes.c_int()), *arguments)
        return answer.value

    library.cuInit(0)
    cards = [ask("cuDeviceGet", number) for number in range(ask("cuDeviceGetCount"))]
    major, minor = (
        [ask("cuDeviceGetAttribute", key, card) for card in cards] for key in _CAPABILITY_ATTRIBUTES
    )
    return Driver(ask("cuDriverGetVersion") // 1000, list(zip(major, minor, strict=True)))


def suitable_cuda(driver: Driver) -> int | None:
    """The latest CUDA that the driver supports and that compiles for all its cards."""
    for cuda, oldest in _OLDEST_CARDS.items():
        if cuda <= driver.cuda and all(card >= oldest for card in driver.capabilities):
            return cuda
    return None


def no_gpu(cause: str) -> PydnError:
    """The error for this cause, with what to install."""
    if not (driver := find_driver()):
        cause += ", and there is no NVIDIA driver"
        fix = "With an NVIDIA card, install its driver. `pydn devices` then advises cuda12 or cuda13."
    elif driver.cuda < min(_OLDEST_CARDS):
        fix = f"The driver only supports CUDA {driver.cuda}. Update it, and then run `pydn devices`."
    elif not (cuda := suitable_cuda(driver)):
        fix = "A card is too old for CUDA 12, which needs a GTX 750 or later."
    elif _JETSON.exists():
        fix = f"JetPack has CUDA's libraries already, so install CuPy alone: pip install cupy-cuda{cuda}x."
    else:
        fix = f"The driver and the cards suit pydn's cuda{cuda} extra: pip install '.[cuda{cuda}]'."
    if driver and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        fix += f" CUDA_VISIBLE_DEVICES={visible} may be hiding a card."
    return PydnError(f"no GPU can be used: {cause}", fix=fix)


def brief(error: Exception) -> str:
    """The first line of an error. CuPy's own messages can run to a page, with rules across it."""
    return next((line.strip() for line in str(error).splitlines() if line.strip("= ")), type(error).__name__)
