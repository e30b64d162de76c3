"""Choosing a backend by the name of its device."""

from pydn.backends.reference import Backend
from pydn.errors import PydnError, did_you_mean

DEVICES = ("auto", "cpu", "cuda", "numpy")


def backend_for(device: str, threads: int | None = None) -> Backend:
    match str(device).lower():
        case "numpy":
            return Backend()
        case "cpu" | "auto":
            from pydn.backends.cpu.backend import CpuBackend

            return CpuBackend(threads)
        case "cuda":
            from pydn.backends.cuda.backend import CudaBackend

            return CudaBackend()
    fix = did_you_mean(str(device), DEVICES) or f"Use one of {', '.join(DEVICES)}."
    raise PydnError(f"there is no device called {device}", fix=fix)
