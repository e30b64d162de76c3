"""A graph with values, on a backend. Tensors here are channels-last, and stay on the backend's device."""

import copy
import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydn.backends.fork_safety import delaying_forks
from pydn.backends.geometry import Array, Shape
from pydn.backends.memory import require_memory
from pydn.backends.ops import Filters
from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.layers.context import Lowering, Pass, State
from pydn.network import storage
from pydn.network.graph import Graph
from pydn.network.passes import Tape
from pydn.network.plan import Plan
from pydn.network.team import ALONE
from pydn.network.trainer import Trainer, reset_rows

_PLANS_KEPT = 4


class Network:
    """A graph of layers with its weights, on one backend. Calls from several threads take turns."""

    def __init__(
        self,
        graph: Graph,
        backend: Backend,
        seen: int = 0,
        seed: int | None = None,
        fresh_layers: Sequence[int] = (),
    ) -> None:
        self.graph = graph
        self.backend = backend
        self.seen = seen  # samples trained on
        self.seed = seed
        self.fresh_layers = fresh_layers  # those that no file filled, until the first update
        self.states: dict[int, State] = {}  # of the recurrent layers, at inference
        self.team = ALONE  # the processes that share its training and its scoring
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._folded: dict[object, Filters] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """For pickle and deepcopy. The backend comes first, so that a GPU's arrays go back to its card."""
        with self._lock:
            kept = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {"backend": self.backend, **kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Network.__init__(self, state["graph"], state["backend"])
        vars(self).update(state)

    def on_host(self) -> "Network":
        """Itself, if its weights are on the host, and else a copy on the reference backend."""
        if self.backend.xp is np:
            return self
        with self.working():
            values = {id(p.value): self.backend.to_host(p.value) for p in self.graph.parameters}
            return Network(copy.deepcopy(self.graph, values), Backend(), self.seen)

    def inference_pass(self, rows: int, shape: Shape) -> Pass:
        """Rows that do not make whole sequences of the cfg's `time_steps` are one step of as many streams."""
        steps = self.graph.settings.time_steps
        time_steps = 1 if rows % steps else steps
        return Pass(self.backend, shape, time_steps=time_steps, trained_time_steps=steps, states=self.states)

    @contextmanager
    def infer(self, x: Array, wanted: Sequence[int]) -> Iterator[list[Array]]:
        """The outputs of the layers `wanted`, from the plan. They are only valid inside the `with` block."""
        with self.working():
            plan = self.plan(len(x), Shape.of(x), wanted)
            self.backend.copy(x, plan.input)
            plan.run()
            yield plan.outputs

    def plan(self, rows: int, shape: Shape, wanted: Sequence[int]) -> Plan:
        key = (rows, shape, *wanted)
        plan = self._plans.pop(key, None)
        if plan is None:
            if "trainer" in vars(self):
                self.trainer.free_memory()
            lowering = Lowering(self.inference_pass(rows, shape), self._folded, carried={})
            plan = Plan(self.graph, wanted, rows, shape, lowering)
        self._plans[key] = plan
        if len(self._plans) > _PLANS_KEPT:
            del self._plans[next(iter(self._plans))]
        return plan

    @cached_property
    def results(self) -> list[int]:
        """The layers that inference runs up to. A detection head decodes its input, in few of its cells."""
        return [head.sources[0] for head in self.graph.detectors] or [self.graph.layers[-1].index]

    def outputs(self, x: Array) -> AbstractContextManager[list[Array]]:
        """The outputs of the detection heads, or of the last layer, valid inside the `with` block."""
        return self.infer(x, [layer.index for layer in self.graph.outputs])

    def trace(self, x: Array) -> list[Array]:
        """Every layer's output, from the plain graph."""
        shapes = self.graph.shapes_for(Shape.of(x))
        needed = 2 * len(x) * sum(shape.size for shape in shapes.values()) * self.backend.dtype.itemsize
        work = "keeping every layer's output"
        require_memory(needed, self.backend.memory(), work, "Use fewer or smaller inputs.")
        run = self.inference_pass(len(x), Shape.of(x))
        with self.working():
            outputs = Tape(self.graph.layers, self.backend.array(x), lambda layer: run).outputs
        return [outputs[layer.index] for layer in self.graph.layers]

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.graph, self.backend, self.seed)

    @property
    def streams(self) -> int:
        """In one update of the whole team."""
        return self.team.batches * self.graph.settings.rows // self.graph.settings.time_steps

    def train_step(self, x: Array, truth: Any) -> float:
        with self.working():
            self._drop_plans()
            tensor = self.backend.empty(*x.shape)
            self.backend.copy(x, tensor)
            loss, rows = self.trainer.step(tensor, truth, self.seen, self.team)
            self.seen += rows
            self.fresh_layers = ()
            return loss

    def weights_changed(self) -> None:
        """Drop what was derived from the weights."""
        self._drop_plans()
        if "trainer" in vars(self):
            self.trainer.weights_changed()

    def _drop_plans(self) -> None:
        self._plans.clear()
        self._folded.clear()

    def reset_state(self, streams: NDArray[np.intp] | None = None) -> None:
        with delaying_forks(), self._lock:
            reset_rows(self.states, streams)
            if "trainer" in vars(self):
                self.trainer.reset_streams(streams)

    def fingerprint(self) -> str:
        """A digest of the weights. It is the same after they are saved and loaded."""
        digest = hashlib.sha256(str(self.seen).encode())
        for parameter in self.graph.parameters:
            digest.update(np.ascontiguousarray(self.backend.to_host(parameter.value), "<f4").data)
        return digest.hexdigest()

    def save(self, path: Path, *, keep_old: bool = False) -> None:
        with delaying_forks(), self._lock:
            storage.save(self.graph, self.backend, self.seen, path, keep_old=keep_old)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around any arithmetic. An untrained network overflows as a matter of course: no warning."""
        try:
            with delaying_forks(), self._lock, np.errstate(all="ignore"), self.backend.claimed():
                yield
        except MemoryError as error:
            fix = "Use fewer or smaller inputs, or raise subdivisions."
            raise PydnError("this network ran out of memory", path=self.graph.path, fix=fix) from error
