"""The forward pass at batch 1. Each contender waits in its own process, and they take turns."""

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.models import Model, network_input
from pydn.backends.devices import backend_for
from pydn.formats.cache import cache_folder
from pydn.network.loading import load_network

ROUNDS = 5
TURN_SECONDS = 0.5
SETTLE_SECONDS = 0.2  # for the last contender's threads to stop spinning
TOLERANCE = 2e-3  # of the largest output

_TIME = re.compile(r"Predicted in ([\d.]+) milli-seconds")


class Contender:
    """A process that answers a line with a time, as `darknet detector test` does."""

    def __init__(self, command: Sequence[object], request: str, folder: Path) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(list(map(str, command)), cwd=folder, text=True, bufsize=1, **pipes)
        self.request = request

    def milliseconds(self) -> float:
        print(self.request, file=self.process.stdin)
        for line in self.process.stdout:
            if found := _TIME.search(line):
                return float(found[1])
        sys.exit(f"{self.process.args[0]} stopped: {' '.join(self.process.args)}")

    def best_of_turn(self) -> float:
        time.sleep(SETTLE_SECONDS)
        deadline, best = time.perf_counter() + TURN_SECONDS, self.milliseconds()
        while time.perf_counter() < deadline:
            best = min(best, self.milliseconds())
        return best


def time_forward(model: Model, threads: int, darknet: Path | None, workspace: Path) -> dict[str, float]:
    """Each contender's best time in ms, once the outputs have been seen to agree."""
    network = load_network(model.cfg, model.weights, backend_for("numpy"))
    np.save(
        workspace / "input.npy",
        np.ascontiguousarray(network_input(network, model.photo).transpose(0, 3, 1, 2)),
    )
    with ExitStack() as processes:
        contenders = {}
        for engine, python in (("pydn", sys.executable), ("opencv", _opencv_python())):
            files = (model.cfg, model.weights, "input.npy", f"{engine}.npz")
            command = [
                python,
                Path(__file__).with_name("worker.py"),
                engine,
                *files,
                threads,
                *network.results,
            ]
            contenders[engine] = Contender(command, "", workspace)
        if darknet:
            command = [darknet, "detector", "test", model.data, model.cfg, model.weights, "-dont_show"]
            contenders["darknet"] = Contender(command, str(model.photo), workspace)
        for contender in contenders.values():
            processes.enter_context(contender.process)
            contender.milliseconds()

        _check_agreement(model, workspace / "pydn.npz", workspace / "opencv.npz")
        rounds = [
            {name: contender.best_of_turn() for name, contender in contenders.items()} for _ in range(ROUNDS)
        ]
    return {name: min(times[name] for times in rounds) for name in contenders}


def _check_agreement(model: Model, ours: Path, theirs: Path) -> None:
    with np.load(ours) as got, np.load(theirs) as want:
        error = max(np.abs(got[key] - want[key]).max() / np.abs(want[key]).max() for key in want)
    if not error <= TOLERANCE:
        sys.exit(f"{model.name}: pydn and {theirs.stem} differ by {error:.1e} of the largest output")


def _opencv_python() -> Path:
    """OpenCV 5 cannot read darknet's files, so version 4 gets an environment of its own."""
    folder = cache_folder() / "bench" / "opencv4"
    python = folder / "bin" / "python"
    if not python.exists() or subprocess.run([python, "-c", "import cv2"], capture_output=True).returncode:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "opencv-python-headless<5"], check=True)
    return python
