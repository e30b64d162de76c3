"""With no kernels in the cache, `auto` takes what finishes first."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from pydn.backends.cpu import library, warming
from pydn.errors import PydnError
from tests.tiny_detector import write_photo
from tests.videos import wait_until


@pytest.fixture
def nearly_warm(detect, monkeypatch):
    """A new cache that lacks only the smallest unit, to keep the compiling short."""
    library.load_kernels({unit[0] for unit in library.FOR_INFERENCE})
    old = library.kernel_folder()
    monkeypatch.setenv("PYDN_CACHE", str(Path("cache").absolute()))
    shutil.copytree(old, library.kernel_folder(), ignore=shutil.ignore_patterns("xnor.*", "wanted"))


@pytest.fixture
def later(nearly_warm, monkeypatch):
    """What would be started as the process ends."""
    started = []
    monkeypatch.setattr("pydn.tasks.devices._FEW_PASSES", 2)
    monkeypatch.setattr(warming, "_is_the_main_process", lambda: False)
    monkeypatch.setattr(warming, "atexit", SimpleNamespace(register=lambda *_, **__: started.append(True)))
    return started


def test_a_few_photos_do_not_wait_and_the_rest_do(cli, detect, later):
    first = detect("a.png")
    assert ("Device: numpy" in first.err, later) == (True, [True])
    for more in (["-device", "cpu"], ["-benchmark_layers"], ["a.png", "a.png"]):
        result = detect("a.png", *more)
        assert "Device: cpu" in result.err
        assert result.found[: len(first.found)] == first.found
    assert "Device: cpu" in cli("speed", "tiny", 1).err
    assert later == [True]


def test_the_kernels_are_there_for_a_later_run_whatever_python_prints_as_it_starts(nearly_warm):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("print('Welcome', flush=True)\nprint('to the cluster', end='')")
    command = [sys.executable, "-m", "pydn", "detector", "test", "tiny", write_photo("a.png"), "-dont_show"]
    paths = os.pathsep.join([str(Path("site").absolute()), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": paths}
    first = subprocess.run(command, env=environment, capture_output=True)
    assert b"Welcome" in first.stdout
    assert b"Device: numpy" in first.stderr
    if b"in the background" in first.stderr:  # it is not, if the tests are a container's command
        wait_until(library.has_inference_kernels)
    assert b"Device: cpu" in subprocess.run(command, env=environment, capture_output=True).stderr
    code = library._read(library.FOR_INFERENCE[-1])
    assert b"Welcome" not in code
    assert b"cluster" not in code


def test_runs_that_follow_at_once_start_no_second_compiler(detect, later):
    assert all("Device: numpy" in detect("a.png").err for _ in range(3))
    assert later == [True]


def test_a_container_s_command_promises_nothing_and_the_next_one_compiles(detect, later, monkeypatch):
    monkeypatch.setattr(warming, "_is_the_main_process", lambda: True)
    first = detect("a.png").err
    assert "RUN pydn compile" in first
    assert "background" not in first
    assert later == []
    assert "Device: cpu" in detect("a.png").err
    assert library.has_inference_kernels()


def test_nothing_is_compiled_for_a_full_disk(detect, later, monkeypatch):
    def full(path, **_):
        raise PydnError("cannot write this file: no space left on device", path=path)

    monkeypatch.setattr(warming, "replacing", full)
    result = detect("a.png")
    assert result.status == 0
    assert "Later runs will be no faster" in result.err
    assert later == []


def test_compile_fills_the_cache_or_fails(cli, detect, later, monkeypatch):
    assert set(library.FOR_INFERENCE) < {unit for units in library.usable_sets() for unit in units}
    monkeypatch.setattr(library, "usable_sets", lambda: [library.FOR_INFERENCE])
    assert cli("compile").status == 0
    assert "Device: cpu" in detect("a.png").err
    monkeypatch.setenv("PYDN_CACHE", "a.png")
    failed = cli("compile")
    assert failed.status == 1
    assert "a.png" in failed.err
