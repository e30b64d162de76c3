"""Choosing where a network runs. `auto` takes what finishes first, and only a GPU that passes a check."""

import logging
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

import numpy as np

from pydn.backends.cuda.cards import find_card, find_cards
from pydn.backends.devices import backend_for, device_named
from pydn.backends.precision import Precision, Rounding
from pydn.backends.reference import Backend
from pydn.errors import PydnError, argument
from pydn.models.bundled import shipped
from pydn.network import storage
from pydn.network.graph import Graph
from pydn.network.loading import load_graph
from pydn.network.measure import layer_operations
from pydn.network.network import Network
from pydn.network.team import Team

log = logging.getLogger(__name__)

# In floating-point operations. Both are estimates.
_LEAST_PASS = 1e8  # a CPU is done with less before a GPU's launches and transfers are
_LEAST_WORK = 5e11  # and with this much before CUDA has started
_FEW_PASSES, _LITTLE_WORK = 20, 1.5e11  # the reference backend takes less time for these than compiling does

_ON_CPU = {Rounding.INT8: Precision.INT8, Rounding.HALF: Precision.BFLOAT16}  # the narrowest first

_TOLERANCE = 2e-2  # of the largest value: far above float16's rounding, and far below any fault


@dataclass(frozen=True)
class Hardware:
    """What the user asks to compute on."""

    device: str = "auto"
    card: int | None = None  # None: each rank on a host takes the next one
    rounding: Rounding = Rounding.NONE
    threads: int | None = None

    def __post_init__(self) -> None:
        device_named(self.device)

    def backend(self, graph: Graph, team: Team, passes: float, trains: bool, timed: bool) -> Backend:
        """The backend for so many passes of a network. A `timed` run never gets the reference unasked."""
        backend = self._gpu(graph, team, passes, trains) or self._cpu(graph, team, passes, trains, timed)
        log.info("Device: %s.", backend)
        return backend

    def _gpu(self, graph: Graph, team: Team, passes: float, trains: bool) -> Backend | None:
        """The GPU that is asked for, or one that pays and can be trusted."""
        device = device_named(self.device)
        is_worth_trying = device == "auto" and find_spec("cupy") and _gpu_pays(graph, passes, trains)
        if device != "cuda" and not is_worth_trying:
            return None
        try:
            card = find_card(self._card(team))
            uses_half = Rounding.HALF in self.rounding and not card.has_tf32
            precision = Precision.FLOAT16 if uses_half else Precision.TF32
            if device == "auto":
                check_card(card.number, precision)
        except PydnError as error:
            if device == "cuda":
                raise
            log.warning("The CPU is used, since %s. `pydn devices` says more.", error.cause)
            return None
        if Rounding.HALF in self.rounding and not uses_half:
            log.warning(
                "%s is ignored: this card's TF32 has as many digits, and is quicker.", argument("half")
            )
        if Rounding.INT8 in self.rounding:
            log.warning("%s is ignored: it is for the CPU.", argument("int8"))
        return backend_for("cuda", card=card.number, precision=precision)

    def _cpu(self, graph: Graph, team: Team, passes: float, trains: bool, timed: bool) -> Backend:
        device = device_named(self.device)
        needs_kernels = bool(self.rounding) or trains or timed
        if device == "auto" and not needs_kernels and _beats_compiling(graph, passes):
            return Backend()
        backend = backend_for(device, self.threads or team.threads, precision=self._on_cpu(device, trains))
        if trains and graph.settings.bfloat16:
            backend.round_to(Precision.BFLOAT16)
        return backend

    def _on_cpu(self, device: str, trains: bool) -> Precision:
        """The narrowest precision that is allowed and can be had."""
        for rounding, precision in _ON_CPU.items():
            if rounding not in self.rounding:
                continue
            obstacle = _obstacle(precision, device, trains)
            if not obstacle:
                return precision
            log.warning("%s is ignored: %s.", argument(str(rounding.name).lower()), obstacle)
        return Precision.FLOAT32

    def _card(self, team: Team) -> int:
        return team.local_rank % len(find_cards()) if self.card is None else self.card


def _obstacle(precision: Precision, device: str, trains: bool) -> str | None:
    if device == "numpy":
        return "the reference backend only has float32"
    from pydn.backends.cpu.target import BYTE_PRODUCTS, runs_bfloat16

    if precision is Precision.BFLOAT16:
        return None if runs_bfloat16() else "this processor has no bfloat16 instructions (AVX-512 BF16)"
    if trains:
        return "it is for inference"
    return None if BYTE_PRODUCTS else "this processor multiplies bytes no faster than floats"


def _gpu_pays(graph: Graph, passes: float, trains: bool) -> bool:
    one_pass = sum(layer_operations(graph)) * (3 * graph.settings.rows if trains else 1)
    return one_pass >= _LEAST_PASS and one_pass * passes >= _LEAST_WORK


def _beats_compiling(graph: Graph, passes: float) -> bool:
    """Whether the reference backend is done before the tuned one would have its kernels."""
    if passes > _FEW_PASSES or passes * sum(layer_operations(graph)) > _LITTLE_WORK:
        return False
    from pydn.backends.cpu import warming

    return warming.can_do_without_kernels()


@cache
def check_card(card: int, precision: Precision = Precision.TF32) -> None:
    """Run and train a small network there, and compare it with the reference."""
    backend = backend_for("cuda", card=card, precision=precision)
    try:
        results = _exercise(backend)
    except Exception as error:  # whatever goes wrong on the card, the CPU is still there
        raise PydnError(f"GPU {card} fails on a small network ({type(error).__name__}: {error})") from error
    pairs = zip(results, _exercise(Backend()), strict=True)
    if not all(np.abs(got - want).max() <= _TOLERANCE * np.abs(want).max() for got, want in pairs):
        raise PydnError(f"GPU {card} disagrees with the CPU on a small network")


def _exercise(backend: Backend) -> list[np.ndarray]:
    """The outputs for two batches, then two updates' effect. A GPU replays each second one from a graph."""
    graph, rng = load_graph(shipped("cfg/self-check.cfg")), np.random.default_rng(0)
    storage.assign(graph, {}, backend, seed=0)
    network, shape, results = Network(graph, backend), graph.input_shape, []
    for x in rng.integers(256, size=(2, graph.settings.rows, *shape.sides, shape.channels), dtype=np.uint8):
        with network.outputs(x) as (output,):
            results.append(backend.export(output))

    def weights() -> np.ndarray:
        learned = (parameter for parameter in graph.parameters if parameter.role.is_learned)
        return np.concatenate([backend.to_host(parameter.value).ravel() for parameter in learned])

    before = weights()
    for _ in range(2):
        network.train_step(x, [[(0, 0.4, 0.6, 0.3, 0.5)]] * len(x))
    return [*results, weights() - before]
