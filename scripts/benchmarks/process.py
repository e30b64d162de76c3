"""Whole commands: their time from start to exit, and their peak memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.models import Model

ROUNDS = 7
PYDN = Path(sys.executable).with_name("pydn")

# A child's peak memory starts from its parent's, so a small process does the measuring.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def one_photo(model: Model, darknet: Path | None, workspace: Path) -> dict[str, Cost]:
    """The median cost of `detector test` on one photo, taking turns, once both have found the same boxes."""
    programs = {"pydn": PYDN} | ({"darknet": darknet} if darknet else {})
    found = []
    for program in programs.values():
        _cost([*_detect(program, model), model.photo, "-out", "found.json"], workspace)
        found.append(len(json.loads((workspace / "found.json").read_text())[0]["objects"]))
    # Their JPEG decoders differ, which moves a box near the threshold in or out.
    if not min(found) >= 0.7 * max(found) > 0:
        sys.exit(f"{model.name}: the numbers of boxes differ: {dict(zip(programs, found, strict=True))}")

    rounds = [
        {
            name: _cost([*_detect(program, model), model.photo], workspace)
            for name, program in programs.items()
        }
        for _ in range(ROUNDS)
    ]
    return {
        name: Cost(*map(statistics.median, zip(*(costs[name] for costs in rounds), strict=True)))
        for name in programs
    }


def first_run(model: Model, workspace: Path) -> Cost:
    """With no compiled kernels in the cache."""
    with tempfile.TemporaryDirectory() as cache:
        return _cost([*_detect(PYDN, model), model.photo], workspace, PYDN_CACHE=cache)


def many_photos(model: Model, count: int, workspace: Path) -> Cost:
    """A folder of photos to JSON."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"{number}{model.photo.suffix}").symlink_to(model.photo)
        return _cost([*_detect(PYDN, model), folder, "-out", "found.json"], workspace)


def _detect(program: Path, model: Model) -> list[object]:
    return [program, "detector", "test", model.data, model.cfg, model.weights, "-dont_show"]


def _cost(command: Sequence[object], folder: Path, **environment: str) -> Cost:
    measured = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(measured, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(measured[4:])} failed:\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))
