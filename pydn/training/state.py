"""The state file: all that a run needs, besides its weights, to continue exactly. See docs/checkpoints.md."""

import json
import logging
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pydn.backends.geometry import Array
from pydn.backends.precision import Precision
from pydn.errors import PydnError
from pydn.files.reading import reading
from pydn.files.writing import replacing
from pydn.layers.parameters import Parameter
from pydn.network.network import Network
from pydn.training.average import Average
from pydn.training.history import History

log = logging.getLogger(__name__)

VERSION = 1

_FIX = "Delete it to go on from the weights alone."


class Cfg(NamedTuple):
    """A cfg file and its class names as they were when a run began. The user may edit them afterwards."""

    name: str
    content: bytes
    names: Sequence[str] = ()

    @classmethod
    def read(cls, path: Path, names: Sequence[str] = ()) -> "Cfg":
        with reading(path, "a cfg file") as file:
            return cls(path.name, file.read(), names)


@dataclass
class TrainingState:
    """What a run keeps besides its weights. The optimiser, its rng and the streams are in the trainer."""

    network: Network
    seed: int
    history: History
    average: Average
    feature_rate: float = 1  # see `Job`
    precision: Precision | None = None  # that a resumed run began in, if its file says


def write_state(path: Path, state: TrainingState, cfg: Cfg) -> None:
    """Write a state, with the cfg and the class names that its run has."""
    header, members = _taken_apart(state)
    header |= {"cfg": cfg.name, "names": list(cfg.names)}
    members["cfg"] = np.frombuffer(cfg.content, np.uint8)
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **members)


def from_leader(state: TrainingState) -> TrainingState:
    """Every rank of the team takes on the leader's weights and state, but for its recurrent streams."""
    network, team = state.network, state.network.team
    if team.size == 1:
        return state
    parameters, backend = network.graph.parameters, network.backend
    own, fix = [parameter.shape for parameter in parameters], "Give each this cfg."
    if any(shapes != own for shapes in team.gather(own)):
        raise PydnError("the ranks have different networks", path=network.graph.path, fix=fix)
    if team.leads:
        team.from_leader(([backend.to_host(p.value) for p in parameters], network.seen, *_taken_apart(state)))
        return state
    values, network.seen, header, members = team.from_leader(None)
    for parameter, value in zip(parameters, values, strict=True):
        parameter.value = backend.array(value)
    network.weights_changed()
    state = _put_together(header, members, network)
    network.trainer.states.clear()
    return state


def _taken_apart(state: TrainingState) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split a state into its header, and its arrays on the host."""
    network, trainer = state.network, state.network.trainer
    arrays: dict[str, Array] = {}
    for number, parameter in enumerate(network.graph.parameters):
        for part, buffer in enumerate(trainer.optimiser.buffers.get(parameter, ())):
            arrays[f"optimiser/{number}/{part}"] = buffer
        if state.average.values:
            arrays[f"average/{number}"] = state.average.values[parameter]
    for mini_batch, states in trainer.states.items():
        for layer, parts in states.items():
            arrays |= {f"recurrent/{mini_batch}/{layer}/{part}": array for part, array in enumerate(parts)}
    header = {
        "version": VERSION,
        "weights": network.fingerprint(),
        "seed": state.seed,
        "random": trainer.rng.bit_generator.state,
        "adam": network.graph.settings.adam,
        "updates": [trainer.optimiser.updates.get(parameter, 0) for parameter in network.graph.parameters],
        "averaged": state.average.updates,
        "history": asdict(state.history),
        "feature_rate": state.feature_rate,
        "precision": (state.precision or network.backend.precision).value,
    }
    return header, {name: network.backend.to_host(array) for name, array in arrays.items()}


def belongs_to(path: Path, weights_fingerprint: str) -> bool:
    """Whether a state file is that of the weights with this fingerprint."""
    with _opened(path) as (header, _):
        return header["weights"] == weights_fingerprint


def read_history(path: Path) -> History:
    with _opened(path) as (header, _):
        return _history(header)


def read_cfg_record(path: Path) -> Cfg | None:
    """Read the cfg that a state's run had. The states of pydn 0.1.0 have none."""
    with _opened(path) as (header, members):
        if "cfg" not in header:
            return None
        return Cfg(header["cfg"], members["cfg"].tobytes(), list(map(str, header.get("names", []))))


def read_state(path: Path, network: Network, feature_rate: float) -> TrainingState:
    """Read the state of a network's weights, and restore its trainer. An older file has no `feature_rate`."""
    with _opened(path) as (header, members):
        if header["adam"] != network.graph.settings.adam:
            log.warning("%s is from a run with another optimiser, so this one starts afresh.", path)
        return _put_together({"feature_rate": feature_rate} | header, members, network)


def _put_together(header: dict[str, Any], members: Mapping[str, Any], network: Network) -> TrainingState:
    trainer, optimiser, average = network.trainer, network.trainer.optimiser, Average(network)

    def array(name: str, parameter: Parameter) -> Array:
        return network.backend.array(members[name].reshape(parameter.shape))

    trainer.rng.bit_generator.state = header["random"]
    average.updates = header["averaged"]
    counts = zip(network.graph.parameters, header["updates"], strict=True)
    for number, (parameter, count) in enumerate(counts):
        if count and header["adam"] == network.graph.settings.adam:
            parts = range(optimiser.buffers_per_parameter)
            optimiser.buffers[parameter] = [array(f"optimiser/{number}/{part}", parameter) for part in parts]
            optimiser.updates[parameter] = count
        if average.updates:
            average.values[parameter] = array(f"average/{number}", parameter)
    for name in filter(lambda name: name.startswith("recurrent/"), members):
        mini_batch, layer, _ = map(int, name.split("/")[1:])
        states = trainer.states.setdefault(mini_batch, {})
        states[layer] = (*states.get(layer, ()), network.backend.array(members[name]))
    seed, feature_rate = int(header["seed"]), float(header["feature_rate"])
    precision = Precision(header["precision"]) if "precision" in header else None
    return TrainingState(network, seed, _history(header), average, feature_rate, precision)


def _history(header: dict[str, Any]) -> History:
    history = History(**header["history"])
    history.losses = [(int(iteration), float(loss)) for iteration, loss in history.losses]
    history.scores = [(int(iteration), float(score)) for iteration, score in history.scores]
    history.best = history.best and (int(history.best[0]), float(history.best[1]))
    return history


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
    with reading(path, "a training state file") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as members:
                header = json.loads(members["header"].tobytes())
                if header["version"] != VERSION:
                    cause = f"this state file has version {header['version']}, but this pydn reads {VERSION}"
                    raise PydnError(cause, path=path, fix=f"Upgrade pydn, or {_FIX.lower()}")
                yield header, members
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError, NotImplementedError) as error:
            raise PydnError("this training state file is damaged", path=path, fix=_FIX) from error
