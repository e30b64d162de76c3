"""`ops` and `speed`."""

from collections.abc import Sequence
from contextlib import suppress

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import command
from pydn.cli.support.lines import lines_for
from pydn.cli.support.loading import layers_flag, loading_flags
from pydn.errors import PydnError
from pydn.models.catalog import MODELS
from pydn.models.files import ModelFiles
from pydn.models.finding import find_cfg
from pydn.network.loading import load_graph
from pydn.network.measure import layer_operations, layer_table, time_layers, time_passes
from pydn.tasks.model import Options, load_model

_PASSES = 1000


@command("ops", layers_flag, loading_flags)
def ops(words: Sequence[str], options: Options, benchmark_layers: bool) -> None:
    """MODEL

    List a network's layers and count its operations.
    """
    files = _structure(words)
    network = load_model(files, options, seed=0).network if benchmark_layers else None
    graph = network.graph if network else load_graph(files.cfg, size=options.size, dialect=options.dialect)
    console.say(layer_table(graph, time_layers(network) if network else None))
    operations = sum(layer_operations(graph))
    console.result(f"Floating Point Operations: {operations}")
    console.result(f"Floating Point Operations: {operations / 1e9:.2f} Bn")


@command("speed", layers_flag, loading_flags)
def speed(words: Sequence[str], options: Options, benchmark_layers: bool) -> None:
    """MODEL [PASSES]

    Time a network's forward pass.

    By default there are 1000 passes.
    """
    counts = [word for word in words if word.lstrip("-").isdecimal()]
    if len(counts) > 1 or any(int(count) < 0 for count in counts):
        raise PydnError(f"speed takes one number of passes, not {' and '.join(counts)}")
    passes = int(counts[0]) if counts and int(counts[0]) else _PASSES
    files = _structure([word for word in words if word not in counts])
    network = load_model(files, options, seed=0, passes=passes, timed=True).network
    if benchmark_layers:
        console.say(layer_table(network.graph, time_layers(network)))
    seconds = time_passes(network, passes)
    billions = sum(layer_operations(network.graph)) / 1e9
    hertz = passes / seconds
    lines = lines_for(options).speed
    console.result(f"\n{passes} evals, {seconds:f} Seconds")
    console.result(lines.format(each=1 / hertz, hertz=hertz, billions=billions, flops=billions * hertz))


def _structure(words: Sequence[str]) -> ModelFiles:
    """Timing needs no trained weights, so none are downloaded for a cfg that ships with pydn."""
    arguments = Arguments.alone(words)
    if arguments.model in MODELS and not arguments.weights:
        with suppress(PydnError):
            return ModelFiles(find_cfg(arguments.model))
    return arguments.files(needs_weights=False)
