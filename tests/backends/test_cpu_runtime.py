"""What surrounds the kernels: other vector widths, the cache of machine code, and the threads."""

import os
import runpy
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.backends.cores import usable_cores
from pydn.backends.cpu import layout, library, pool, target
from pydn.backends.cpu.backend import CpuBackend
from pydn.backends.geometry import Window
from pydn.files.cache import cache_folder

CASE = Path(__file__).parents[1] / "conformance/cases/alexeyab/yolo_scale_x_y_greedynms"
FORWARD = f"""
import logging, sys, numpy, pydn
logging.basicConfig(level="INFO")
net = pydn.load({str(CASE / "net.cfg")!r}, {str(CASE / "net.weights")!r}, device="cpu")
case = numpy.load({str(CASE / "expect.npz")!r})
numpy.testing.assert_allclose(net.forward(case["input"])[0], case["layer_3"], atol=1e-4)
assert "numba" not in sys.modules
"""


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr


@pytest.mark.parametrize("lanes", sorted({4, 8, 16} - {target.LANES}))
def test_the_kernels_at_another_vector_width(lanes):
    tests = (str(Path(__file__).with_name(f"test_cpu_{part}.py")) for part in ("kernels", "precisions"))
    python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, PYDN_VECTOR_WIDTH=str(lanes))


@pytest.mark.parametrize(("is_there", "wanted"), [(True, "SDOT"), (False, None)])
def test_arms_dot_product_is_found_though_llvm_lists_nothing(monkeypatch, is_there, wanted):
    monkeypatch.delenv("PYDN_VECTOR_WIDTH", raising=False)
    monkeypatch.setattr(target.llvm, "get_host_cpu_features", target.llvm.FeatureMap)
    monkeypatch.setitem(target.__cpu_features__, "ASIMDDP", is_there)
    assert runpy.run_path(target.__file__)["BYTE_PRODUCTS"] == wanted


@pytest.mark.skipif("x86" not in target.TRIPLE, reason="it compiles for an x86 processor")
@pytest.mark.parametrize(("tile", "instruction"), [("pairs", "vdpbf16ps"), ("bytes", "vpdpbusd")])
def test_a_narrow_tile_compiles_to_its_instruction_and_stays_in_registers(tile, instruction):
    """Whatever this processor has. The hottest loop is 4 steps of 6 rows by 4 vectors."""
    script = f"""
import re, llvmlite.binding as llvm
from pydn.backends.cpu import target
target.CPU, target.FEATURES, target.HAS_BFLOAT16, target.BYTE_PRODUCTS = "znver4", "", True, "VNNI"
machine = target.target_machine()
machine.emit_object, target.target_machine = machine.emit_assembly, lambda: machine
from pydn.backends.cpu.compiler import compile_kernels
blocks = re.split(r"\\n\\.LBB|\\tj", compile_kernels(["tile.multiply_{tile}"]))
loop = max(blocks, key=lambda block: block.count("{instruction}"))
assert loop.count("{instruction}") == 96 and not re.search(r"zmm.*\\(%rsp|\\(%rsp.*zmm", loop), loop
"""
    python("-c", script, PYDN_VECTOR_WIDTH="16")


def test_the_address_of_an_array():
    view = np.zeros((4, 5), np.float32)[1:, 2::2]
    assert layout.address_of(view) == view.ctypes.data


def test_helpers_go_to_sleep():
    CpuBackend(3).max_pool(np.ones((1, 256, 256, 32), np.float32), Window.square(2, 2))
    assert pool.POOL._bells.keys() >= {1, 2}
    for _ in range(3000):
        if not pool.POOL._awake:
            return
        time.sleep(0.01)
    pytest.fail("they are still spinning")


def test_a_warm_start_compiles_nothing():
    library.kernel_address("runner.run")
    assert "Compiling" not in python("-c", FORWARD)


def test_damaged_machine_code_is_compiled_again(tmp_path):
    library.kernel_address("runner.run")
    folder = Path("kernels", library._fingerprint())
    shutil.copytree(cache_folder() / folder, tmp_path / folder)
    damaged = tmp_path / folder / "direct.pointwise.o"
    damaged.write_bytes(damaged.read_bytes()[:1000])
    assert "Compiling" in python("-c", FORWARD, PYDN_CACHE=str(tmp_path))
    assert "Compiling" not in python("-c", FORWARD, PYDN_CACHE=str(tmp_path))


def test_an_unwritable_cache_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert "PYDN_CACHE" in python("-c", FORWARD, PYDN_CACHE=str(tmp_path / "file"))


def test_threads_may_share_a_network_or_have_their_own():
    x = np.random.default_rng(0).random((6, 1, 3, 96, 96), np.float32)
    shared = pydn.load(CASE / "net.cfg", CASE / "net.weights")
    want = [shared.forward(row)[1] for row in x]
    wrong = []

    def work(number):
        net = shared if number % 2 else pydn.load(CASE / "net.cfg", CASE / "net.weights")
        wrong.extend(number for _ in range(50) if not np.array_equal(net.forward(x[number])[1], want[number]))

    threads = [threading.Thread(target=work, args=(number,)) for number in range(len(x))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_can_compute():
    x, backend, window = np.ones((1, 64, 64, 32), np.float32), CpuBackend(2), Window.square(2, 2)
    backend.max_pool(x, window)
    if (child := os.fork()) == 0:
        os._exit(int(backend.max_pool(2 * x, window).min()))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


def test_the_number_of_threads_can_be_set(monkeypatch):
    monkeypatch.setenv("PYDN_THREADS", "3")
    assert usable_cores() == CpuBackend().threads == 3
    monkeypatch.setenv("PYDN_THREADS", "many")
    with pytest.raises(pydn.PydnError, match="PYDN_THREADS must be a whole number"):
        usable_cores()
