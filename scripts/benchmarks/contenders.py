"""Contenders wait in processes of their own, and take turns, so that a noisy machine treats them alike."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from benchmarks.bench import Bench

TURN_SECONDS = 0.5
SETTLE_SECONDS = 0.2  # for the last contender's threads to stop spinning
TOLERANCE = 2e-3  # of the largest output
OPENCV_TOLERANCE = 1e-2  # on yolov4 it is 2e-3 away from the reference backend, where pydn is 1e-5 away

_TIME = re.compile(r"Predicted in ([\d.]+) milli-seconds")


class Entry(NamedTuple):
    """A program that answers each line on its stdin with a time, as `darknet detector test` does."""

    command: Sequence[object]
    request: str = ""
    outputs: Path | None = None  # where it saves what it computes
    tolerance: float | None = None  # in place of the race's


class Result(NamedTuple):
    milliseconds: float  # the best
    megabytes: float  # the process's peak


def worker(bench: Bench, engine: str, task: str, **arguments: object) -> Entry:
    """The function `task` of workers/on_<engine>.py, in that engine's environment."""
    outputs = bench.workspace / "-".join([engine, *filter(arguments.get, ("half", "int8")), "outputs.npz"])
    given = json.dumps({"threads": bench.threads, **arguments}, default=str)
    return Entry(
        [bench.python(engine), "-m", "benchmarks.workers.serve", engine, task, given, outputs], "", outputs
    )


def race(bench: Bench, entries: Mapping[str, Entry], tolerance: float = TOLERANCE) -> dict[str, Result]:
    """Nothing is timed until the outputs have been seen to agree with those of the entry `pydn`."""
    with ExitStack() as stack:
        contenders = {name: stack.enter_context(started(bench, entry)) for name, entry in entries.items()}
        for name, entry in entries.items():
            if name != "pydn" and entry.outputs:
                _check_agreement(name, entries["pydn"].outputs, entry.outputs, entry.tolerance or tolerance)
        seconds = 0 if bench.quick else TURN_SECONDS
        rounds = [
            {name: one.best_within(seconds) for name, one in contenders.items()} for _ in range(bench.rounds)
        ]
        for name in contenders:
            turns = [times[name] for times in rounds]
            bench.spreads.append(float(np.median(turns) / min(turns)))
        return {
            name: Result(min(times[name] for times in rounds), one.peak_megabytes())
            for name, one in contenders.items()
        }


class Contender(NamedTuple):
    process: subprocess.Popen[str]
    request: str
    errors: IO[str]

    def milliseconds(self) -> float:
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{self.request}\n".encode())
        for line in self.process.stdout:
            if found := _TIME.search(line):
                return float(found[1])
        self.errors.seek(0)
        sys.exit(f"{' '.join(self.process.args)} stopped:\n{self.errors.read()[-2000:]}")

    def best_within(self, seconds: float) -> float:
        time.sleep(SETTLE_SECONDS)
        deadline, best = time.perf_counter() + seconds, self.milliseconds()
        while time.perf_counter() < deadline:
            best = min(best, self.milliseconds())
        return best

    def peak_megabytes(self) -> float:
        """From Linux's /proc, since `ru_maxrss` would start from this process's own peak."""
        status = Path(f"/proc/{self.process.pid}/status")
        return (
            int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6
            if status.exists()
            else np.nan
        )


@contextmanager
def started(bench: Bench, entry: Entry) -> Iterator[Contender]:
    """The contender has answered once, and so is warm."""
    command = list(map(str, entry.command))
    folders = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(command, cwd=bench.workspace, env=environment, text=True, **pipes) as process:
            contender = Contender(process, entry.request, errors)
            contender.milliseconds()
            yield contender


def _check_agreement(peer: str, ours: Path, theirs: Path, tolerance: float) -> None:
    with np.load(ours) as want, np.load(theirs) as got:
        error = np.max([np.abs(got[key] - want[key]).max() / np.abs(want[key]).max() for key in got])
    if not error <= (OPENCV_TOLERANCE if peer == "opencv" else tolerance):
        sys.exit(f"pydn and {peer} differ by {error:.1e} of the largest output")
