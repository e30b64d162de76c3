"""NVIDIA's own compiler, which needs no GPU."""

import ctypes
import re
from importlib import metadata

import pytest

from pydn.backends.cuda import launcher

SIZES = {
    "int": 4,
    "float": 4,
    "Activation": 4,
    "Tensor": launcher._TENSOR.itemsize,
    "Window": launcher._WINDOW.itemsize,
}


@pytest.fixture(scope="module")
def nvrtc():
    files = [file for one in metadata.distributions() if "nvrtc" in one.name for file in one.files]
    paths = sorted(
        str(file.locate()) for file in files if re.fullmatch(r"libnvrtc(-builtins)?\.so[.\d]*", file.name)
    )
    if not paths:
        pytest.skip("NVRTC is not installed: the dev extra has it on Linux")
    return [ctypes.CDLL(path, ctypes.RTLD_GLOBAL) for path in paths][-1]


def compiled(nvrtc, source, architecture):
    """The status, the log and the PTX."""
    program, options = ctypes.c_void_p(), (ctypes.c_char_p * 1)(f"-arch={architecture}".encode())
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, 1, options)

    def text(part):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        getattr(nvrtc, f"nvrtcGet{part}")(program, buffer := ctypes.create_string_buffer(size.value + 1))
        return buffer.value.decode()

    return status, text("ProgramLog"), text("PTX")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_every_kernel_compiles_to_the_arguments_that_it_is_given(nvrtc, architecture):
    status, log, ptx = compiled(nvrtc, launcher.source(), architecture)
    assert (status, log) == (0, "")
    sizes = {
        name: [
            int(bits) // 8 * int(count or 1)
            for bits, count in re.findall(r"\.[buf](\d+) [^,[]*(?:\[(\d+))?", given)
        ]
        for name, given in re.findall(r"\.entry (\w+)\(([^)]*)\)", ptx)
    }
    declared = launcher.parameter_types().items()
    assert sizes == {
        name: [4, *(8 if "*" in kind else SIZES[kind] for kind in kinds)] for name, kinds in declared
    }


def test_a_fault_in_a_kernel_would_show(nvrtc):
    status, log, _ = compiled(nvrtc, launcher.source().replace("__popc", "popcount"), "sm_75")
    assert status and "xnor.cu" in log
