"""A GPU's forward pass and training step. Both contenders start from the host's arrays."""

import numpy as np

from benchmarks import tables
from benchmarks.bench import Bench, MissingError
from benchmarks.contenders import race, worker
from benchmarks.description import write_description
from benchmarks.models import prepared
from benchmarks.training import training_batch
from pydn.backends.cuda.cards import find_card
from pydn.errors import PydnError

WORK = (
    ("forward", "yolov4-tiny", 1),
    ("forward", "yolov4", 16),
    ("train", "yolov4-tiny", 16),
    ("train", "yolov4", 16),
)
TOLERANCE = 5e-2  # each rounds the operands of a hundred layers to 11 bits, in its own way


def against_pytorch(bench: Bench) -> None:
    """The first GPU, against PyTorch with cuDNN in eager mode, at the same precision."""
    try:
        card = find_card(0)
    except PydnError as error:
        raise MissingError("a GPU") from error
    has_peer = "torch" in bench.environments
    if not has_peer:
        print("\nPyTorch is left out: name an environment with a CUDA build of it, as --env torch=VENV.")
    tables.heading(card.name, "Precision", "pydn, ms", "pytorch, ms", "pydn's speed")
    for task, name, rows in WORK:
        if not bench.chosen(name):
            continue
        model, batch, x = prepared(bench, name), bench.workspace / "batch.npz", bench.workspace / "input.npy"
        network = model.load()
        arrays = training_batch(network, model.photo, min(rows, 2) if bench.quick else rows)
        np.savez(batch, **arrays)
        np.save(x, arrays["x"])
        cfg = prepared(bench, name, len(arrays["x"])).cfg if task == "train" else model.cfg
        description = write_description(model.cfg.with_suffix(".npz"), network.graph)
        for half in (False, True):
            given = {"x": x, "half": half} if task == "forward" else {"batch": batch, "half": half}
            own = {"maps": []} if task == "forward" else {}
            files = {"cfg": cfg, "weights": model.weights}
            entries = {"pydn": worker(bench, "pydn", task, device="cuda", **files, **given, **own)}
            if has_peer:
                entries["pytorch"] = worker(
                    bench, "pytorch", f"{task}_on_gpu", description=description, **given
                )
            times = {name: result.milliseconds for name, result in race(bench, entries, TOLERANCE).items()}
            cells = ["", ""]
            if has_peer:
                cells = [f"{times['pytorch']:.2f}", tables.ratio(times["pytorch"], times["pydn"])]
            label = f"{name}, {task}, batch {rows}"
            tables.row(label, "float16" if half else "TF32", f"{times['pydn']:.2f}", *cells)
