import io
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from pydn.cli import main
from tests import gpus

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["PYDN_OFFLINE"] = "1"  # for child processes too
if hasattr(signal, "SIGHUP"):  # under nohup they would ignore it, and the tests that send it never end
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def corpus():
    """The folder of published models, photos, stock cfgs and datasets, which the repository cannot hold."""
    folder = os.environ.get("PYDN_CORPUS")
    if not folder:
        pytest.skip("PYDN_CORPUS is not set: see docs/development.md")
    return Path(folder).resolve()


@pytest.fixture(params=["numpy", "cpu", *gpus.KINDS])
def device(request):
    if request.param in ("numpy", "cpu"):
        yield request.param
    else:
        with gpus.running_on(request.param):
            yield "cuda"


@pytest.fixture(params=gpus.KINDS)
def cuda(request):
    """For a test of the CUDA backend that holds on the double and on real hardware alike."""
    with gpus.running_on(request.param):
        yield


@pytest.fixture
def double():
    """The pretended machine, with two cards."""
    with gpus.running_on("double") as machine:
        yield machine


@pytest.fixture(autouse=True)
def no_gpu_unasked(request, monkeypatch):
    """On a machine with a GPU, `auto` would take some tests of the CPU there, and `pydn new` full effort."""
    if "double" not in request.fixturenames:
        for caller in ("pydn.tasks.devices", "pydn.projects.start"):
            monkeypatch.setattr(f"{caller}.find_spec", lambda name: None)


@pytest.fixture(autouse=True)
def no_plots_unasked(request, monkeypatch):
    """A tiny network trains in less time than its chart and its report take."""
    if not request.node.get_closest_marker("plots"):
        monkeypatch.setattr("pydn.training.charting.draw_chart", lambda *_: np.zeros((1, 1, 3), np.uint8))
        for caller in ("pydn.cli.support.image_training", "pydn.api.project"):
            monkeypatch.setattr(f"{caller}.report_on_run", lambda *_: None)


@pytest.fixture(autouse=True)
def kernels_unasked(monkeypatch):
    """With an empty cache, `auto` would take some tests of the tuned backend to the reference."""
    monkeypatch.setattr("pydn.tasks.devices._FEW_PASSES", 0)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in an empty folder and without a display."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pydn.vision.display.has_display", lambda: False)

    def run(*arguments, stdin=b""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        capsys.readouterr()
        status = main.run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
