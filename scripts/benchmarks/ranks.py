"""How training scales from one MPI rank to two, with a thread each."""

import re
import shutil
import statistics

from benchmarks import tables
from benchmarks.bench import PYDN, Bench, MissingError
from benchmarks.commands import Command, output
from benchmarks.models import prepared, write_cfg

BATCH = 8
WARM_UP = 2  # iterations

_ITERATION = re.compile(r"Loaded: (\S+) seconds\n.* rate, (\S+) seconds")


def two_against_one(bench: Bench) -> None:
    """`detector train` with its loading and augmentation, on two one-thread ranks against one."""
    if not (launcher := shutil.which("mpiexec")):
        raise MissingError("mpiexec")
    tables.heading(f"Training on ranks, batch {BATCH}", "One, images/s", "Two, images/s", "Two's speed")
    model, folder = prepared(bench, "yolov4-tiny", BATCH), bench.workspace
    model.png.with_suffix(".txt").write_text("0 0.4 0.5 0.6 0.9\n")
    (folder / "ranks.txt").write_text(f"{model.png}\n" * BATCH)
    (folder / "ranks.data").write_text(f"{model.data.read_text()}train=ranks.txt\n")
    write_cfg(folder / "ranks.cfg", model.cfg, max_batches=WARM_UP + (1 if bench.quick else 5))
    command = [PYDN, "detector", "train", "ranks.data", "ranks.cfg", model.weights, "-threads", "1", "-nogpu"]

    def seconds(*prefix: str) -> list[float]:
        log = output(bench, Command([*prefix, *command]))
        return [float(loading) + float(step) for loading, step in _ITERATION.findall(log)[WARM_UP:]]

    rounds = [(seconds(), seconds(launcher, "-n", "2")) for _ in range(min(bench.rounds, 3))]
    one, two = (statistics.median(time for run in runs for time in run) for runs in zip(*rounds, strict=True))
    tables.row(model.name, f"{BATCH / one:.1f}", f"{BATCH / two:.1f}", tables.ratio(one, two))
