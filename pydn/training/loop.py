"""The training loop that every task shares."""

import logging
import math
import secrets
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from pydn.backends.precision import Precision
from pydn.errors import PydnError, argument
from pydn.network.classes import predicting_layers
from pydn.network.trainer import DivergedError
from pydn.signals import catching_signals
from pydn.training.average import Average
from pydn.training.budget import Budget
from pydn.training.charting import Charting
from pydn.training.checkpoints import Checkpoints, may_fail
from pydn.training.history import History
from pydn.training.job import Batch, Evaluation, Event, Job, Outcome, Scored, Stepped
from pydn.training.runs import holding
from pydn.training.state import TrainingState, from_leader

log = logging.getLogger(__name__)


class FinishedError(PydnError):
    """The weights have had all their iterations."""


class LevelledError(FinishedError):
    """They have had fewer than `max_batches`, since their score had stopped rising."""


def train(
    job: Job, report: Callable[[Event], None] = lambda event: None, stop: Callable[[], bool] = lambda: False
) -> Outcome:
    """Train up to `max_batches`, or until `stop()`, which is asked after each iteration, is true."""
    with holding(job.backup) if job.network.team.leads else nullcontext():
        return _Loop(job, report).until(stop)


def train_until_interrupted(job: Job, report: Callable[[Event], object]) -> Outcome:
    """Train for a program. On Ctrl-C, or an exception in `report`, the run is saved before that is raised."""
    raised: list[BaseException] = []

    def guarded(event: Event) -> None:
        try:
            if not raised:
                report(event)
        except BaseException as error:
            raised.append(error)

    with catching_signals() as caught:
        outcome = train(job, guarded, stop=lambda: bool(caught or raised))
    for number in caught[:1]:
        signal.raise_signal(number)  # now for the program's own handler
    if raised or not outcome.finished:
        raise raised[0] if raised else KeyboardInterrupt
    return outcome


class _Loop:
    """One run. Making it tries all that could fail later, and `until` then carries it out."""

    def __init__(self, job: Job, report: Callable[[Event], None]) -> None:
        self.job, self.report = job, report
        self.network = job.network
        self.settings = job.network.graph.settings
        self.trainer = job.network.trainer
        if job.run.clear:
            self.network.seen = 0
        self.team = self.network.team
        self.budget = Budget(job, self.iteration)
        self._require_work()
        self._explain_frozen_noise()
        self.files = Checkpoints(job, report)
        if self.team.leads:
            self.files.sweep()
            self.files.rehearse()
        self.state = from_leader(self._first_state())
        self._keep_precision(self.state.precision)
        self._slow_features(self.state.feature_rate)
        if job.evaluation:
            (job.evaluation.rehearse or job.evaluation.measure)()
            self.state.history.score_by(job.evaluation.name)
            self.budget.follow_scores(self.state.history)
            self._require_more_iterations()
        if self.team.leads:
            job.on_start()
            self.files.take_over(job.weights if self.iteration else None, self.state)
        self.first = self.saved = self.iteration
        self.started = time.perf_counter()
        self.charting = Charting(job, self.state.history, self.first)

    @property
    def iteration(self) -> int:
        """The last iteration that is done."""
        return self.network.seen // self.settings.rows

    @property
    def is_finished(self) -> bool:
        return 0 < self.settings.max_batches <= self.iteration

    def _require_work(self) -> None:
        if not (self.settings.max_batches or self.job.may_be_endless):
            cause = "[net] needs max_batches, the number of iterations to train for"
            raise self.settings.section.error(cause, key="max_batches")
        if (streams := self.network.streams) < self.team.size:
            cause = f"{self.team.size} ranks cannot share a batch of {streams}"
            raise self.settings.section.error(cause, key="batch", fix="Raise batch, or start fewer ranks.")
        self._require_more_iterations()

    def _require_more_iterations(self) -> None:
        if self.is_finished and self.budget.is_cut_short:
            cause = f"these weights have had {self.iteration} iterations, and their score has levelled"
            fix = f"Add {argument('clear')} to train them again from iteration 0, or set patience=0."
            raise LevelledError(cause, path=self.job.weights, fix=fix)
        if self.is_finished:
            last = self.settings.max_batches
            limit = argument("epochs", None) if self.job.run.epochs else "max_batches"
            verb = "allows" if self.job.run.epochs else "is"
            cause = f"these weights have had {self.iteration} iterations already, and {limit} {verb} {last}"
            fix = f"Add {argument('clear')} to train them again from iteration 0, or raise {limit}."
            raise FinishedError(cause, path=self.job.weights, fix=fix)

    def _explain_frozen_noise(self) -> None:
        frozen = self.network.graph.last_frozen()
        if any(index <= frozen for index in self.network.fresh_layers):
            message = (
                "%s: stopbackward freezes layers 0 to %d, but no weights fill them, so they stay random."
            )
            log.warning(message, self.network.graph.path, frozen)

    def _keep_precision(self, earlier: Precision | None) -> None:
        """Go on in the precision that the run began in, whatever the flags and the cfg ask for now."""
        backend = self.network.backend
        if earlier is None or earlier is backend.precision:
            return
        backend.round_to(earlier)
        self.network.weights_changed()
        log.info("This run began in %s, and goes on in %s.", earlier.value, backend.precision.value)

    def _slow_features(self, share: float) -> None:
        """Lower the rate of the layers before the predictions, which keep theirs since a class may be new."""
        if share == 1:
            return
        graph = self.network.graph
        predictors = predicting_layers(graph)
        for layer in graph.layers:
            if layer not in predictors:
                layer.learning_rate *= share
        log.info(
            "This is a later round, so the layers before the predictions learn at %g of their rate.", share
        )

    def _first_state(self) -> TrainingState:
        """The state of the run that is resumed, or else a fresh one."""
        seed, average = secrets.randbits(32), Average(self.network)
        state = TrainingState(self.network, seed, History(), average, self.job.feature_rate)
        if self.job.weights and self.iteration and self.team.leads:
            log.info("Resuming after iteration %d.", self.iteration)
            if resumed := self.files.resume(self.job.weights):
                state = resumed
            else:
                log.warning("%s has no state file, so the optimiser starts afresh.", self.job.weights)
                state.history = self.files.history(self.job.weights)
                state.history.rewind(self.iteration)
        if self.job.run.seed is not None:
            state.seed = self.job.run.seed
        return state

    def until(self, stop: Callable[[], bool]) -> Outcome:
        try:
            if self.job.evaluation and self.job.scores_start and not self.iteration:
                with self.budget.scoring():
                    self._evaluate(self.job.evaluation)
            with closing(self.job.batches(self.state.seed, self.iteration + 1)) as batches:
                while True:
                    self._step(batches)
                    self._do_what_is_due()
                    if self.is_finished or any(self.team.gather(stop())):
                        return self._end()
        except DivergedError as error:
            raise self._diverged(error) from error
        except (PydnError, OSError):
            # Bad data, or a log that is closed or full, leaves the network whole, so the work so far is kept.
            for save in (self._save_final, self._save_to_resume):
                with suppress(PydnError, OSError):
                    save()
            raise

    def _step(self, batches: Iterator[Batch]) -> None:
        asked = time.perf_counter()
        batch = next(batches)
        loaded = time.perf_counter()
        loss = self.network.train_step(batch.x, batch.truth)
        if batch.ending is not None:
            self.network.reset_state(batch.ending)
        with self.network.working():
            self.state.average.update(self.iteration)
        self.budget.follow_clock(self.iteration)
        average_loss = self.state.history.add_loss(self.iteration, loss)

        now = time.perf_counter()
        self.report(
            Stepped(
                self.iteration,
                loss,
                average_loss,
                self.trainer.rate,
                seconds=now - loaded,
                waited=loaded - asked,
                samples=self.network.seen,
                hours_left=self._seconds_left(now) / 3600,
            )
        )

    def _seconds_left(self, now: float) -> float:
        """Until the user's deadline, or else for the work that is left at the speed so far."""
        if self.budget.deadline:
            return max(self.budget.deadline - now, 0)
        first, done, last = map(self.job.work, (self.first, self.iteration, self.settings.max_batches))
        return max(last - done, 0) / (done - first) * (now - self.started)

    def _do_what_is_due(self) -> None:
        evaluation, naming = self.job.evaluation, self.job.naming
        done = range(self.iteration - self.team.batches + 1, self.iteration + 1)  # by the last update
        for name in filter(None, map(naming.numbered, done)):
            with may_fail():
                self.files.save(self.files.path(name))
        self._save_final()
        is_scored = evaluation and (any(map(evaluation.is_due, done)) or self.is_finished)
        if evaluation and is_scored:
            with self.budget.scoring():
                self._evaluate(evaluation)
        if is_scored or self.iteration % naming.rolling_period < len(done) or self.is_finished:
            with may_fail():
                self._save_rolling()
        if self.charting.is_due:
            self.charting.draw(self.iteration)

    def _evaluate(self, evaluation: Evaluation) -> None:
        with self.state.average.applied():
            score = float(evaluation.measure())
            if not math.isfinite(score):
                # Early on, batch norm's rolling statistics can overflow a network that trains well.
                log.warning("The %s at iteration %d is not finite.", evaluation.name, self.iteration)
                return
            history, on_disk = self.state.history, self.state.history.best
            when, best = history.add_score(self.iteration, score, evaluation.higher_is_better)
            if is_best := (when, best) == (self.iteration, score):
                with may_fail():
                    history.best = on_disk
                    self.files.save(self.files.best)
                    history.best = when, best
        self.report(Scored(self.iteration, evaluation.name, score, best, is_best))
        self.budget.follow_scores(history)

    def _save_final(self) -> None:
        """Save the final weights. The rolling checkpoint must not say that the run is over before this."""
        if self.is_finished:
            with self.state.average.applied():
                self.files.save(self.files.final)

    def _save_rolling(self) -> None:
        if self.saved == self.iteration:
            return
        self.files.save_rolling(self.state)
        self.saved = self.iteration
        if self.state.average.updates:
            with self.state.average.applied():
                self.files.save(self.files.average)

    def _end(self) -> Outcome:
        weights = self.files.final if self.is_finished else self._save_to_resume()
        self.charting.draw(self.iteration)
        best = self.state.history.best
        if self.is_finished and best and best[0] == 0:
            log.warning("Training has not bettered the score of the starting weights, so they are the best.")
        return Outcome(self.iteration, self.is_finished, weights)

    def _save_to_resume(self) -> Path:
        """Save the rolling checkpoint or, if that cannot be replaced, a numbered one."""
        with may_fail():
            self._save_rolling()
        if self.saved == self.iteration:
            return self.files.rolling
        self.files.save(path := self.files.path(f"_{self.iteration}.weights"))
        return path

    def _diverged(self, error: DivergedError) -> DivergedError:
        """The error to end with. The weights just before a NaN are seldom sound, and replace nothing."""
        if not (self.first or self.saved):
            with suppress(PydnError):
                self._save_rolling()
        self.charting.draw(self.iteration)
        fix = "Lower learning_rate, or raise burn_in."
        if self.saved > self.first:
            fix += f" The last good weights, of iteration {self.saved}, are in {self.files.rolling}."
        return DivergedError(error.cause, fix=fix)
