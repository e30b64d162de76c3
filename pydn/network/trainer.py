"""One update of a network: mini-batches forwards and backwards, then the optimiser."""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array, Shape
from pydn.backends.memory import keep_freed_memory, require_memory
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.layers.base import Layer, Pass, State
from pydn.layers.heads.base import Head
from pydn.layers.parameters import Parameter, Role
from pydn.network.graph import Graph
from pydn.network.optimisers import optimiser_for
from pydn.network.passes import Tape

log = logging.getLogger(__name__)

_MEMORY_SHARE = 0.6  # the rest is for images, the interpreter and other programs
_COPIES_OF_EACH_OUTPUT = 3  # before its activation, after it, and a gradient


class DivergedError(PydnError):
    """The loss or a gradient is not finite. The network is as it was before the step."""


class Trainer:
    """Everything that training keeps from one update to the next, apart from the weights."""

    def __init__(self, graph: Graph, backend: Backend, seed: int | None) -> None:
        if graph.training_faults:
            raise graph.training_faults[0]
        graph.settings.check_policy()
        self.heads = [head for head in graph.heads if head.has_loss]
        if not self.heads:
            fix = "End it with [cost], [softmax] or a detection head."
            raise PydnError("this network has no loss to train on", path=graph.path, fix=fix)
        self.graph = graph
        self.backend = backend
        self.optimiser = optimiser_for(graph.settings, backend)
        self.rng = np.random.default_rng(None if seed is None else [seed, 1])
        self.states: dict[int, dict[int, State]] = {}  # of the recurrent layers, for each mini-batch
        self.mini_batches: list[NDArray[np.intp]] = []  # the streams in each, at the last update
        self.rate = 0.0  # of the last update
        self._memory = backend.memory()
        keep_freed_memory()

    def step(self, x: Array, truth: Any, seen: int) -> float:
        """Update on a batch, `seen` samples into training. The loss is per row, and a mean over the heads."""
        settings, rows = self.graph.settings, len(x)
        if rows % settings.time_steps:
            raise PydnError(f"with time_steps={settings.time_steps}, a batch cannot have {rows} rows")
        streams, shapes = rows // settings.time_steps, self.graph.shapes_for(Shape.of(x))
        truths = {head: head.read_truth(truth, rows, shapes[head.sources[0]]) for head in self.heads}
        self.mini_batches = np.array_split(np.arange(streams), self._subdivisions(streams, shapes))

        iteration = (seen + rows) // settings.rows
        statistics = {p: p.value.copy() for p in self.graph.parameters if not p.role.is_learned}
        gradients: dict[Parameter, Array] = {}
        cost = 0.0
        for number, members in enumerate(self.mini_batches):
            chosen = (np.arange(settings.time_steps)[:, None] * streams + members).ravel()
            seen += len(chosen)
            run = Pass(
                self.backend,
                Shape.of(x),
                training=True,
                time_steps=settings.time_steps,
                trained_time_steps=settings.time_steps,
                states=self.states.setdefault(number, {}),
                rng=self.rng,
                seen=seen,
                progress=iteration / settings.max_batches if settings.max_batches else 1.0,
            )
            part = slice(None) if len(chosen) == rows else chosen
            targets = {head: truths[head][part] for head in self.heads}
            cost += self._learn(run, x[part], targets, iteration, gradients)

        if not math.isfinite(cost + sum(float(gradient.sum()) for gradient in gradients.values())):
            for parameter, value in statistics.items():
                parameter.value = value
            self.states.clear()
            fix = "The weights are as they were before it. Lower learning_rate, or raise burn_in."
            raise DivergedError(
                f"training diverged: the loss of iteration {iteration} is not finite", fix=fix
            )
        self._update(gradients, iteration, rows)
        return cost / rows

    def _learn(
        self, run: Pass, x: Array, truths: dict[Head, Any], iteration: int, gradients: dict[Parameter, Array]
    ) -> float:
        """Add one mini-batch's gradients, and return its cost."""
        frozen = self._last_frozen(iteration)
        learning = self._learning(iteration, frozen)

        def pass_for(layer: Layer) -> Pass:
            if layer.index <= frozen and self.graph.dialect.freezes_wholly:
                return replace(run, fixed_statistics=True)
            return replace(run, gradients=gradients) if layer in learning else run

        tape = Tape(
            self.graph.layers, x, pass_for, blocks=lambda layer: layer.index <= frozen or layer.onlyforward
        )
        losses = {
            head: head.loss(run, tape.outputs[head.sources[0]], tape.outputs[head.index], truth)
            for head, truth in truths.items()
        }
        tape.backward([(head.loss_source, loss.gradient) for head, loss in losses.items()])
        return sum(loss.cost for loss in losses.values()) / len(losses)

    def _update(self, gradients: dict[Parameter, Array], iteration: int, rows: int) -> None:
        self.rate = self.graph.settings.rate(iteration, self.rng)
        # In pjreddie's dialect a frozen layer gets no gradient, yet still decays.
        frozen = self._last_frozen(iteration) if self.graph.dialect.freezes_wholly else -1
        for layer in self._learning(iteration, frozen):
            for parameter in layer.parameters:
                if parameter.role.is_learned:
                    gradient = gradients.get(parameter, 0.0)
                    self.optimiser.update(parameter, gradient, self.rate * layer.learning_rate, rows)
                if parameter.role is Role.WEIGHT and (limit := layer.clip or self.graph.settings.clip):
                    parameter.value.clip(-limit, limit, out=parameter.value)

    def _last_frozen(self, iteration: int) -> int:
        stops = (
            layer.index
            for layer in self.graph.layers
            if layer.stopbackward == 1 or layer.stopbackward > iteration
        )
        return max(stops, default=-1)

    def _learning(self, iteration: int, frozen: int) -> dict[Layer, None]:
        """The layers whose parameters this iteration updates, as an ordered set."""
        layers, burn_in = self.graph.layers, self.graph.settings.burn_in
        start = max([frozen, *(layer.index for layer in layers if layer.train_only_bn)]) + 1
        return dict.fromkeys(
            layer
            for layer in layers[start:]
            if layer.has_parameters
            and layer.learning_rate > 0
            and not (layer.dont_update == 1 or 0 < iteration <= layer.dont_update)
            and iteration >= layer.burnin_update * burn_in
        )

    def reset_streams(self, streams: NDArray[np.intp] | None) -> None:
        for number, members in enumerate(self.mini_batches):
            rows = None if streams is None else np.flatnonzero(np.isin(members, streams))
            reset_rows(self.states.get(number, {}), rows)

    def _subdivisions(self, streams: int, shapes: dict[int, Shape]) -> int:
        """The cfg's, or more if its mini-batches would not fit in memory."""
        settings, width = self.graph.settings, self.backend.dtype.itemsize
        weights = sum(parameter.size for parameter in self.graph.parameters)
        fixed = (3 + self.optimiser.buffers_per_parameter) * weights * width
        per_stream = (
            _COPIES_OF_EACH_OUTPUT
            * settings.time_steps
            * sum(shape.size for shape in shapes.values())
            * width
        )
        work, fix = "training on one sample at a time", "Use a smaller input or a smaller network."
        require_memory(fixed + per_stream, self._memory, work, fix, self.graph.path)

        fitting = max(int(_MEMORY_SHARE * self._memory - fixed) // per_stream, 1)
        asked, needed = min(settings.subdivisions, streams), math.ceil(streams / fitting)
        if needed > max(asked, len(self.mini_batches)):
            message = "A mini-batch of %d would not fit in memory, so each batch is split into %d, not %d."
            log.warning(message, math.ceil(streams / asked), needed, asked)
        return max(asked, needed)


def reset_rows(states: dict[int, State], rows: NDArray[np.intp] | None) -> None:
    """Make recurrent layers forget some streams, or all."""
    if rows is None:
        states.clear()
        return
    for index, state in states.items():
        states[index] = tuple(part.copy() for part in state)  # a state may also be a layer's output
        for part in states[index]:
            part[rows[rows < len(part)]] = 0
