"""Making and updating a project of many small images."""

import resource
import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks import tables
from benchmarks.bench import PYDN, Bench
from benchmarks.commands import Command, cost

IMAGES = 100_000
SIDE = 32  # pixels


def new_and_update(bench: Bench) -> None:
    """`pydn new` on 100,000 small images, and updates with nothing new and with one image more."""
    count = 200 if bench.quick else IMAGES
    folder, project = bench.workspace / "many", bench.workspace / "many-project"
    write_set(folder, range(count))
    tables.heading(f"{count:,} images of {SIDE}x{SIDE}", "CPU time, s", "Peak memory, MB")
    _measure(bench, "new", [folder, "-out", project], expected="images:")
    _measure(bench, "-update, with nothing new", [project, "-update"], expected="nothing is new")
    write_set(folder, [count])
    _measure(bench, "-update, with one image more", [project, "-update"], expected="new images: 1 ")


def write_set(folder: Path, numbers: range | list[int]) -> None:
    """JPEGs of smooth patterns, each with one box."""
    folder.mkdir(exist_ok=True)
    (folder / "classes.txt").write_text("even\nodd\n")
    for number in numbers:
        rng = np.random.default_rng(number)
        pixels = cv2.resize(rng.integers(256, size=(6, 6, 3), dtype=np.uint8), (SIDE, SIDE))
        cv2.imwrite(str(folder / f"{number}.jpg"), pixels)
        x, y = rng.uniform(0.3, 0.7, 2)
        (folder / f"{number}.txt").write_text(f"{number % 2} {x:.6f} {y:.6f} 0.4 0.4\n")


def _measure(bench: Bench, title: str, words: list[object], expected: str) -> None:
    before = _cpu_seconds()
    megabytes = cost(bench, Command([PYDN, "new", *words])).megabytes
    seconds = _cpu_seconds() - before
    printed = (bench.workspace / "stdout").read_text()
    if expected not in printed:
        sys.exit(f"pydn new printed {printed!r}, without {expected!r}")
    tables.row(title, f"{seconds:.1f}", f"{megabytes:,.0f}")


def _cpu_seconds() -> float:
    """Of all child processes so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
