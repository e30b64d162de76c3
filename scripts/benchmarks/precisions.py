"""-half and -int8: the forward pass against the peers at the same precision, and the cost in mAP."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

import pydn
from benchmarks import tables
from benchmarks.bench import PYDN, Bench, MissingError
from benchmarks.commands import Command, cost
from benchmarks.contenders import race, started, worker
from benchmarks.forward import MODELS, entry, saved_input
from benchmarks.models import FASTEST, prepared
from pydn.backends.cpu.target import BYTE_PRODUCTS, HAS_BFLOAT16
from pydn.backends.reference import Backend
from pydn.data.data_file import read_data
from pydn.layers.heads.box_head import Candidates
from pydn.models.finding import bundled_model
from pydn.network.loading import load_network
from pydn.tasks import DETECTOR
from pydn.tasks.detector.predict import Detector
from pydn.tasks.detector.score import mean_average_precision
from pydn.vision.images import read_image

TOLERANCES = {"half": 0.25, "int8": 0.75}  # of the largest output, in the worst one: they only catch a fault
PUBLISHED = ("yolov4-tiny", "yolo-fastest-1.1-xl")


def half_networks(bench: Bench) -> None:
    """The forward pass with -half, against pydn's own float32, and OpenVINO in bfloat16."""
    if not (HAS_BFLOAT16 or bench.quick):
        raise MissingError("a processor with AVX-512 BF16")
    _table(bench, "half", bench.available("openvino"))


def int8_networks(bench: Bench) -> None:
    """The forward pass with -int8, against pydn's own float32, and OpenVINO and ONNX Runtime in int8."""
    if not (BYTE_PRODUCTS or bench.quick):
        raise MissingError("a processor that multiplies bytes")
    _table(bench, "int8", bench.available("openvino", "onnxruntime"))


def at_their_fastest(bench: Bench) -> None:
    """The forward pass of yolo-fastest-1.1, with pydn and OpenVINO each at its fastest precision."""
    runtimes, flags = ["pydn", *bench.available("openvino")], ["", *narrow_flags()]
    times = _times(bench, FASTEST, product(runtimes, flags), TOLERANCES["int8"])
    fastest = [min((_label(one, flag) for flag in flags), key=times.__getitem__) for one in runtimes]
    tables.heading(f"{FASTEST}, at each one's fastest", "ms (× pydn's)")
    for name in fastest:
        tables.row(name, f"{times[name]:.2f} ({tables.ratio(times[name], times[fastest[0]])})")


def _times(bench: Bench, name: str, runs: Iterable[tuple[str, str]], tolerance: float) -> dict[str, float]:
    """Milliseconds, from one race, for each runtime and flag. An empty flag is float32."""
    x = saved_input(bench, model := prepared(bench, name))
    entries = {
        _label(one, flag): entry(bench, one, model, x, [], **({flag: True} if flag else {}))
        for one, flag in runs
    }
    return {label: one.milliseconds for label, one in race(bench, entries, tolerance).items()}


def _label(runtime: str, flag: str) -> str:
    return f"{runtime} -{flag}" if flag else runtime


def narrow_flags() -> list[str]:
    return [flag for flag, works in (("half", HAS_BFLOAT16), ("int8", BYTE_PRODUCTS)) if works]


def _table(bench: Bench, flag: str, peers: list[str]) -> None:
    others = (f"{peer}, ms (× pydn's)" for peer in ("float32", *peers))
    tables.heading(f"Forward pass, -{flag}", "pydn, ms", *others)
    for name in bench.chosen(*(name for name in MODELS if name != FASTEST or bench.corpus)):
        runs = [("pydn", ""), *((one, flag) for one in ("pydn", *peers))]
        exact, ours, *theirs = _times(bench, name, runs, TOLERANCES[flag]).values()
        tables.row(name, f"{ours:.2f}", *(f"{ms:.2f} ({tables.ratio(ms, ours)})" for ms in (exact, *theirs)))


def cost_in_map(bench: Bench) -> None:
    """mAP on coco-subset, or a --set like it, at each precision and in OpenVINO's int8. Only with --only."""
    folder = bench.sets[0] if bench.sets else bench.from_corpus("datasets/coco-subset")
    data, starter, peers = folder / f"{folder.name}.data", bundled_model(), bench.available("openvino")
    models = [(starter.cfg, starter.weights)]
    for stem in (f"models/{name}/{name}" for name in PUBLISHED):
        models.append((bench.from_corpus(f"{stem}.cfg"), bench.from_corpus(f"{stem}.weights")))
    flags = narrow_flags()
    tables.heading("mAP@0.5", "float32", *(f"-{flag}" for flag in flags), *(f"{one}'s int8" for one in peers))
    for cfg, weights in models:
        ours = (pydn.load(cfg, weights, device="cpu", **one) for one in ({}, *({f: True} for f in flags)))
        scores = [network.score(data, list="valid").map for network in ours]
        scores += [_in_openvino(bench, cfg, weights, data) for _ in peers]
        tables.row(cfg.stem, *(f"{score:.2%}" for score in scores))


def _in_openvino(bench: Bench, cfg: Path, weights: Path, data: Path) -> float:
    """It gets pydn's inputs, finds its ranges on training photos, and its boxes go through pydn's NMS."""
    network = load_network(cfg, weights, Backend())
    detector = Detector(network, names := pydn.load(cfg, weights, device="numpy").names)
    lists = {key: DETECTOR.read(read_data(data), [key]) for key in ("train", "valid")}
    inputs = {key: bench.workspace / f"{key}.npy" for key in lists}
    for key, samples in (("train", lists["train"].samples[:100]), ("valid", lists["valid"].samples)):
        pixels = [detector.prepare(read_image(one.image)).pixels.astype(np.float16) for one in samples]
        np.save(inputs[key], np.stack(pixels).transpose(0, 3, 1, 2))
    model = bench.workspace / f"{cfg.stem}-decoded.onnx"
    cost(bench, Command([PYDN, "export", cfg, weights, model, "-decode"]))
    with started(bench, peer := worker(bench, "openvino", "candidates", model=model, **inputs)):
        found = _replayed(peer.outputs, len(names))

    def candidates(fitted, criteria):
        boxes, scores = next(found)
        return Candidates(fitted.to_image(boxes), scores.max(1), scores), None

    detector.candidates = candidates
    return mean_average_precision(detector, lists["valid"]).map


def _replayed(outputs: Path, classes: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    with np.load(outputs) as saved:
        for key in saved:
            rows = saved[key].reshape(-1, 4 + classes)
            yield rows[:, :4], rows[:, 4:]
