import io
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from pydn.cli import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of published models, photos, stock cfgs and datasets, which the repository cannot hold."""
    folder = os.environ.get("PYDN_CORPUS")
    if not folder:
        pytest.skip("PYDN_CORPUS is not set: see docs/development.md")
    return Path(folder).resolve()


@pytest.fixture(params=["numpy", "cpu"])
def device(request):
    return request.param


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in an empty folder and without a display."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pydn.vision.display.has_display", lambda: False)

    def run(*arguments, stdin=b""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data), "utf-8", "surrogateescape"))
        capsys.readouterr()
        status = main.run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
