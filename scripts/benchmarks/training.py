"""A detector's training step, without loading or augmentation.

pydn's step includes its YOLO loss. PyTorch has no such loss, and gets a sum of squares, which costs less.
"""

import numpy as np

from benchmarks import tables
from benchmarks.bench import Bench, MissingError
from benchmarks.contenders import Entry, race, started, worker
from benchmarks.description import write_description
from benchmarks.models import FASTEST, network_input, prepared
from benchmarks.precisions import TOLERANCES
from pydn.backends.cpu.target import HAS_BFLOAT16

BATCH = 8
BOXES_PER_IMAGE = 7  # as in COCO


def detectors(bench: Bench) -> None:
    """Images a second and peak memory in training at batch 8, against PyTorch."""
    rows = 2 if bench.quick else BATCH
    headings = (
        "pydn, images/s",
        "pytorch, images/s",
        "pydn's speed",
        "pydn, MB",
        "pytorch, MB",
        "pydn's memory",
    )
    tables.heading(f"Training, batch {rows}", *headings)
    for name in bench.chosen("yolov4-tiny", *[FASTEST] * bool(bench.corpus)):
        entries = _entries(bench, name, rows)
        with started(bench, entries["pydn"]):
            pass  # the compiler's memory, which only a first run needs, is not counted
        ours, theirs = race(bench, entries).values()
        tables.row(
            name,
            *(f"{1000 * rows / result.milliseconds:.1f}" for result in (ours, theirs)),
            tables.ratio(theirs.milliseconds, ours.milliseconds),
            *(f"{result.megabytes:,.0f}" for result in (ours, theirs)),
            tables.ratio(ours.megabytes, theirs.megabytes),
        )


def in_bfloat16(bench: Bench) -> None:
    """Images a second in training with -half, against pydn's own float32, and PyTorch's autocast."""
    if not (HAS_BFLOAT16 or bench.quick):
        raise MissingError("a processor with AVX-512 BF16")
    rows = 2 if bench.quick else BATCH
    others = (f"{peer}, images/s (pydn's speed)" for peer in ("float32", "pytorch"))
    tables.heading(f"Training with -half, batch {rows}", "pydn, images/s", *others)
    for name in bench.chosen("yolov4-tiny"):
        entries = {"pydn": _entries(bench, name, rows)["pydn"]}
        entries |= {f"{key} -half": entry for key, entry in _entries(bench, name, rows, half=True).items()}
        exact, ours, theirs = (one.milliseconds for one in race(bench, entries, TOLERANCES["half"]).values())
        cells = (f"{1000 * rows / ms:.1f} ({tables.ratio(ms, ours)})" for ms in (exact, theirs))
        tables.row(name, f"{1000 * rows / ours:.1f}", *cells)


def _entries(bench: Bench, name: str, rows: int, half: bool = False) -> dict[str, Entry]:
    model, batch = prepared(bench, name, rows), bench.workspace / "batch.npz"
    network = model.load()
    np.savez(batch, **training_batch(network_input(network, model.photo), rows))
    description = write_description(model.cfg.with_suffix(".npz"), network.graph)
    return {
        "pydn": worker(bench, "pydn", "train", cfg=model.cfg, weights=model.weights, batch=batch, half=half),
        "pytorch": worker(bench, "pytorch", "train", description=description, batch=batch, half=half),
    }


def training_batch(photo: np.ndarray, rows: int) -> dict[str, np.ndarray]:
    rng, boxes = np.random.default_rng(0), (rows, BOXES_PER_IMAGE)
    x = np.concatenate([np.roll(photo, 16 * row, axis=2) for row in range(rows)]).transpose(0, 3, 1, 2)
    parts = (
        rng.integers(80, size=(*boxes, 1)),
        rng.uniform(0.2, 0.8, (*boxes, 2)),
        rng.uniform(0.05, 0.4, (*boxes, 2)),
    )
    return {"x": np.ascontiguousarray(x), "truth": np.concatenate(parts, -1)}
