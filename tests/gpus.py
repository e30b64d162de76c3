"""The two things that `import cupy` can give a test: the double in tests/double, and a real GPU's CuPy."""

import importlib
import math
import shutil
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from pydn.backends.cuda.cards import find_cards
from pydn.errors import PydnError
from pydn.tasks.devices import check_card

DOUBLE = Path(__file__).with_name("double")
KINDS = ["double", pytest.param("gpu", marks=pytest.mark.gpu)]

_MODULES = ("cupy", "cupy.cuda", "cupy.cuda.nccl", "cupy.machine", "cuda.pathfinder", "cudnn")


def require_compiler():
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the GPU's double needs Linux and g++")


@contextmanager
def running_on(kind):
    """Products are in strict float32, however large, unless the test lowers the limit again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pydn.backends.cuda.convolution.LEAST_ROUNDED", math.inf)
        check_card.cache_clear()
        if kind == "gpu":
            if reason := _why_no_gpu():
                pytest.skip(reason)
            yield None
            return
        require_compiler()
        for name, module in _double().items():
            patch.setitem(sys.modules, name, module)
        state = sys.modules["cupy.machine"]
        vars(state.machine).update(vars(state.Machine(used=state.machine.used)))
        state.current.card = 0
        yield state.machine


@cache
def _why_no_gpu():
    try:
        find_cards()
    except PydnError as error:
        return error.cause
    return None


@cache
def _double():
    """Imported beside any real CuPy, and then taken out of `sys.modules` again."""

    def taken_out():
        names = [name for name in sys.modules if name.partition(".")[0] in ("cupy", "cuda", "cudnn")]
        return {name: sys.modules.pop(name) for name in names}

    real = taken_out()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(DOUBLE)
        for name in _MODULES:
            importlib.import_module(name)
    modules = taken_out()
    sys.modules.update(real)
    return modules
