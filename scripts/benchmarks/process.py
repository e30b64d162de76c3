"""`detector test` as a user runs it: the whole process, from start to exit."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarks import tables
from benchmarks.bench import PYDN, Bench
from benchmarks.commands import Command, Cost, check_against_darknet, cost, median_costs, predicting
from benchmarks.models import FASTEST, Model, prepared
from pydn.backends.cpu.library import has_inference_kernels, load_kernels

SMALL = "yolov4-tiny"
FOLDER_PHOTOS = 500
_COMPILING_SECONDS = 300


def one_photo(bench: Bench) -> None:
    """One photo: time and memory, against darknet."""
    programs = {"pydn": PYDN} | {peer: bench.darknet() for peer in bench.available("darknet")}
    tables.heading("One photo, whole process", *programs, *["Time, × pydn's"] * (len(programs) - 1))
    for name in bench.chosen(SMALL, "yolov4"):
        model = prepared(bench, name)
        _warm_up(bench, model, compare="darknet" in programs)
        commands = {
            name: Command(predicting(program, model, model.photo)) for name, program in programs.items()
        }
        _row(model.name, *median_costs(bench, commands).values())


def first_run(bench: Bench) -> None:
    """One photo with no compiled kernels in the cache, beside later runs, which have them."""
    tables.heading("One photo, whole process", "The first run ever", "A later one", "Time, × a later one's")
    for name in bench.chosen(SMALL, *[FASTEST] * bool(bench.corpus)):
        command = Command(predicting(PYDN, model := prepared(bench, name), model.photo))
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, PYDN_CACHE=cache):
            first, deadline = cost(bench, command), time.monotonic() + _COMPILING_SECONDS
            while not has_inference_kernels():
                if time.monotonic() > deadline:
                    sys.exit("the first run left no kernels for later ones")
                time.sleep(0.5)
            later = median_costs(bench, {"later": command})["later"]
        tables.row(name, str(first), str(later), tables.ratio(first.seconds, later.seconds))


def folder_of_photos(bench: Bench) -> None:
    """A folder of 500 JPEGs to JSON, against darknet."""
    darknet, model, count = bench.darknet(), prepared(bench, SMALL), 3 if bench.quick else FOLDER_PHOTOS
    _warm_up(bench, model, compare=True)
    folder = photos(bench, model, count)
    listed = "".join(f"{photo}\n" for photo in folder.iterdir())  # darknet takes no folder
    commands = {
        "pydn": Command(predicting(PYDN, model, folder, "-out", "pydn-found.json")),
        "darknet": Command(predicting(darknet, model, "-out", "darknet-found.json"), listed),
    }
    costs = median_costs(bench, commands, rounds=1)  # so many photos are an average already
    for name in commands:
        if len(json.loads((bench.workspace / f"{name}-found.json").read_text())) != count:
            sys.exit(f"{name} did not report on all {count} photos")
    tables.heading(f"{count} JPEGs to JSON, whole process", *costs, "Time, × pydn's")
    _row(model.name, *costs.values())


def memory_over_photos(bench: Bench) -> None:
    """Whether memory stays flat from 100 photos to 1,000."""
    model = prepared(bench, SMALL)
    _warm_up(bench, model, compare=False)
    tables.heading(f"A folder to JSON, {model.name}", "pydn")
    for count in (2, 20) if bench.quick else (100, 1000):
        command = Command(predicting(PYDN, model, photos(bench, model, count), "-out", "pydn-found.json"))
        _row(f"{count:,} photos", cost(bench, command))


def _warm_up(bench: Bench, model: Model, compare: bool) -> None:
    """With the kernels compiled, so that no run takes the reference backend or compiles beside another."""
    load_kernels({"depthwise.depthwise", "xnor.xnor"})
    if compare:
        check_against_darknet(bench, model)
    else:
        cost(bench, Command(predicting(PYDN, model, model.photo)))


def photos(bench: Bench, model: Model, count: int) -> Path:
    """One photo over and over, since the seeded weights find a realistic number of boxes only in that."""
    folder = Path(tempfile.mkdtemp(dir=bench.workspace))
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(model.photo.read_bytes())
    return folder


def _row(name: str, ours: Cost, *theirs: Cost) -> None:
    tables.row(
        name, str(ours), *map(str, theirs), *(tables.ratio(one.seconds, ours.seconds) for one in theirs)
    )
