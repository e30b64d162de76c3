"""Finding CuPy and the GPUs, or saying why there are none."""

import ctypes
import os
import sys
from types import ModuleType
from typing import NamedTuple

from pydn.errors import PydnError

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


class Card(NamedTuple):
    number: int
    name: str
    memory: int  # in bytes
    capability: tuple[int, int]


def import_cupy() -> ModuleType:
    try:
        import cupy.cuda  # a folder that is only called cupy would import too
    except ImportError as error:
        cause = (
            "CuPy is not installed"
            if error.name in ("cupy", "cupy.cuda")
            else f"CuPy cannot be imported ({_brief(error)})"
        )
        raise _no_gpu(cause) from None
    return cupy


def find_cards() -> list[Card]:
    """There is at least one, or this is an error that says why not."""
    runtime = import_cupy().cuda.runtime
    try:
        cards = [runtime.getDeviceProperties(number) for number in range(runtime.getDeviceCount())]
    except RuntimeError as error:
        raise _no_gpu(f"CUDA says {_brief(error).partition(':')[0]}") from None
    if not cards:
        raise _no_gpu("CUDA finds no card")
    return [
        Card(number, card["name"].decode(), card["totalGlobalMem"], (card["major"], card["minor"]))
        for number, card in enumerate(cards)
    ]


def find_card(number: int) -> Card:
    cards = find_cards()
    if number >= len(cards):
        raise PydnError(
            f"there is no GPU {number}: the last is {len(cards) - 1}", fix="`pydn devices` lists them."
        )
    return cards[number]


def unusable(error: Exception) -> PydnError:
    """For a card that is there, but whose compiler or libraries fail."""
    return _no_gpu(f"CUDA's libraries fail ({_brief(error)})")


def driver_version() -> int | None:
    """The latest CUDA that NVIDIA's driver supports, such as 13, if there is a driver."""
    try:
        driver, version = ctypes.CDLL(_DRIVER), ctypes.c_int()
    except OSError:
        return None
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def _no_gpu(cause: str) -> PydnError:
    version, visible = driver_version(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if version is None:
        cause += ", and there is no NVIDIA driver"
        fix = "With an NVIDIA card, install its driver, and then pydn's cuda12 or cuda13 extra to match."
    elif version < 12:
        fix = (
            f"The driver only supports CUDA {version}. Update it, and install pydn's cuda12 or cuda13 extra."
        )
    else:
        fix = (
            f"The driver suits pydn's cuda{min(version, 13)} extra: pip install '.[cuda{min(version, 13)}]'."
        )
        fix += "" if visible is None else f" CUDA_VISIBLE_DEVICES={visible} may be hiding a card."
    return PydnError(f"no GPU can be used: {cause}", fix=fix)


def _brief(error: Exception) -> str:
    """CuPy's own messages can run to a page, with rules across it."""
    return next((line.strip() for line in str(error).splitlines() if line.strip("= ")), type(error).__name__)
