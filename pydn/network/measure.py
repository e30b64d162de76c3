"""How much arithmetic a network does, and how long that takes."""

import time
from collections import defaultdict
from collections.abc import Mapping

from pydn.backends.geometry import Array
from pydn.network.graph import Graph
from pydn.network.network import Network
from pydn.progress import tracked
from pydn.tables import table


def layer_operations(graph: Graph) -> list[int]:
    """Each layer's floating-point operations, counted as darknet does: two for each multiply-add."""
    return [2 * layer.multiply_adds(*graph.inputs_of(layer)) for layer in graph.layers]


def time_passes(network: Network, passes: int) -> float:
    """The seconds that so many forward passes take, after one that makes the plan."""
    x, start = _grey_input(network), 0.0
    for done in tracked(range(passes + 1), "pass"):
        with network.outputs(x) as outputs:
            network.backend.to_host(outputs[-1])  # waits for a GPU
        start = start if done else time.perf_counter()
    return time.perf_counter() - start


def time_layers(network: Network, repeats: int = 5) -> dict[int, float]:
    """The least seconds that each layer takes. One that is fused, or costs nothing, is absent."""
    seconds: dict[int, float] = defaultdict(float)
    x, backend = _grey_input(network), network.backend
    with network.working():
        plan = network.plan(1, network.graph.input_shape, network.results)
        backend.copy(x, plan.input)
        plan.run()  # gives the recurrent layers a state
        for layer, step in zip(plan.origins, plan.steps, strict=True):
            run, times = backend.compile([step]), []
            for _ in range(repeats):
                start = time.perf_counter()
                run()
                backend.to_host(step.output[0, 0, 0])
                times.append(time.perf_counter() - start)
            seconds[layer] += min(times)
    network.reset_state()
    return dict(seconds)


def _grey_input(network: Network) -> Array:
    shape = network.graph.input_shape
    return network.backend.zeros(1, *shape.sides, shape.channels) + 0.5


def layer_table(graph: Graph, seconds: Mapping[int, float] | None = None) -> str:
    def costs(parameters: int, operations: int, time: float | None) -> list[str]:
        return [
            f"{parameters:,}" if parameters else "",
            f"{operations / 1e9:.3f}" if operations else "",
            f"{1000 * time:.3f}" if time else "",
        ]

    times, operations = seconds or {}, layer_operations(graph)
    sizes = [sum(parameter.size for parameter in layer.parameters) for layer in graph.layers]
    rows = [["", "input", "", str(graph.input_shape), "", "", ""]]
    for i, layer in enumerate(graph.layers):
        described = str(i), layer.sections[0], layer.summary(), str(graph.shapes[i])
        rows.append([*described, *costs(sizes[i], operations[i], times.get(i))])
    total = ["", "total", "", "", *costs(sum(sizes), sum(operations), sum(times.values()))]
    headings = ["layer", "section", "settings", "output", "parameters", "BFLOPs", "ms" if seconds else ""]
    return table(headings, [*rows, total], "><<")
