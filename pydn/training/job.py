"""What a task hands to the training loop, and what the loop reports back."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError, argument
from pydn.formats.checkpoint_names import Naming
from pydn.network.network import Network


class Batch(NamedTuple):
    """One iteration's arguments for `Network.train_step`."""

    x: NDArray[Any]  # channels-last bytes or floats: this rank's rows. Its size may change between batches
    truth: Any
    ending: NDArray[np.intp] | None = None  # the recurrent streams that the next batch does not continue


Batches = Callable[[int, int], Generator[Batch, None, None]]
"""From a seed and an iteration (the first is 1) to the batches from that iteration on.

A batch must depend only on the seed and its own iteration, for a resumed run to continue exactly. The loop
closes the generator when it stops.
"""


@dataclass(frozen=True)
class Evaluation:
    """A score on held-out data, taken every `period` iterations from `start` on, and at the end."""

    name: str  # such as "mAP@0.50"
    measure: Callable[[], float]  # of the job's network, as it is at that moment
    period: int
    start: int = 0
    higher_is_better: bool = True  # a share such as an accuracy, as opposed to a loss
    rehearse: Callable[[], object] | None = None  # a quick trial before training, if not `measure` itself
    others: Callable[[], dict[str, float]] = dict  # more figures of the latest measure, by name

    def is_due(self, iteration: int) -> bool:
        return iteration >= self.start and iteration % self.period == 0


@dataclass(frozen=True)
class Run:
    """What the user asks of a run, in any task."""

    seed: int | None = None  # if not that of the resumed run, or a random one
    clear: bool = False  # count from iteration 0, whatever the weights say
    scores: bool = False  # on the valid list, to keep the best weights
    shows_images: bool = False  # save the first augmented ones
    skips_bad: bool = False  # leave out the images and label rows that have errors
    folder: Path = Path()  # for the chart and those images
    epochs: float | None = None  # in place of `max_batches`
    minutes: float | None = None  # likewise: from now, whatever has been done before
    asked: float = field(default_factory=time.perf_counter)  # now

    def __post_init__(self) -> None:
        if self.epochs and self.minutes:
            cause = f"{argument('epochs', None)} and {argument('minutes', None)} contradict each other"
            raise PydnError(cause, fix="Give only one.")


@dataclass(frozen=True)
class Job:
    """All that the training loop needs of a task."""

    network: Network
    batches: Batches
    naming: Naming
    backup: Path  # the folder for checkpoints
    weights: Path | None = None  # what the network was loaded from
    evaluation: Evaluation | None = None
    run: Run = Run()
    may_be_endless: bool = False  # max_batches=0 means until stopped, as for darknet's classifiers
    epoch: int = 1  # the samples in one
    work: Callable[[int], float] = float  # of so many iterations from the start, in any unit
    names: Sequence[str] = ()  # of the classes, which stay with a run that is set aside
    feature_rate: float = 1  # the share of their rate at which the layers before the predictions learn
    scores_start: bool = False  # the weights are scored before the first step too, and may stay the best
    on_start: Callable[[], None] = lambda: None  # called before the first step, with the backup folder held


class Stepped(NamedTuple):
    """An iteration is done."""

    iteration: int
    loss: float
    average_loss: float
    rate: float
    seconds: float
    waited: float  # seconds, for the batch
    samples: int  # trained on so far
    hours_left: float


class Scored(NamedTuple):
    """The held-out score has been taken."""

    iteration: int
    name: str
    score: float
    best: float
    is_best: bool

    def __str__(self) -> str:
        return f"{self.iteration}: {self.name} = {self.score:f}, best = {self.best:f}"


class Saved(NamedTuple):
    """A checkpoint has been written."""

    path: Path


Event = Stepped | Scored | Saved


class Outcome(NamedTuple):
    """Where a run has stopped."""

    iteration: int
    finished: bool
    weights: Path  # the final ones, or else the rolling checkpoint
