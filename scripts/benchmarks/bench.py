"""What the suites of one run share."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.environments import made_environment

PYDN = Path(sys.executable).with_name("pydn")

_ENVIRONMENTS = {"openvino": "onnx", "onnxruntime": "onnx", "pytorch": "torch", "opencv": "opencv4"}
RUNTIMES = (*_ENVIRONMENTS, "darknet")
PEERS = (*RUNTIMES, "ultralytics")


class MissingError(Exception):
    """What a suite needs and has not been given."""


@dataclass(frozen=True, eq=False)
class Bench:
    workspace: Path  # every contender's working directory
    threads: int
    quick: bool
    peers: Sequence[str]
    models: Sequence[str] | None
    sets: Sequence[Path] | None  # folders of labelled images
    environments: Mapping[str, Path]
    darknets: Mapping[str, Path | None]  # by fork
    corpus: Path | None
    detections: Path | None  # of the tracking suite's clips
    spreads: list[float] = field(default_factory=list)  # of each contender: its median turn over its best

    @property
    def rounds(self) -> int:
        return 1 if self.quick else 5

    def available(self, *peers: str) -> list[str]:
        return [
            peer for peer in peers if peer in self.peers and (peer != "darknet" or self.darknets["alexeyab"])
        ]

    def chosen(self, *models: str) -> list[str]:
        return [model for model in models if self.models is None or model in self.models]

    def python(self, engine: str) -> Path:
        if engine in ("pydn", "llvm"):
            return Path(sys.executable)
        name = _ENVIRONMENTS.get(engine, engine)
        return (self.environments.get(name) or made_environment(name)) / "bin/python"

    def darknet(self, fork: str = "alexeyab") -> Path:
        if not (binary := self.darknets[fork]):
            raise MissingError("--darknet" if fork == "alexeyab" else "--pjreddie")
        return binary

    def from_corpus(self, name: str) -> Path:
        if not (self.corpus and (self.corpus / name).exists()):
            raise MissingError(f"{name} under $PYDN_CORPUS")
        return self.corpus / name
