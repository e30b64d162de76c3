"""The inference plan for one input shape: layers lowered to ops, fused, and laid out in memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

from pydn.backends.geometry import Array, Shape, Window
from pydn.backends.memory import require_memory
from pydn.backends.ops import RISING, Activate, Add, Concatenate, Convolve, MaxPool, Node, Slice
from pydn.backends.reference import Op, Step
from pydn.layers.base import INPUT
from pydn.layers.context import Lowering
from pydn.network.graph import Graph
from pydn.network.upsampling import mix_before_repeating

_ALIGNMENT = 16  # values: a cache line


class Plan:
    """Compiled steps and their memory. Write `input`, call `run`, and read `outputs` before the next run."""

    def __init__(
        self, graph: Graph, wanted: Sequence[int], rows: int, shape: Shape, lowering: Lowering
    ) -> None:
        source, results = lower(graph, wanted, shape, lowering)
        carried = lowering.carried or {}
        kept = _with_states(results, lowering)
        for node in in_order(kept):
            mix_before_repeating(node, lowering.backend)
        nodes = in_order([source, *(state.old for state in carried.values()), *kept])
        homes = _find_homes(nodes)
        backend = lowering.backend
        offsets, size = _allocate(nodes, backend.times([node.op for node in nodes]), homes, kept, rows)

        work = f"running {rows} x {shape} through this network"
        require_memory(size * backend.dtype.itemsize, backend.memory(), work, "Use fewer or smaller inputs.")
        arena = backend.empty(size)

        def view(node: Node) -> Array:
            owner, channel = homes[node]
            whole = arena[offsets[owner] :][: rows * owner.shape.size].reshape(rows, *owner.shape.sides, -1)
            return whole[..., channel : channel + node.shape.channels]

        self.input = view(source)
        self.outputs = [view(node) for node in results]
        working = [node for node in nodes if not isinstance(node.op, Slice | Concatenate | None)]
        self.steps = [Step(node.op, tuple(map(view, node.inputs)), view(node)) for node in working if node.op]
        self.origins = [node.origin or 0 for node in working]  # for each step, its layer
        self._run_steps = backend.compile(self.steps)
        self._pass = lowering.run
        self._carried = {layer: (view(old), view(new)) for layer, (old, new) in carried.items()}

    def run(self) -> None:
        """Other plans share the recurrent states, so they are copied in and out."""
        for layer, (old, _) in self._carried.items():
            old[...] = self._pass.state(layer, [old.shape])[0]
        self._run_steps()
        for layer, (_, new) in self._carried.items():
            self._pass.states[layer] = (new.copy(),)


def lower(graph: Graph, wanted: Sequence[int], shape: Shape, lowering: Lowering) -> tuple[Node, list[Node]]:
    """The input, and the fused ops that lead from it to the outputs of the layers `wanted`."""
    values = {INPUT: Node(None, (), graph.shapes_for(shape)[INPUT], INPUT)}
    for layer in graph.layers[: max(wanted) + 1]:
        values[layer.index] = layer.lower(lowering, *(values[source] for source in layer.sources))
        unclaimed = [values[layer.index]]
        while unclaimed:
            if (node := unclaimed.pop()).origin is None:
                node.origin = layer.index
                unclaimed += node.inputs
    results = [values[index] for index in wanted]
    _fuse(_with_states(results, lowering))
    return values[INPUT], results


def _with_states(results: Sequence[Node], lowering: Lowering) -> list[Node]:
    """All that must still be there when a run ends."""
    return [*results, *(state.new for state in (lowering.carried or {}).values())]


class _Dependent(Protocol):
    @property
    def inputs(self) -> Sequence[Any]: ...


Dependent = TypeVar("Dependent", bound=_Dependent)


def in_order(results: Sequence[Dependent]) -> list[Dependent]:
    """All that the results depend on, each after its inputs."""
    order: dict[Dependent, None] = {}
    stack = list(reversed(results))
    while stack:
        pending = [node for node in stack[-1].inputs if node not in order]
        if pending:
            stack += reversed(pending)
        else:
            order[stack.pop()] = None
    return list(order)


def _fuse(results: Sequence[Node]) -> None:
    """A convolution takes over the activation, the addition or the pooling that is its only consumer."""
    nodes = in_order(results)
    uses = Counter([*results, *(source for node in nodes for source in node.inputs)])
    for node in nodes:
        for source in node.inputs:
            if uses[source] == 1 and (fused := _fused(source, node.op)):
                node.op, node.origin = fused, source.origin
                node.inputs = (*source.inputs, *(other for other in node.inputs if other is not source))


def _fused(source: Node, consumer: Op | None) -> Convolve | None:
    op = source.op
    if not isinstance(op, Convolve) or len(source.inputs) > 1 or op.pooled:
        return None
    match consumer:
        case Add(activation):
            return replace(op, after=activation)
        case Activate(activation) if op.activation == "linear":
            return replace(op, activation=activation)
        case MaxPool(window) if op.activation in RISING and _halves(window, source.shape):
            is_grouped = op.filters.weights.shape[1] < source.inputs[0].shape.channels
            return None if is_grouped else replace(op, pooled=True)
    return None


def _halves(window: Window, shape: Shape) -> bool:
    pairs = all((axis.size, axis.stride, axis.before) == (2, 2, 0) for axis in window)
    return pairs and tuple(2 * side for side in window.output(shape).sides) == shape.sides


class _Home(NamedTuple):
    """Where a value lives: in the buffer of `owner`, from this channel on."""

    owner: Node
    channel: int


def _find_homes(nodes: list[Node]) -> dict[Node, _Home]:
    """Make routes free: a slice lives in its input, and a concatenation's inputs live in it.

    A value has one home, so one that is claimed twice is copied, by a node inserted into `nodes`.
    """
    inside: dict[Node, _Home] = {}
    for node in list(nodes):
        if isinstance(node.op, Slice):
            inside[node] = _Home(node.inputs[0], node.op.start)
        elif isinstance(node.op, Concatenate):
            parts, channel = [], 0
            for part in node.inputs:
                if part in inside:
                    part = Node(Activate("linear"), (part,), part.shape, node.origin)
                    nodes.insert(nodes.index(node), part)
                inside[part] = _Home(node, channel)
                parts.append(part)
                channel += part.shape.channels
            node.inputs = tuple(parts)

    def outermost(node: Node) -> _Home:
        channel = 0
        while node in inside:
            node, channel = inside[node].owner, channel + inside[node].channel
        return _Home(node, channel)

    return {node: outermost(node) for node in nodes}


def _allocate(
    nodes: Sequence[Node], times: Iterable[int], homes: dict[Node, _Home], results: Sequence[Node], rows: int
) -> tuple[dict[Node, int], int]:
    """Each buffer's offset, and the total size. A buffer takes the first gap free for its lifetime."""
    timed = list(zip(times, nodes, strict=True))
    last_use = {homes[used].owner: time for time, node in timed for used in (node, *node.inputs)}
    last_use |= {homes[result].owner: len(nodes) for result in results}

    offsets: dict[Node, int] = {}
    live: list[tuple[int, int, int]] = []  # (start, stop, last use), by start
    total = 0
    for time, node in timed:
        owner = homes[node].owner
        if owner in offsets:
            continue
        live = [block for block in live if block[2] >= time]
        size, start = -(-rows * owner.shape.size // _ALIGNMENT) * _ALIGNMENT, 0
        for taken, free, _ in live:
            if taken - start >= size:
                break
            start = free
        offsets[owner], total = start, max(total, start + size)
        live = sorted([*live, (start, start + size, last_use[owner])])
    return offsets, total
