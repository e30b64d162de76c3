"""Whole commands: their time from start to exit, their peak memory, and what they find."""

import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from benchmarks.bench import PYDN, Bench
from benchmarks.models import Model, write_cfg

# A child's peak memory starts from its parent's, so a small process does the measuring.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=open("stdout", "w")).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
sys.exit(status != 0)
"""
_COMPARED = 3  # of the best confidences: a box near the threshold may be in or out
_TOLERANCE = 0.02

Key = TypeVar("Key")


class Command(NamedTuple):
    words: Sequence[object]
    stdin: str = ""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def cost(bench: Bench, command: Command, **environment: str) -> Cost:
    words = list(map(str, command.words))
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *words],
        input=command.stdin,
        cwd=bench.workspace,
        env=os.environ | environment,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def output(bench: Bench, command: Command) -> str:
    cost(bench, command)
    return (bench.workspace / "stdout").read_text(errors="replace")


def median_costs(bench: Bench, commands: Mapping[Key, Command], rounds: int | None = None) -> dict[Key, Cost]:
    """The commands take turns."""
    taken = [
        {name: cost(bench, one) for name, one in commands.items()} for _ in range(rounds or bench.rounds)
    ]
    return {
        name: Cost(*map(statistics.median, zip(*(costs[name] for costs in taken), strict=True)))
        for name in commands
    }


def predicting(program: Path, model: Model, *more: object) -> list[object]:
    """The same words do for pydn and for darknet."""
    task = ("detector", "test") if model.is_detector else ("classifier", "predict")
    return [program, *task, model.data, model.cfg, model.weights, *more, "-dont_show"]


def check_against_darknet(bench: Bench, model: Model) -> None:
    """On the photo without loss, since their JPEG decoders differ.

    darknet's AVX build pools wrongly at stride 1 on maps over 12 wide, as in yolov4, so the input is small.
    """
    side, small = min(model.load().graph.input_shape.width, 320), bench.workspace / "small.cfg"
    write_cfg(small, model.cfg, width=side, height=side)
    model = replace(model, cfg=small)
    ours, theirs = (_best_confidences(bench, program, model) for program in (PYDN, bench.darknet()))
    if not (len(ours) == len(theirs) > 0 and np.allclose(ours, theirs, rtol=_TOLERANCE)):
        sys.exit(f"{model.name}: pydn's best confidences are {ours}, but darknet's are {theirs}")


def _best_confidences(bench: Bench, program: Path, model: Model) -> list[float]:
    if model.is_detector:
        cost(bench, Command(predicting(program, model, model.png, "-thresh", 0.1, "-out", "found.json")))
        (image,) = json.loads((bench.workspace / "found.json").read_text())
        found = [box["confidence"] for box in image["objects"]]
    else:
        printed = output(bench, Command(predicting(program, model, model.png)))
        found = list(map(float, re.findall(r": (\d\.\d+)$", printed, re.MULTILINE)))
    return sorted(found, reverse=True)[:_COMPARED]
