"""The reference operations on CuPy arrays."""

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array
from pydn.backends.reference import Backend
from pydn.errors import PydnError


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self) -> None:
        try:
            import cupy
        except ImportError:
            fix = "Install pydn with its cuda12 or cuda13 extra, to match your driver, or use -device cpu."
            raise PydnError("the cuda device needs CuPy, which cannot be imported", fix=fix) from None
        try:
            self._memory = int(cupy.cuda.Device().mem_info[1])
        except RuntimeError as error:
            fix = "Check that nvidia-smi lists a card, or use -device cpu."
            raise PydnError(f"CuPy finds no usable GPU ({error})", fix=fix) from None
        super().__init__(cupy)

    def __str__(self) -> str:
        return f"{self.name} (CuPy {self.xp.__version__})"

    def memory(self) -> int:
        return self._memory

    def to_host(self, array: Array) -> NDArray[np.floating]:
        return self.xp.asnumpy(array)
