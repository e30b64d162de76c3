"""One update of a network: mini-batches forwards and backwards, then the optimiser."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.backends.geometry import Array, Shape
from pydn.backends.memory import keep_freed_memory
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.layers.base import Layer
from pydn.layers.context import Pass, State
from pydn.layers.heads.base import Head
from pydn.layers.heads.losses import losses_of
from pydn.layers.parameters import Parameter, Role
from pydn.network.graph import Graph
from pydn.network.mini_batches import MiniBatches
from pydn.network.optimisers import optimiser_for
from pydn.network.passes import Tape
from pydn.network.recording import Gradients, Heads, Tapes
from pydn.network.stem import Stem
from pydn.network.team import ALONE, Team


class _Work(NamedTuple):
    """One rank's part of an update."""

    x: Array
    truths: dict[Head, Any]
    seen: int  # samples before its first
    iteration: int
    rng: "np.random.Generator"


class DivergedError(PydnError):
    """The loss or a gradient is not finite. The network is as it was before the step."""


class Trainer:
    """Everything that training keeps from one update to the next, apart from the weights."""

    def __init__(self, graph: Graph, backend: Backend, seed: int | None) -> None:
        if graph.training_faults:
            raise graph.training_faults[0]
        graph.settings.check_policy()
        graph.check_loss()
        self.heads = [head for head in graph.heads if head.has_loss]
        self.reported = self.heads  # whose mean loss `step` returns; they need not be those that teach
        self.graph = graph
        self.backend = backend
        self.optimiser = optimiser_for(graph.settings, backend)
        self.rng = np.random.default_rng(None if seed is None else [seed, 1])
        self.states: dict[int, dict[int, State]] = {}  # of the recurrent layers, for each mini-batch
        self.mini_batches = MiniBatches(graph, backend, self.optimiser.buffers_per_parameter)
        self.rate = 0.0  # of the last update
        self._stem: Stem | None = None
        self._tapes = Tapes(backend)
        keep_freed_memory()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_stem": None, "_tapes": Tapes(self.backend)}

    def weights_changed(self) -> None:
        """By any other means than a step."""
        self._stem = None
        self._tapes.forget()

    def free_memory(self) -> None:
        """Give up what is only kept to make the next step quicker."""
        self._tapes.forget()

    def step(self, x: Array, truth: Any, seen: int, team: Team = ALONE) -> tuple[float, int]:
        """Update on this rank's part of a batch, `seen` samples into training.

        Returns the loss, which is per row and a mean over `reported`, and the rows of the whole batch.
        """
        settings, shapes = self.graph.settings, self.graph.shapes_for(Shape.of(x))
        if len(x) % settings.time_steps:
            raise PydnError(f"with time_steps={settings.time_steps}, a batch cannot have {len(x)} rows")
        heads = dict.fromkeys([*self.heads, *self.reported])
        truths = {head: head.read_truth(truth, len(x), shapes[head.sources[0]]) for head in heads}
        parts, streams = team.gather(len(x)), len(x) // settings.time_steps
        rows = sum(parts)
        # Sharing a batch leaves its mini-batches the size that they had, if it can.
        asked = math.ceil(settings.subdivisions * team.batches * len(x) / rows)
        self.mini_batches.split(streams, asked, shapes)
        rng = self.rng
        if team.size > 1:  # each rank needs dropout masks of its own
            rng = np.random.default_rng([int(rng.integers(2**63)), team.rank])
        work = _Work(x, truths, seen + sum(parts[: team.rank]), (seen + rows) // settings.rows, rng)

        cost, gradients = self._finite_gradients(work, team)
        self._update(gradients, work.iteration, rows, team.batches)
        return cost / rows, rows

    def _finite_gradients(self, work: _Work, team: Team) -> tuple[float, Gradients]:
        """Of the whole team. Each attempt that fails leaves the network as it was."""
        statistics = [parameter for parameter in self.graph.parameters if not parameter.role.is_learned]
        saved = self.backend.copies([parameter.value for parameter in statistics])
        states, scale = {number: dict(own) for number, own in self.states.items()}, self.backend.loss_scale
        while True:
            if attempt := self._gradients_if_they_fit(work):
                cost, gradients = self._pooled(*attempt, statistics, team)
                if math.isfinite(cost) and self.backend.are_finite(list(gradients.values())):
                    if scale:
                        scale.note_success()
                    return cost, gradients
            for parameter, value in zip(statistics, saved, strict=True):
                parameter.value[...] = value
            self.states = {number: dict(own) for number, own in states.items()}
            if not attempt:
                self.mini_batches.halve()
            elif not (scale and scale.lower()):
                self.states.clear()
                cause = f"training diverged: the loss of iteration {work.iteration} is not finite"
                fix = "The weights are as they were before it. Lower learning_rate, or raise burn_in."
                raise DivergedError(cause, fix=fix)

    def _gradients_if_they_fit(self, work: _Work) -> tuple[float, Gradients] | None:
        """This rank's cost and gradients. Returning, unlike raising, frees a failed attempt's tensors."""
        settings, x, seen = self.graph.settings, work.x, work.seen
        streams, cost, gradients = len(x) // settings.time_steps, 0.0, Gradients()
        progress = work.iteration / settings.max_batches if settings.max_batches else 1.0
        for number, members in enumerate(self.mini_batches.members):
            chosen = (np.arange(settings.time_steps)[:, None] * streams + members).ravel()
            seen += len(chosen)
            run = Pass(
                self.backend,
                Shape.of(x),
                training=True,
                fixed_statistics=min(progress, 1) > settings.statistics_until,
                time_steps=settings.time_steps,
                trained_time_steps=settings.time_steps,
                runs=settings.track,
                states=self.states.setdefault(number, {}),
                rng=work.rng,
                seen=seen,
                progress=progress,
            )
            part = slice(None) if len(chosen) == len(x) else chosen
            targets = {head: truth[part] for head, truth in work.truths.items()}
            try:
                cost += self._learn(run, x[part], targets, work.iteration, gradients)
            except MemoryError:
                return None
        return cost, gradients

    def _pooled(
        self, cost: float, gradients: Gradients, statistics: list[Parameter], team: Team
    ) -> tuple[float, Gradients]:
        """The sums of all ranks' costs and gradients. Batch norm's rolling statistics become their means."""
        if team.size == 1:
            return cost, gradients
        learned = [parameter for parameter in self.graph.parameters if parameter in gradients]
        own = [self.backend.array([cost]), *(p.value for p in statistics), *(gradients[p] for p in learned)]
        total, *sums = team.add_up(self.backend, own)
        for parameter, value in zip(statistics, sums, strict=False):
            parameter.value[...] = value / team.size
        return float(total[0]), dict(zip(learned, sums[len(statistics) :], strict=True))

    def _learn(
        self, run: Pass, x: Array, truths: dict[Head, Any], iteration: int, gradients: Gradients
    ) -> float:
        """Add one mini-batch's gradients, and return its cost."""
        frozen = self.graph.last_frozen(iteration)
        learning = self._learning(iteration, frozen)
        fixed = frozen if self.graph.dialect.freezes_wholly else -1  # in their statistics too
        if self._stem is None or self._stem.frozen != fixed:
            self._stem = Stem(self.graph, self.backend, fixed)

        layers = self.graph.layers[self._stem.length :]
        earlier = self._stem.outputs(x)

        def blocks(layer: Layer) -> bool:
            return layer.index <= frozen or layer.onlyforward

        def forward(x: Array, gradients: Gradients) -> Tape:
            def pass_for(layer: Layer) -> Pass:
                if layer.index <= fixed:
                    return replace(run, fixed_statistics=True)
                return replace(run, gradients=gradients) if layer in learning else run

            return Tape(layers, x, pass_for, blocks=blocks, earlier=earlier)

        # Mini-batches of two sizes would be recorded anew at each change of size.
        setting = (x.shape, frozen, list(learning), run.fixed_statistics)
        self._tapes.expect(layers, setting, self.mini_batches.are_equal)
        tape = self._tapes.forward(forward, x, gradients, Heads(list(truths), self.heads))
        losses = losses_of(run, tape.outputs, truths)
        tape.backward([(head.loss_source, losses[head].gradient) for head in self.heads])
        return sum(losses[head].cost for head in self.reported) / len(self.reported)

    def _update(self, gradients: Gradients, iteration: int, rows: int, batches: int) -> None:
        self.rate = batches * self.graph.settings.rate(iteration, self.rng)
        # In pjreddie's dialect a frozen layer gets no gradient, yet still decays.
        frozen = self.graph.last_frozen(iteration) if self.graph.dialect.freezes_wholly else -1
        layers = self._learning(iteration, frozen)
        rates = {
            parameter: self.rate * layer.learning_rate
            for layer in layers
            for parameter in layer.parameters
            if parameter.role.is_learned
        }
        self.optimiser.update(rates, gradients, rows)
        for layer in layers:
            if limit := layer.clip or self.graph.settings.clip:
                for parameter in layer.parameters:
                    if parameter.role is Role.WEIGHT:
                        parameter.value.clip(-limit, limit, out=parameter.value)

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
        for number, members in enumerate(self.mini_batches.members):
            rows = None if streams is None else np.flatnonzero(np.isin(members, streams))
            reset_rows(self.states.get(number, {}), rows)


def reset_rows(states: dict[int, State], rows: NDArray[np.intp] | None) -> None:
    """Make recurrent layers forget some streams, or all."""
    if rows is None:
        states.clear()
        return
    for index, state in states.items():
        states[index] = tuple(part.copy() for part in state)  # a state may also be a layer's output
        for part in states[index]:
            part[rows[rows < len(part)]] = 0
