"""Text models: writing, scoring and learning text."""

from pydn.errors import PydnError
from pydn.layers.heads.softmax import Softmax
from pydn.network.graph import Graph


def classes(graph: Graph) -> int:
    """How many symbols a text model has. Any other network is an error."""
    return graph.shapes[next_symbol_head(graph).index].size


def next_symbol_head(graph: Graph) -> Softmax:
    """The [softmax] that predicts the next symbol. A network without one is an error."""
    head = next((layer for layer in reversed(graph.layers) if isinstance(layer, Softmax)), None)
    if head is None or head.index == 0 or head.groups > 1 or head.tree:
        fix = "It must end in a plain [softmax] over its symbols, as cfg/lstm.cfg does."
        raise PydnError("this is not a text model", path=graph.path, fix=fix)
    inputs = graph.input_shape.size
    outputs = graph.shapes[head.index].size
    if inputs != outputs:
        cause = f"a text model has an output for each input, but this has {outputs} for {inputs}"
        raise head.section.error(cause)
    return head
