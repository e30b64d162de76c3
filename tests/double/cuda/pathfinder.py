from types import SimpleNamespace

from cupy.building import runtime


def load_nvidia_dynamic_lib(libname):
    assert libname == "cublas"
    return SimpleNamespace(abs_path=runtime()._name)
