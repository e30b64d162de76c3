"""An estimate of the forward pass on more cores than this machine has.

A network is planned for so many threads, and each item of each launch is timed on one. The items then go to
whichever thread is free first, and a launch lasts until the last is done. Sharing memory costs nothing here,
so this is the best that the plan allows.
"""

import heapq
import time
from collections.abc import Iterator

import numpy as np

from benchmarks import tables
from benchmarks.bench import Bench
from benchmarks.forward import MODELS
from benchmarks.models import FASTEST, Model, network_input, prepared
from pydn.backends.cpu.arguments import Chain
from pydn.backends.cpu.backend import CpuBackend
from pydn.backends.cpu.chains import chained
from pydn.backends.cpu.launcher import Launcher
from pydn.backends.cpu.layout import address_of, aligned_empty, words_of
from pydn.backends.cpu.library import kernel_function
from pydn.backends.cpu.program import Launch
from pydn.network.loading import load_network

THREADS = (8, 16)
BARRIER = 1e-6  # seconds, for all threads to see that a launch is done

_NOTHING = Launch("runner.chain", Chain(np.zeros((1, 2), np.int64), links=0), items=1000)


def on_many_cores(bench: Bench) -> None:
    """The best speed-up that each network's plan allows on 8 and 16 threads: an estimate."""
    tables.heading("Forward pass, estimated", "1 thread, ms", *(f"Speed-up on {n}" for n in THREADS))
    for name in bench.chosen(*(name for name in MODELS if name != FASTEST or bench.corpus)):
        model = prepared(bench, name)
        alone, *shared = (
            sum(time for _, time in launch_times(model, n, bench.rounds)) for n in (1, *THREADS)
        )
        gains = (
            f"{alone / time:.1f} ({alone / time / n:.0%})" for time, n in zip(shared, THREADS, strict=True)
        )
        tables.row(name, f"{1000 * alone:.2f}", *gains)


def launch_times(model: Model, threads: int, rounds: int) -> Iterator[tuple[Launch, float]]:
    network = load_network(model.cfg, model.weights, backend := CpuBackend(threads))
    plan = network.plan(1, network.graph.input_shape, network.results)
    backend.copy(network_input(network, model.photo), plan.input)
    planned = Launcher(threads, backend.precision).launches(plan.steps)
    launches = list(chained([launch for _, some in planned for launch in some]))
    passes = [[_item_times(launch) for launch in launches] for _ in range(rounds)]
    timing_cost = _item_times(_NOTHING).min()  # over a microsecond, and some items take only four
    for launch, timings in zip(launches, zip(*passes, strict=True), strict=True):
        free_at = [0.0] * threads
        for seconds in np.min(timings, 0) - timing_cost:
            heapq.heapreplace(free_at, free_at[0] + seconds)
        yield launch, max(free_at) + BARRIER * (threads > 1)


def _item_times(launch: Launch) -> np.ndarray:
    kernel, (words, _) = kernel_function(launch.kernel), words_of(launch.arguments)
    (scratch := aligned_empty(launch.scratch + 16)).fill(0)
    arguments, room, ticks = address_of(words), address_of(scratch), [time.thread_time()]
    for item in range(launch.items):
        kernel(arguments, item, room)
        ticks.append(time.thread_time())
    return np.diff(ticks)
