"""How good a model `pydn new` and `pydn train` give with nothing tuned, and at what cost in CPU time."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pydn
from benchmarks import tables
from benchmarks.bench import Bench
from pydn.models.project_folder import find_project
from pydn.tasks import DETECTOR
from pydn.vision.images import read_image

SETS = ("bccd", "aquarium", "chess")
SEEDS = (1, 2)

_YOLOV8N = "models/onnx/yolov8n.onnx"
_PEER_MINUTES = 15
_OUR_MINUTES = 5
_PEER_SIDE = 640  # Ultralytics' default, unless the images are smaller
_WORKER = Path(__file__).with_name("workers") / "train_ultralytics.py"


class Result(NamedTuple):
    cpu_minutes: float
    scores: list[float]  # a detector's two mAPs, or a classifier's top-1

    def __str__(self) -> str:
        scores = " / ".join(f"{score:.3f}" for score in self.scores)
        return f"{scores} in {self.cpu_minutes:.1f} CPU minutes"


def at_the_defaults(bench: Bench) -> None:
    """The test score of the defaults on BCCD, Aquarium and Chess, or on each --set. Only with --only."""
    tables.heading("Set", "mAP@0.5 / mAP@0.5:0.95, or top-1: the mean of two seeds")
    for folder in _sets(bench):
        tables.row(folder.name, str(_trained(bench, _project(bench, folder))))


def from_yolov8n(bench: Bench) -> None:
    """The same sets from YOLOv8n's weights, beside Ultralytics from the same. Only with --only."""
    start, peers = bench.from_corpus(_YOLOV8N), bench.available("ultralytics")
    tables.heading("Set", "pydn", f"pydn with -minutes {_OUR_MINUTES}", *["Ultralytics"] * len(peers))
    for folder in _sets(bench):
        project = _project(bench, folder, start)
        results = [_trained(bench, project), _trained(bench, project, _OUR_MINUTES)]
        results += [_by_ultralytics(bench, project, start) for _ in peers]
        tables.row(folder.name, *map(str, results))


def _sets(bench: Bench) -> list[Path]:
    return list(bench.sets or [bench.from_corpus(f"datasets/{name}") for name in SETS])


def _project(bench: Bench, folder: Path, start: Path | None = None) -> pydn.Project:
    return pydn.Project.create(folder, tempfile.mkdtemp(dir=bench.workspace), from_=start, effort="quick")


def _trained(bench: Bench, project: pydn.Project, minutes: float | None = None) -> Result:
    """The mean over the seeds. Each run has one thread, so that the clock's minutes are the CPU's."""
    minutes = 0.1 if bench.quick else minutes
    spent, scores = [], []
    for seed in SEEDS:
        before = time.process_time()
        network = project.train(minutes=minutes, seed=seed, clear=True, device="cpu", threads=1)
        spent.append((time.process_time() - before) / 60)
        scores.append(_scores(network, project))
    return Result(float(np.mean(spent)), np.mean(scores, 0).tolist())


def _scores(network: pydn.Network, project: pydn.Project) -> list[float]:
    score = network.score(project, list="test" if find_project(project.folder).data.test else "valid")
    return [score.map, score.map_50_95] if isinstance(score, pydn.DetectorScore) else [score.top1]


def _by_ultralytics(bench: Bench, project: pydn.Project, start: Path) -> Result:
    """One run on the project's lists. pydn scores its export, so that both sides have one scorer."""
    dataset = DETECTOR.read(find_project(project.folder).data, ["train", "valid"])
    lists = {
        side: [(str(one.image.absolute()), one.labels.tolist()) for one in dataset.on(side).samples]
        for side in dataset.sides
    }
    longest = max(max(read_image(image).shape) for image in dataset.on("valid").images)
    minutes = 0.1 if bench.quick else _PEER_MINUTES
    job = {
        "names": dataset.names,
        "lists": lists,
        "weights": str(start),
        "side": min(longest, _PEER_SIDE),
        "seconds": 60 * minutes,
    }
    folder = Path(tempfile.mkdtemp(dir=bench.workspace))
    command = [bench.python("ultralytics"), _WORKER]
    subprocess.run(command, input=json.dumps(job), text=True, stdout=sys.stderr, cwd=folder, check=True)
    return Result(minutes, _scores(pydn.load(folder / "best.onnx"), project))
