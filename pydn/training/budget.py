"""Fitting a cfg's schedule to the epochs or the minutes that the user has to spend, or else to the scores."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from pydn.training.history import History
from pydn.training.job import Job

log = logging.getLogger(__name__)

BUDGETS = (0.001, 1e6)
"""The least and the most epochs or minutes."""

_FIRST_GUESS = 1000  # iterations, until one has been timed
_MOST_BURN_IN = 0.25  # of a run
_LEVELLED_SHARE = 0.75  # of a run that is cut short. The rest brings the rate down


class Budget:
    """Fits the schedule in a network's settings, never in its cfg. Under a clock it does so at every step."""

    def __init__(self, job: Job, done: int) -> None:
        self._settings, self._team = job.network.graph.settings, job.network.team
        self._own, self._work = copy(self._settings), job.work
        self.deadline = job.run.minutes and job.run.asked + 60 * job.run.minutes
        self._first: tuple[int, float] | None = None  # iteration, and when it ended. It compiles, and is slow
        self._score_seconds = 0.0
        self._evaluation = None if job.run.epochs or job.run.minutes else job.evaluation
        self.is_cut_short = False
        if job.run.epochs:
            self._end_at(math.ceil(job.run.epochs * job.epoch / self._settings.rows))
        elif self.deadline:
            self._end_at(done + _FIRST_GUESS)

    def follow_clock(self, done: int) -> None:
        """Move the end so that there is just time for the last score. All ranks go by the leader's clock."""
        if not self.deadline:
            return
        now = time.perf_counter()
        self._first = self._first or (done, now)
        first, then = self._first
        left = max(self.deadline - now - self._score_seconds, 0)
        more = _FIRST_GUESS if left > 0 else 0
        if now > then:
            last = max(self._settings.max_batches, done + 1)
            dearer = self._mean_work(done, last) / self._mean_work(first, done)
            more = math.ceil(left * (done - first) / (now - then) / dearer)
        self._end_at(done + self._team.gather(more)[0])

    def follow_scores(self, history: History) -> None:
        """End sooner if the scores have levelled, unless the user has said how long to train."""
        if not (self._evaluation and self._own.patience) or self.is_cut_short:
            return
        levelled = history.levelled_at(self._own.patience, self._evaluation.higher_is_better)
        if levelled and (last := math.ceil(levelled / _LEVELLED_SHARE)) < self._own.max_batches:
            log.info("The score had levelled by iteration %d, so the run ends at %d.", levelled, last)
            self._end_at(last)
            self.is_cut_short = True

    @contextmanager
    def scoring(self) -> Iterator[None]:
        """Time a score, so that room is left for the last one."""
        started = time.perf_counter()
        yield
        self._score_seconds = time.perf_counter() - started

    def _mean_work(self, start: int, end: int) -> float:
        return (self._work(end) - self._work(start)) / (end - start)

    def _end_at(self, last: int) -> None:
        """End the run at iteration `last`. Each event of the cfg's schedule keeps its share of the way."""
        own, settings = self._own, self._settings
        ratio = last / (own.max_batches or last)
        settings.max_batches = last
        settings.burn_in = min(own.burn_in, int(_MOST_BURN_IN * last))
        settings.steps = tuple(ratio * step for step in own.steps)
        settings.step = math.ceil(ratio * own.step)
        settings.sgdr_cycle = math.ceil(ratio * own.sgdr_cycle)
        settings.gamma = own.gamma ** (1 / ratio) if own.policy == "exp" else own.gamma / ratio
