"""Recurrent networks: generating text, and a training step."""

import re
import sys

import numpy as np

from benchmarks import tables
from benchmarks.bench import PYDN, Bench
from benchmarks.commands import Command, median_costs, output
from benchmarks.contenders import race, worker
from benchmarks.models import write_cfg
from pydn.backends.devices import backend_for
from pydn.formats.dialect import PJREDDIE
from pydn.layers.recurrent.lstm import GATES
from pydn.models.bundled import shipped
from pydn.network.loading import load_network

SYMBOLS = 1500
BITS_TOLERANCE = 1e-3


def generate(bench: Bench) -> None:
    """`rnn generate` on darknet's rnn.cfg, against pjreddie's darknet. AlexeyAB's cannot run it."""
    programs = {"pydn": [PYDN, "-dialect", "pjreddie"], "darknet": [bench.darknet("pjreddie")]}
    cfg, weights = bench.from_corpus("cfgs/pjreddie/rnn.cfg"), bench.workspace / "rnn.weights"
    load_network(cfg, None, backend_for("numpy"), dialect=PJREDDIE, seed=0).save(weights)

    scored = [
        output(bench, Command([*one, "rnn", "valid", cfg, weights], "To be, or not"))
        for one in programs.values()
    ]
    ours, theirs = (float(re.findall(r"BPC: ([\d.]+)", printed)[-1]) for printed in scored)
    if not abs(ours - theirs) <= BITS_TOLERANCE:
        sys.exit(f"pydn scores a text at {ours} bits a character, but darknet at {theirs}")

    # The difference between a long run and one of a single symbol leaves out the start-up.
    symbols = 200 if bench.quick else SYMBOLS
    commands = {
        (name, length): Command([*program, "rnn", "generate", cfg, weights, "-len", length, "-srand", 1])
        for length in (1, 1 + symbols)
        for name, program in programs.items()
    }
    costs = median_costs(bench, commands)
    whole = [costs[name, 1 + symbols].seconds for name in programs]
    each = [
        1000 * (seconds - costs[name, 1].seconds) / symbols
        for name, seconds in zip(programs, whole, strict=True)
    ]
    tables.heading("rnn generate, rnn.cfg", *programs, "Time, × pydn's")
    for title, (ours, theirs) in {
        "A symbol, ms": each,
        f"{symbols:,} symbols, whole process, s": whole,
    }.items():
        tables.row(title, f"{ours:.3f}", f"{theirs:.3f}", tables.ratio(theirs, ours))


def lstm_step(bench: Bench) -> None:
    """A training step of cfg/lstm.cfg with Adam, against PyTorch's nn.LSTM."""
    cfg, weights, arrays, batch = (
        bench.workspace / f"lstm.{end}" for end in ("cfg", "weights", "npz", "x.npz")
    )
    write_cfg(cfg, shipped("cfg/lstm.cfg"), **({"batch": 2, "time_steps": 4} if bench.quick else {}))
    network = load_network(cfg, None, backend_for("numpy"), seed=0)
    network.save(weights)

    (lstm, connected, _), steps = network.graph.layers, network.graph.settings.time_steps
    named = {
        "linear.weight": connected.projection.weights.value,
        "linear.bias": connected.projection.bias.value,
    }
    for side, projections in (("ih", lstm.driving), ("hh", lstm.recurring)):
        gates = [projections[GATES.index(gate)] for gate in "ifgo"]  # PyTorch's order
        named[f"lstm.weight_{side}_l0"] = np.concatenate([gate.weights.value for gate in gates])
        named[f"lstm.bias_{side}_l0"] = np.concatenate([gate.bias.value for gate in gates])
    np.savez(arrays, **named)

    rows, size = network.graph.settings.rows, network.graph.input_shape.size
    x, truth = np.eye(size, dtype=np.float32)[np.random.default_rng(0).integers(size, size=(2, rows))]
    np.savez(batch, x=x, truth=truth)
    entries = {
        "pydn": worker(bench, "pydn", "train", cfg=cfg, weights=weights, batch=batch),
        "pytorch": worker(bench, "pytorch", "train_lstm", weights=arrays, batch=batch, steps=steps),
    }
    ours, theirs = (result.milliseconds for result in race(bench, entries).values())
    tables.heading("A training step", "pydn, ms", "pytorch, ms", "Time, × pydn's")
    title = f"LSTM of {lstm.output}, {rows // steps} streams of {steps} steps"
    tables.row(title, f"{ours:.1f}", f"{theirs:.1f}", tables.ratio(theirs, ours))
