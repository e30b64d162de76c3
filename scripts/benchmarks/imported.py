"""Today's YOLOs from their ONNX files, against OpenVINO and Ultralytics."""

from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.bench import PYDN, Bench
from benchmarks.commands import Command, cost, median_costs
from benchmarks.contenders import race, started, worker
from benchmarks.precisions import TOLERANCES, narrow_flags
from benchmarks.training import BATCH, training_batch
from pydn.backends.cpu.target import HAS_BFLOAT16
from pydn.backends.reference import Backend
from pydn.models.bundled import shipped
from pydn.models.finding import find_model
from pydn.network.cfg_edits import edited
from pydn.network.loading import load_graph, load_network
from pydn.network.norms import lacking_norms, restore_norms
from pydn.vision.fitting import fit
from pydn.vision.images import read_image

PHOTO = shipped("data/astronaut.jpg")
PUBLISHED = ("yolov5n", "yolov8n", "yolox_nano")  # in the corpus
SEEDED = "yolo11n"  # exported by Ultralytics, with random weights
TRAINED = ("yolov8n", SEEDED)
TAKES_BGR_BYTES = ("yolox_nano",)


def forward_passes(bench: Bench) -> None:
    """The forward pass of v5n, v8n, 11n and YOLOX-nano against OpenVINO, in float32 and at their fastest."""
    headings = ("pydn, ms", "openvino, ms (× pydn's)")
    tables.heading("Forward pass of an ONNX file", *headings, *(f"Fastest: {one}" for one in headings))
    flags = ["", *narrow_flags()]
    for name in (*PUBLISHED, SEEDED):
        model = _onnx_file(bench, name)
        inputs = _saved_inputs(bench, name, model)
        entries = {}
        for engine, flag in product(("pydn", "openvino"), flags):
            precision = {flag: True} if flag else {}
            entry = worker(bench, engine, "detect", model=model, x=inputs[engine], **precision)
            entries[f"{engine} {flag}".strip()] = entry._replace(tolerance=TOLERANCES.get(flag))
        times = {label: result.milliseconds for label, result in race(bench, entries).items()}
        ours = min((label for label in times if label.startswith("pydn")), key=times.get)
        theirs = min((label for label in times if label.startswith("openvino")), key=times.get)
        tables.row(
            name,
            f"{times['pydn']:.2f}",
            f"{times['openvino']:.2f} ({tables.ratio(times['openvino'], times['pydn'])})",
            f"{times[ours]:.2f}, {_precision_of(ours)}",
            f"{times[theirs]:.2f}, {_precision_of(theirs)} ({tables.ratio(times[theirs], times[ours])})",
        )


def training_steps(bench: Bench) -> None:
    """A training step of v8n and 11n at batch 8, against Ultralytics' network and loss on PyTorch."""
    precisions = {"": False, " -half": True} if HAS_BFLOAT16 else {"": False}
    labels = [f"{engine}{suffix}" for engine in ("pydn", "pytorch") for suffix in precisions]
    tables.heading(f"A training step, batch {BATCH}", *(f"{label}, ms" for label in labels), "pydn's speed")
    for name in TRAINED:
        cfg, weights, batch = _trainable(bench, name)
        entries = {}
        for suffix, half in precisions.items():
            ours = worker(bench, "pydn", "train", cfg=cfg, weights=weights, batch=batch, half=half)
            theirs = worker(bench, "ultralytics", "train", name=name, batch=batch, half=half)
            # Ultralytics builds its network anew, so the two have no outputs in common.
            entries[f"pydn{suffix}"] = ours._replace(outputs=None)
            entries[f"pytorch{suffix}"] = theirs._replace(outputs=None)
        times = {label: result.milliseconds for label, result in race(bench, entries).items()}
        ratios = (tables.ratio(times["pytorch"], times[f"pydn{suffix}"]) + suffix for suffix in precisions)
        tables.row(name, *(f"{times[label]:.0f}" for label in labels), ", ".join(ratios))


def one_photo(bench: Bench) -> None:
    """One photo through yolov8n.onnx as a whole process, against `yolo predict`."""
    model = _onnx_file(bench, "yolov8n")
    yolo = bench.python("ultralytics").with_name("yolo")
    commands = {
        "pydn": Command([PYDN, "detect", model, PHOTO, "-dont_show", "-device", "cpu"]),
        "yolo": Command([yolo, "predict", f"model={model}", f"source={PHOTO}", f"project={bench.workspace}"]),
    }
    for command in commands.values():
        cost(bench, command)  # the first run converts the file, and compiles
    ours, theirs = median_costs(bench, commands).values()
    tables.heading("One photo, whole process", "pydn detect", "yolo predict", "Time, × pydn's")
    tables.row(model.name, str(ours), str(theirs), tables.ratio(theirs.seconds, ours.seconds))


def _precision_of(label: str) -> str:
    return label.partition(" ")[2] or "float32"


@cache
def _onnx_file(bench: Bench, name: str) -> Path:
    if name != SEEDED:
        return bench.from_corpus(f"models/onnx/{name}.onnx")
    with started(bench, worker(bench, "ultralytics", "export", name=name, photo=PHOTO)):
        return bench.workspace / f"{name}.onnx"


def _saved_inputs(bench: Bench, name: str, model: Path) -> dict[str, Path]:
    """The photo at the model's size, as each engine takes it."""
    height, width, channels, _ = load_graph(find_model(str(model)).cfg, quiet=True).input_shape
    planes = fit(read_image(PHOTO), width, height, channels, "stretch").pixels.transpose(2, 0, 1)[None]
    planes = np.round(255 * planes) / 255
    arrays = {"pydn": planes, "openvino": 255 * planes[:, ::-1] if name in TAKES_BGR_BYTES else planes}
    files = {engine: bench.workspace / f"{engine}-input.npy" for engine in arrays}
    for engine, file in files.items():
        np.save(file, np.ascontiguousarray(arrays[engine], np.float32))
    return files


def _trainable(bench: Bench, name: str) -> tuple[Path, Path, Path]:
    """A cfg and weights with batch norm put back, as `pydn new -from` does, and a batch."""
    files = find_model(str(_onnx_file(bench, name)))
    network = load_network(files.cfg, files.weights, Backend(), quiet=True)
    arrays = training_batch(network, PHOTO, 2 if bench.quick else BATCH)
    edits = restore_norms(network, lacking_norms(network.graph), arrays["x"][:1].transpose(0, 2, 3, 1))
    edits[network.graph.settings.section.line] = {"batch": len(arrays["x"]), "learning_rate": 1e-5}
    cfg, weights, batch = (bench.workspace / f"{name}.{suffix}" for suffix in ("cfg", "weights", "npz"))
    cfg.write_text(edited(network.graph, edits), encoding="utf-8")
    network.save(weights)
    np.savez(batch, **arrays)
    return cfg, weights, batch
