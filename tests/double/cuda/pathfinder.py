from types import SimpleNamespace

from cupy.building import runtime
from cupy.machine import machine


class DynamicLibNotFoundError(RuntimeError):
    pass


def load_nvidia_dynamic_lib(name):
    if name not in machine.libraries:
        raise DynamicLibNotFoundError(f'Failure finding "lib{name}.so"')
    return SimpleNamespace(abs_path=runtime()._name)
