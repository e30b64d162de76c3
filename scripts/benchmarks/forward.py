"""The forward pass at batch 1, from an NCHW array to the heads' outputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.bench import PYDN, RUNTIMES, Bench
from benchmarks.commands import Command, check_against_darknet, cost, predicting
from benchmarks.contenders import Entry, race, worker
from benchmarks.description import write_description
from benchmarks.models import FASTEST, OWN, SIDES, XNOR, Model, network_input, prepared
from benchmarks.workers.on_llvm import OPERATIONS

MODELS = [name for name in SIDES if name not in (XNOR, OWN)]


def float_networks(bench: Bench) -> None:
    """The float32 forward pass, against every peer."""
    names = [name for name in bench.chosen(*MODELS) if name != FASTEST or bench.corpus]
    _table(bench, "Forward pass, float32", names, bench.available(*RUNTIMES))


def xnor_network(bench: Bench) -> None:
    """The forward pass of yolov3-tiny_xnor, against darknet."""
    bench.darknet()
    _table(bench, "Forward pass, XNOR", [XNOR], ["darknet"])


def _table(bench: Bench, title: str, names: Sequence[str], peers: Sequence[str]) -> None:
    models = [prepared(bench, name) for name in names]
    tables.heading(title, "pydn, ms", *(f"{peer}, ms (× pydn's)" for peer in peers), "Share of the FMA peak")
    for model in models:
        network, x = model.load(), saved_input(bench, model)
        entries = {engine: entry(bench, engine, model, x, network.results) for engine in ("pydn", *peers)}
        entries["peak"] = worker(bench, "llvm", "peak")._replace(outputs=None)
        ours, *theirs, spinning = (result.milliseconds for result in race(bench, entries).values())
        graph, peak = network.graph, bench.threads * OPERATIONS / spinning
        operations = 2 * sum(layer.multiply_adds(*graph.inputs_of(layer)) for layer in graph.layers)
        others = (f"{time:.2f} ({tables.ratio(time, ours)})" for time in theirs)
        tables.row(
            model.name, f"{ours:.2f}", *others, f"{operations / ours / peak:.0%} of {peak / 1e6:.0f} GFLOP/s"
        )


def saved_input(bench: Bench, model: Model) -> Path:
    x = bench.workspace / "input.npy"
    np.save(x, np.ascontiguousarray(network_input(model.load(), model.photo).transpose(0, 3, 1, 2)))
    return x


def entry(bench: Bench, engine: str, model: Model, x: Path, results: Sequence[int], **more: bool) -> Entry:
    match engine:
        case "pydn" | "opencv":
            maps = results if model.is_detector else []
            return worker(
                bench, engine, "forward", cfg=model.cfg, weights=model.weights, x=x, maps=maps, **more
            )
        case "onnxruntime" | "openvino":
            if not (exported := model.cfg.with_suffix(".onnx")).exists():
                cost(bench, Command([PYDN, "export", model.data, model.cfg, model.weights, exported]))
            return worker(bench, engine, "forward", model=exported, x=x, **more)
        case "pytorch":
            description = write_description(model.cfg.with_suffix(".npz"), model.load().graph)
            return worker(bench, engine, "forward", description=description, x=x)
    check_against_darknet(bench, model)
    return Entry(predicting(bench.darknet(), model), str(model.photo))
