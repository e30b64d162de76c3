"""A GPU's forward pass and training step. Both contenders start from the host's arrays."""

import numpy as np

from benchmarks import tables
from benchmarks.bench import Bench, MissingError
from benchmarks.contenders import Entry, race, worker
from benchmarks.description import write_description
from benchmarks.models import prepared
from benchmarks.precisions import TOLERANCES
from benchmarks.training import training_batch
from pydn.backends.cuda.cards import Card, find_card
from pydn.errors import PydnError

WORK = (
    ("forward", "yolov4-tiny", 1),
    ("forward", "yolov4", 16),
    ("train", "yolov4-tiny", 16),
    ("train", "yolov4", 16),
)
TOLERANCE = 5e-2  # each rounds the operands of a hundred layers to 11 bits, in its own way


def against_pytorch(bench: Bench) -> None:
    """The first GPU, against PyTorch with cuDNN in eager mode, by default and in float16."""
    try:
        card = find_card(0)
    except PydnError as error:
        raise MissingError("a GPU") from error
    if "torch" not in bench.environments:
        print("\nPyTorch is left out: name an environment with a CUDA build of it, as --env torch=VENV.")
    peers = (f"{peer}, ms (pydn's speed)" for peer in ("pytorch", "pytorch in float16"))
    tables.heading(card.name, "pydn, ms", "pydn -half, ms", *peers)
    for task, name, rows in WORK:
        if not bench.chosen(name):
            continue
        results = race(bench, _entries(bench, card, task, name, rows), TOLERANCE)
        times = {entry: result.milliseconds for entry, result in results.items()}
        ours, in_half = times["pydn"], times.get("pydn -half")
        tables.row(
            f"{name}, {task}, batch {rows}",
            f"{ours:.2f}",
            f"{in_half:.2f}" if in_half else "",
            _compared(times.get("pytorch"), ours),
            _compared(times.get("pytorch -half"), in_half or ours),
        )


def _entries(bench: Bench, card: Card, task: str, name: str, rows: int) -> dict[str, Entry]:
    """A card with TF32 ignores pydn's -half, so there it has no entry."""
    model = prepared(bench, name)
    network = model.load()
    arrays = training_batch(network, model.photo, min(rows, 2) if bench.quick else rows)
    if task == "forward":
        np.save(x := bench.workspace / "input.npy", arrays["x"])
        given, own = {"x": x}, {"cfg": model.cfg, "maps": []}
    else:
        np.savez(batch := bench.workspace / "batch.npz", **arrays)
        given, own = {"batch": batch}, {"cfg": prepared(bench, name, len(arrays["x"])).cfg}
    own |= {"weights": model.weights, "device": "cuda"}
    description = write_description(model.cfg.with_suffix(".npz"), network.graph)

    entries = {}
    for suffix, half in (("", False), (" -half", True)):
        if not (half and card.has_tf32):
            entries[f"pydn{suffix}"] = worker(bench, "pydn", task, half=half, **given, **own)
        if "torch" in bench.environments:
            peer = worker(bench, "pytorch", f"{task}_on_gpu", half=half, description=description, **given)
            # In float16 PyTorch rounds its tensors too, as the CPU's peers do in bfloat16.
            entries[f"pytorch{suffix}"] = peer._replace(tolerance=TOLERANCES["half"] if half else None)
    return entries


def _compared(theirs: float | None, ours: float) -> str:
    return f"{theirs:.2f} ({tables.ratio(theirs, ours)})" if theirs else ""
