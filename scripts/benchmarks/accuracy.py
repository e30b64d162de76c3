"""How good a detector the defaults give, and at what cost, beside YOLO11n after as many seconds."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pydn
from benchmarks import tables
from benchmarks.bench import Bench
from pydn.data.dataset import SIDES
from pydn.models.project_folder import find_project
from pydn.tasks import DETECTOR

SETS = ("bccd", "aquarium", "chess")

_WORKER = Path(__file__).with_name("workers") / "train_ultralytics.py"


def at_the_defaults(bench: Bench) -> None:
    """mAP after `pydn new` and `pydn train`, on BCCD, Aquarium and Chess, or each --set. Only with --only."""
    folders = bench.sets or [bench.from_corpus(f"datasets/{name}") for name in SETS]
    peers = bench.available("ultralytics")
    tables.heading("Set", "Input", "List", "Seconds", "mAP@0.5 / mAP@0.5:0.95", *["YOLO11n's"] * len(peers))
    for folder in folders:
        project = pydn.Project.create(folder, tempfile.mkdtemp(dir=bench.workspace), effort="quick")
        start = time.perf_counter()
        network = project.train(epochs=0.05 if bench.quick else None, seed=1, device="cpu")
        seconds = time.perf_counter() - start
        key = "test" if (project.folder / "test.txt").exists() else "valid"
        score = network.score(project, list=key)
        scores = [(score.map, score.map_50_95)]
        scores += [yolo11n(bench, project.folder, network.names, max(network.size), seconds) for _ in peers]
        cells = ("{:.3f} / {:.3f}".format(*pair) for pair in scores)
        tables.row(folder.name, "{}x{}".format(*network.size), key, f"{seconds:,.0f}", *cells)


def yolo11n(bench: Bench, project: Path, names: list[str], side: int, seconds: float) -> tuple[float, float]:
    """From scratch, on the project's lists and at its input's longer side."""
    data, folder = find_project(project).data, Path(tempfile.mkdtemp(dir=bench.workspace))
    lists = {
        key: [(str(one.image.absolute()), one.labels.tolist()) for one in DETECTOR.read(data, [key]).samples]
        for key in SIDES
        if getattr(data, key)
    }
    job = {"names": names, "lists": lists, "side": side, "seconds": seconds, "threads": bench.threads}
    command = [bench.python("ultralytics"), _WORKER]
    subprocess.run(command, input=json.dumps(job), text=True, stdout=sys.stderr, cwd=folder, check=True)
    loose, strict = json.loads((folder / "scores.json").read_text())
    return loose, strict
