"""The forward pass on one thread, and on more."""

from benchmarks import tables
from benchmarks.bench import Bench
from benchmarks.contenders import race, worker
from benchmarks.forward import MODELS, saved_input
from benchmarks.models import FASTEST, prepared


def on_many_cores(bench: Bench) -> None:
    """The speed-up of the forward pass on 2, 4, 8... threads, up to --threads."""
    counts = [2**power for power in range(bench.threads.bit_length())]
    tables.heading("Forward pass", "1 thread, ms", *(f"Speed-up on {count}" for count in counts[1:]))
    for name in bench.chosen(*(name for name in MODELS if name != FASTEST or bench.corpus)):
        model = prepared(bench, name)
        given = {"cfg": model.cfg, "weights": model.weights, "x": saved_input(bench, model), "maps": []}
        entries = {
            str(count): worker(bench, "pydn", "forward", threads=count, **given)._replace(outputs=None)
            for count in counts
        }
        alone, *shared = (result.milliseconds for result in race(bench, entries).values())
        tables.row(name, f"{alone:.2f}", *(f"{alone / time:.1f}" for time in shared))
