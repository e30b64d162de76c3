"""Recurrent networks: generating text, and a training step."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.bench import PYDN, Bench
from benchmarks.commands import Command, median_costs, output
from benchmarks.contenders import Entry, race, worker
from benchmarks.models import write_cfg
from benchmarks.precisions import TOLERANCES
from pydn.backends.cpu.target import HAS_BFLOAT16
from pydn.backends.devices import backend_for
from pydn.formats.dialect import PJREDDIE
from pydn.layers.connected import Connected
from pydn.layers.dropout import Dropout
from pydn.layers.recurrent.gru import Gru
from pydn.layers.recurrent.lstm import GATES, Lstm
from pydn.models.bundled import shipped
from pydn.models.finding import SHAKESPEARE, bundled_model
from pydn.network.graph import Graph
from pydn.network.loading import load_network
from pydn.tasks.text import recipe

SYMBOLS = 1000
BITS_TOLERANCE = 1e-3


def generate(bench: Bench) -> None:
    """`rnn generate` against pjreddie's darknet, on its rnn.cfg and the bundled model. AlexeyAB's crashes."""
    programs = {"pydn": [PYDN, "-dialect", "pjreddie"], "darknet": [bench.darknet("pjreddie")]}
    stock = bench.from_corpus("cfgs/pjreddie/rnn.cfg"), bench.workspace / "rnn.weights"
    load_network(stock[0], None, backend_for("numpy"), dialect=PJREDDIE, seed=0).save(stock[1])
    bundled, one_step = bundled_model(SHAKESPEARE), bench.workspace / "shakespeare.cfg"
    write_cfg(one_step, bundled.cfg, batch=1, time_steps=1)

    tables.heading("rnn generate", *programs, "Time, × pydn's")
    for cfg, weights in (stock, (one_step, bundled.weights)):
        _check_scores(bench, [[*program, "rnn", "valid", cfg, weights] for program in programs.values()])
        # The difference between a long run and one of a single symbol leaves out the start-up.
        symbols = 200 if bench.quick else SYMBOLS
        commands = {
            (name, length): Command([*program, "rnn", "generate", cfg, weights, "-len", length, "-srand", 1])
            for length in (1, symbols)
            for name, program in programs.items()
        }
        costs = median_costs(bench, commands)
        whole = [costs[name, symbols].seconds for name in programs]
        each = [1000 * (costs[name, symbols].seconds - costs[name, 1].seconds) / symbols for name in programs]
        for title, (ours, theirs) in {"a symbol, ms": each, f"{symbols:,} symbols, s": whole}.items():
            tables.row(f"{cfg.name}, {title}", f"{ours:.3f}", f"{theirs:.3f}", tables.ratio(theirs, ours))


def _check_scores(bench: Bench, commands: list[list[object]]) -> None:
    scored = [output(bench, Command(command, "To be, or not")) for command in commands]
    ours, theirs = (float(re.findall(r"BPC: ([\d.]+)", printed)[-1]) for printed in scored)
    if not abs(ours - theirs) <= BITS_TOLERANCE:
        sys.exit(f"pydn scores a text at {ours} bits a character, but darknet at {theirs}")


def training_steps(bench: Bench) -> None:
    """A training step of LSTMs and GRUs with Adam, against PyTorch's nn.LSTM and nn.GRU."""
    precisions = {"float32": {}}
    if HAS_BFLOAT16:
        precisions["bfloat16"] = {"half": True}
    titles = (f"{title} in {precision}" for precision in precisions for title in ("pydn, ms,", "pytorch"))
    tables.heading("A training step", *titles)
    for title, cfg in _networks(bench).items():
        entry = _entries(bench, cfg)
        entries = {
            engine if precision == "float32" else f"{engine} -half": entry(engine, **flags)
            for precision, flags in precisions.items()
            for engine in ("pydn", "pytorch")
        }
        times = [result.milliseconds for result in race(bench, entries).values()]
        cells = []
        for ours, theirs in zip(times[::2], times[1::2], strict=True):
            cells += [f"{ours:.1f}", f"{theirs:.1f} ({tables.ratio(theirs, ours)})"]
        tables.row(title, *cells)


def _networks(bench: Bench) -> dict[str, Path]:
    """The shipped ones, and the smallest and the largest that `pydn train` makes for a text."""
    cfgs = {f"{name}.cfg": shipped(f"cfg/{name}.cfg") for name in ("lstm", "gru", SHAKESPEARE)}
    for size in (recipe.SIZES[0], recipe.SIZES[-1]):
        cfg = cfgs[f"Two GRUs of {size.units}"] = bench.workspace / f"sized-{size.units}.cfg"
        cfg.write_text(recipe.cfg_text(recipe.Plan(size, iterations=10_000, passes=10)))
    return cfgs


def _entries(bench: Bench, source: Path) -> Callable[..., Entry]:
    """A function from an engine, and `half`, to its worker."""
    cfg, weights, arrays, batch = (
        bench.workspace / f"step.{end}" for end in ("cfg", "weights", "npz", "x.npz")
    )
    smaller = {"batch": 2, "time_steps": 4} if bench.quick else {}
    write_cfg(cfg, source, bfloat16=0, **smaller)
    network = load_network(cfg, None, backend_for("numpy"), seed=0)
    layers, state = _for_pytorch(network.graph)
    network.save(weights)
    np.savez(arrays, **state)

    settings, size = network.graph.settings, network.graph.input_shape.size
    symbols = np.random.default_rng(0).integers(size, size=(2, settings.rows))
    x, truth = np.eye(size, dtype=np.float32)[symbols]
    np.savez(batch, x=x, truth=truth)

    def entry(engine: str, **flags: bool) -> Entry:
        if engine == "pydn":
            made = worker(bench, engine, "train", cfg=cfg, weights=weights, batch=batch, **flags)
        else:
            files = {"weights": arrays, "batch": batch}
            made = worker(
                bench, engine, "train_text", layers=layers, steps=settings.time_steps, **files, **flags
            )
        return made._replace(tolerance=TOLERANCES["half"]) if flags else made

    return entry


def _for_pytorch(graph: Graph) -> tuple[list[tuple[str, list[float]]], dict[str, np.ndarray]]:
    """The name and the arguments of PyTorch's module for each layer before the softmax, and their weights.

    PyTorch's GRU applies r after the candidate's matrix, and darknet's before it. They agree if that matrix
    is diagonal, which costs the same, so the graph's is made so.
    """
    modules: list[tuple[str, list[float]]] = []
    state = {}
    for layer in graph.layers[:-1]:
        inputs = graph.shapes[layer.sources[0]].size
        match layer:
            case Dropout():
                modules.append(("Dropout", [layer.probability]))
            case Connected():
                modules.append(("Linear", [inputs, layer.output]))
                state[f"{layer.index}.weight"] = layer.projection.weights.value
                state[f"{layer.index}.bias"] = layer.projection.bias.value
            case Lstm():
                modules.append(("LSTM", [inputs, layer.output]))
                state |= _gates(layer, [GATES.index(gate) for gate in "ifgo"])
            case Gru():
                modules.append(("GRU", [inputs, layer.output]))
                layer.recurring[2].weights.value *= np.eye(layer.output, dtype=np.float32)
                state |= _gates(layer, [1, 0, 2])
    return modules, state


def _gates(layer: Lstm | Gru, order: list[int]) -> dict[str, np.ndarray]:
    """A recurrent layer's weights under PyTorch's names, with the gates in its order."""
    state = {}
    for side, projections in (("ih", layer.driving), ("hh", layer.recurring)):
        gates = [projections[number] for number in order]
        state[f"{layer.index}.weight_{side}_l0"] = np.concatenate([gate.weights.value for gate in gates])
        state[f"{layer.index}.bias_{side}_l0"] = np.concatenate([gate.bias.value for gate in gates])
    return state
