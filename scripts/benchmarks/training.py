"""A detector's training step, without loading or augmentation.

pydn's step includes its YOLO loss. PyTorch has no such loss, and gets a sum of squares, which costs less.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.bench import Bench, MissingError
from benchmarks.contenders import Entry, race, started, worker
from benchmarks.description import write_description
from benchmarks.models import FASTEST, OWN, network_input, prepared
from benchmarks.precisions import TOLERANCES
from pydn.backends.cpu.target import HAS_BFLOAT16
from pydn.network.classes import class_count
from pydn.network.network import Network

BATCH = 8
BOXES_PER_IMAGE = 7  # as in COCO

_ENGINES = ("pydn", "pytorch")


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
        entry = _entries(bench, name, rows)
        entries = {engine: entry(engine) for engine in _ENGINES}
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
    for name in bench.chosen("yolov4-tiny", OWN):
        entry = _entries(bench, name, rows)
        entries = {"pydn": entry("pydn")} | {f"{one} -half": entry(one, half=True) for one in _ENGINES}
        exact, ours, theirs = (one.milliseconds for one in race(bench, entries, TOLERANCES["half"]).values())
        cells = (f"{1000 * rows / ms:.1f} ({tables.ratio(ms, ours)})" for ms in (exact, theirs))
        tables.row(name, f"{1000 * rows / ours:.1f}", *cells)


def _entries(bench: Bench, name: str, rows: int) -> Callable[..., Entry]:
    """A function from an engine, and `half`, to its worker."""
    model, batch = prepared(bench, name, rows), bench.workspace / "batch.npz"
    network = model.load()
    np.savez(batch, **training_batch(network, model.photo, rows))
    description = write_description(model.cfg.with_suffix(".npz"), network.graph)
    files = {"pydn": {"cfg": model.cfg, "weights": model.weights}, "pytorch": {"description": description}}
    return lambda engine, **flags: worker(bench, engine, "train", batch=batch, **files[engine], **flags)


def training_batch(network: Network, photo: Path, rows: int) -> dict[str, np.ndarray]:
    rng, boxes = np.random.default_rng(0), (rows, BOXES_PER_IMAGE)
    pixels = network_input(network, photo)
    x = np.concatenate([np.roll(pixels, 16 * row, axis=2) for row in range(rows)]).transpose(0, 3, 1, 2)
    parts = (
        rng.integers(class_count(network.graph), size=(*boxes, 1)),
        rng.uniform(0.2, 0.8, (*boxes, 2)),
        rng.uniform(0.05, 0.4, (*boxes, 2)),
    )
    return {"x": np.ascontiguousarray(x), "truth": np.concatenate(parts, -1)}
